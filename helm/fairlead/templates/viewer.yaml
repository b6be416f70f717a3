{{- $onHost := and (include "fairlead.hasWebhook" .) .Values.webhook.hostNetwork -}}
{{- if and $onHost .Values.viewers.portForward .Values.viewers.subjects -}}
  {{- fail "With webhook.hostNetwork, viewers could forward ports to a node's own services. Set viewers.portForward=false, and api.enabled=true for them." -}}
{{- end -}}
{{- $metadata := include "fairlead.metadata" . | fromYaml -}}
{{- $_ := set $metadata "name" (print $metadata.name "-viewer") -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  # No API has this. Fairlead asks whether the holder of a token has it.
  - apiGroups: [fairlead]
    resources: [views]
    verbs: [get]
  {{- if and .Values.viewers.portForward (not $onHost) }}
  # The commands find the leader and forward a port to it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [fairlead]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  {{- end }}
{{- with .Values.viewers.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $metadata.name }}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
