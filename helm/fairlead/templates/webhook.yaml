{{- if include "fairlead.hasWebhook" . -}}
{{- $webhook := .Values.webhook -}}
{{- $metadata := include "fairlead.webhookMetadata" . -}}
{{- $selector := include "fairlead.webhookSelector" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- $metadata | nindent 2 }}
spec:
  replicas: {{ $webhook.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- /* On the host's network, a further replica needs a further node. */}}
      maxSurge: {{ ternary 0 1 $webhook.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 $webhook.hostNetwork }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    {{- include "fairlead.podTemplate" (list . (include "fairlead.webhookLabels" .) $selector) | nindent 4 }}
      serviceAccountName: {{ include "fairlead.webhookName" . }}
      {{- if $webhook.hostNetwork }}
      hostNetwork: true
      {{- end }}
      containers:
        - name: webhook
          args:
            - webhook
            - --namespace={{ .Release.Namespace }}
            - --listen=:{{ $webhook.port }}
            - --metrics-listen=:{{ $webhook.metricsPort }}
            - --secret={{ include "fairlead.webhookSecret" . }}
            {{- if $webhook.certManager }}
            - --no-issue-certificate
            {{- else }}
            - --configuration={{ include "fairlead.configurationName" . }}
            {{- end }}
            {{- range include "fairlead.trustedUsers" . | fromJsonArray }}
            - {{ printf "--trusted-user=%s" . | toJson }}
            {{- end }}
            {{- range .Values.admissionPolicy.trustedGroups }}
            - {{ printf "--trusted-group=%s" . | toJson }}
            {{- end }}
            {{- include "fairlead.sharedArguments" . | nindent 12 }}
          ports:
            - name: https
              containerPort: {{ $webhook.port }}
            - name: metrics
              containerPort: {{ $webhook.metricsPort }}
          # The API server goes on calling a pod for a moment after its deletion.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- with $webhook.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- include "fairlead.container" . | nindent 10 }}
---
{{ include "fairlead.disruptionBudget" (list $metadata $selector) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- $metadata | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: metrics
      port: {{ $webhook.metricsPort }}
      targetPort: metrics
{{- end }}
