{{- define "fairlead.configurationMetadata" -}}
name: {{ include "fairlead.configurationName" . }}
labels:
  {{- include "fairlead.webhookLabels" . | nindent 2 }}
{{- if .Values.webhook.certManager }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "fairlead.webhookName" . }}
{{- end }}
{{- end }}

{{- /* Takes (list $ PATH). */ -}}
{{- define "fairlead.hook" -}}
{{- $top := index . 0 -}}
name: {{ index . 1 | replace "/" "." }}.webhook.fairlead
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service:
    namespace: {{ $top.Release.Namespace | quote }}
    name: {{ include "fairlead.webhookName" $top }}
    path: /{{ index . 1 }}
{{- end }}

{{- define "fairlead.stampRules" -}}
- apiGroups: [""]
  apiVersions: [v1]
  operations: [CREATE, UPDATE]
  resources: [pods, replicationcontrollers]
- apiGroups: [apps]
  apiVersions: [v1]
  operations: [CREATE, UPDATE]
  resources: [deployments, replicasets, statefulsets, daemonsets]
- apiGroups: [batch]
  apiVersions: [v1]
  operations: [CREATE, UPDATE]
  resources: [jobs, cronjobs]
{{- end }}

{{- /* Scaling, relabelling, restarting and removing a finalizer never wait for the webhook. */ -}}
{{- define "fairlead.bearsOnStamp" -}}
name: new-work-or-another-stamp
expression: |-
  oldObject == null || [[object, oldObject].map(o,
    {{- include "fairlead.podIn" "o" | nindent 4 }})].exists(pods,
    pods[0].?metadata.?annotations[?'yunikorn.apache.org/user.info'] !=
      pods[1].?metadata.?annotations[?'yunikorn.apache.org/user.info'] ||
    !(request.kind.kind in ['Pod', 'Job']) && pods[0].?spec != pods[1].?spec)
{{- end }}

{{- if include "fairlead.hasWebhook" . -}}
{{- $scheduler := printf "%s.?spec.?schedulerName.orValue('')" (include "fairlead.podIn" "object") -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "fairlead.configurationMetadata" . | nindent 2 }}
webhooks:
  # The only one that fails closed.
  - {{ include "fairlead.hook" (list . "stamp") | indent 4 | trim }}
    failurePolicy: Fail
    timeoutSeconds: 10
    reinvocationPolicy: IfNeeded
    rules:
      {{- include "fairlead.stampRules" . | nindent 6 }}
    matchConditions:
      - name: names-fairlead
        expression: |-
          {{- $scheduler | nindent 10 }} in {{ toJson .Values.schedulerNames }}
      # They copy a template that has been admitted, so running workloads outlive an outage.
      - name: not-by-a-controller
        expression: |-
          !{{ include "fairlead.isController" . }}
      - {{ include "fairlead.bearsOnStamp" . | indent 8 | trim }}
  {{- range .Values.schedulerNames }}
  - {{ include "fairlead.hook" (list $ (printf "opt-in/%s" .)) | indent 4 | trim }}
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchExpressions:
        - {key: fairlead/scheduler-name, operator: In, values: [{{ trunc 63 . | trimAll "-." | quote }}]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ quote $.Release.Namespace }}]}
    rules:
      {{- include "fairlead.stampRules" $ | nindent 6 }}
    matchConditions:
      - name: names-no-scheduler
        expression: |-
          {{- $scheduler | nindent 10 }} == 'default-scheduler'
      - name: a-new-pod-without-a-node-or-a-persons-template
        expression: |-
          request.kind.kind == 'Pod' ? oldObject == null && !has(object.spec.nodeName)
            : !{{ include "fairlead.isController" $ }}
      - {{ include "fairlead.bearsOnStamp" $ | indent 8 | trim }}
  {{- end }}
  {{- if has "yunikorn" .Values.schedulerNames }}
  - {{ include "fairlead.hook" (list . "namespace") | indent 4 | trim }}
    failurePolicy: Ignore
    timeoutSeconds: 5
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [namespaces]
    matchConditions:
      - name: has-or-had-yunikorns-annotation
        expression: |-
          [object, oldObject].exists(o, o != null &&
            'yunikorn.apache.org/namespace.enableYuniKorn' in o.metadata.?annotations.orValue({}))
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "fairlead.configurationMetadata" . | nindent 2 }}
webhooks:
  # The scheduler refuses a bad config too, and keeps the last good one.
  - {{ include "fairlead.hook" (list . "config") | indent 4 | trim }}
    failurePolicy: Ignore
    timeoutSeconds: 30
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps]
    matchConditions:
      - name: changes-the-config
        expression: |-
          object.metadata.name in {{ toJson .Values.configMaps }} && (oldObject == null ||
            object.?data != oldObject.?data || object.?binaryData != oldObject.?binaryData)
{{- end }}
