{{- if .Values.grafanaDashboard.enabled -}}
{{- $values := .Values.grafanaDashboard -}}
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ $values.namespace | default .Release.Namespace | quote }}
  name: {{ include "fairlead.name" . }}-grafana{{ include "fairlead.scope" . }}
  labels:
    {{- merge (include "fairlead.labels" . | fromYaml) $values.labels | toYaml | nindent 4 }}
  {{- with $values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  fairlead.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
