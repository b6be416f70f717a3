{{/* The name of the release's objects: "fairlead" for the release "fairlead". */}}
{{- define "fairlead.name" -}}
{{- $name := ternary .Release.Name (printf "%s-fairlead" .Release.Name) (contains "fairlead" .Release.Name) -}}
{{- $name | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{- define "fairlead.selectorLabels" -}}
app.kubernetes.io/name: fairlead
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The chart's own labels win, so that no value can detach the pods from their selector. */}}
{{- define "fairlead.labels" -}}
{{- $own := include "fairlead.selectorLabels" . | fromYaml -}}
{{- $version := dict "app.kubernetes.io/version" .Chart.AppVersion -}}
{{- merge $own $version (.Values.commonLabels | default dict) | toYaml -}}
{{- end }}

{{/* Ends the names of cluster-wide objects, so that releases in several namespaces never clash. */}}
{{- define "fairlead.scope" -}}
{{- if ne (include "fairlead.name" .) .Release.Namespace }}.{{ .Release.Namespace }}{{ end -}}
{{- end }}

{{- define "fairlead.clusterName" -}}
{{ include "fairlead.name" . }}{{ include "fairlead.scope" . }}
{{- end }}

{{- define "fairlead.clusterMetadata" -}}
name: {{ include "fairlead.clusterName" . }}
labels:
  {{- include "fairlead.labels" . | nindent 2 }}
{{- end }}

{{- define "fairlead.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
name: {{ include "fairlead.name" . }}
labels:
  {{- include "fairlead.labels" . | nindent 2 }}
{{- end }}

{{/* Not empty if the release has them. A dry run has nothing that could affect the cluster. */}}
{{- define "fairlead.hasPolicy" -}}
{{- if and .Values.admissionPolicy.enabled (not .Values.dryRun) }}true{{ end -}}
{{- end }}

{{- define "fairlead.hasWebhook" -}}
{{- if and .Values.webhook.enabled (not .Values.dryRun) }}true{{ end -}}
{{- end }}

{{- define "fairlead.hasPriorityClass" -}}
{{- if not (or .Values.priorityClassName .Values.dryRun) }}true{{ end -}}
{{- end }}

{{/* Helm reads numbers as floats and would print 1048576 as 1.048576e+06; JSON does not. */}}
{{- define "fairlead.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end }}

{{- define "fairlead.image" -}}
{{- with .Values.image -}}
{{- if .digest -}}
{{ .repository }}@{{ .digest }}
{{- else -}}
{{ .repository }}:{{ include "fairlead.text" (.tag | default $.Chart.AppVersion) }}
{{- end -}}
{{- end -}}
{{- end }}
