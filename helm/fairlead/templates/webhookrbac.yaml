{{- if include "fairlead.hasWebhook" . -}}
{{- $name := include "fairlead.webhookName" . -}}
{{- $metadata := include "fairlead.webhookMetadata" . -}}
{{- $issues := not .Values.webhook.certManager -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: {{ append .Values.configMaps "fairlead-state" | toJson }}
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "fairlead.webhookSecret" . }}]
    verbs: [get{{ if $issues }}, update{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- if $issues }}
{{- $cluster := omit (fromYaml $metadata) "namespace" }}
{{- $_ := set $cluster "name" (print $name (include "fairlead.scope" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $cluster | nindent 2 }}
rules:
  # To write caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ include "fairlead.configurationName" . }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $cluster | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $cluster.name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
