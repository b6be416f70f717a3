{{- if .Values.api.enabled -}}
{{- if eq (int .Values.api.port) (int .Values.metrics.port) -}}
  {{- fail "api.port and metrics.port must differ." -}}
{{- end -}}
{{- $scheme := ternary "http" "https" (empty .Values.api.tlsSecret) -}}
apiVersion: v1
kind: Service
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "fairlead.name" . }}-api
  labels:
    {{- include "fairlead.labels" . | nindent 4 }}
  {{- with .Values.api.serviceAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "fairlead.selectorLabels" . | nindent 4 }}
    {{- /* A dry run has one replica, which writes no label. */}}
    {{- if not .Values.dryRun }}
    fairlead/leader: "true"
    {{- end }}
  ports:
    - name: {{ $scheme }}
      appProtocol: {{ $scheme }}
      port: {{ .Values.api.port }}
      targetPort: api
{{- end }}
