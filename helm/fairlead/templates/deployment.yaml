{{- if has "default-scheduler" .Values.schedulerNames -}}
  {{- fail "schedulerNames: default-scheduler places Fairlead's own pods, and the webhook would hold up every workload. Let namespaces opt in instead." -}}
{{- end -}}
{{- $name := include "fairlead.name" . -}}
{{- $selector := include "fairlead.selectorLabels" . -}}
{{- $api := .Values.api -}}
{{- $tlsSecret := and $api.enabled $api.tlsSecret -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fairlead.metadata" . | nindent 2 }}
spec:
  replicas: {{ ternary (min 1 .Values.replicas) .Values.replicas .Values.dryRun }}
  # The successor is synced and standing by before the leader gives up the Lease.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    {{- include "fairlead.podTemplate" (list . (include "fairlead.labels" .) $selector) | nindent 4 }}
      {{- with $tlsSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
      {{- end }}
      serviceAccountName: {{ $name }}
      containers:
        - name: scheduler
          args:
            - run
            - --namespace={{ .Release.Namespace }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- else }}
            - --owner={{ $name }}
            {{- end }}
            - --metrics-listen=:{{ .Values.metrics.port }}
            - --pod=$(POD_NAME)
            {{- if $api.enabled }}
            - --listen=127.0.0.1:9080
            - --listen=:{{ $api.port }}
            {{- end }}
            {{- if $tlsSecret }}
            - --tls-cert=/etc/fairlead/tls/tls.crt
            - --tls-key=/etc/fairlead/tls/tls.key
            {{- end }}
            {{- with .Values.nodePool }}
            - {{ printf "--node-selector=%s" . | toJson }}
            {{- end }}
            {{- include "fairlead.sharedArguments" . | nindent 12 }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            {{- if $api.enabled }}
            - name: api
              containerPort: {{ $api.port }}
            {{- end }}
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- include "fairlead.container" . | nindent 10 }}
          {{- if $tlsSecret }}
            - name: tls
              mountPath: /etc/fairlead/tls
              readOnly: true
          {{- end }}
{{- if not .Values.dryRun }}
---
{{ include "fairlead.disruptionBudget" (list (include "fairlead.metadata" .) $selector) }}
{{- end }}
