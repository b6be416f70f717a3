{{- $data := dict -}}
{{- range $key, $value := .Values.settings -}}
  {{- $_ := set $data $key (include "fairlead.text" $value) -}}
{{- end -}}

{{- $queues := .Values.queues -}}
{{- if kindIs "map" $queues -}}
  {{- /* Helm reads numbers as floats, which are exact only up to 2^53. */ -}}
  {{- if regexMatch "\":[0-9]{16,}[,}]" (toJson $queues) -}}
    {{- fail "queues: Helm may round a number of 16 digits or more. Quote it, or use a suffix such as Ti." -}}
  {{- end -}}
  {{- $queues = printf "%s\n" (toYaml $queues) -}}
{{- end -}}
{{- if kindIs "string" $queues -}}
  {{- if hasKey $data "queues.yaml" -}}
    {{- fail "The queue file is given twice: in queues and as the key queues.yaml of settings." -}}
  {{- end -}}
  {{- $_ := set $data "queues.yaml" $queues -}}
{{- end -}}

{{- if and $data (not (has "fairlead-defaults" .Values.configMaps)) -}}
  {{- fail "queues and settings would be ignored: add fairlead-defaults to configMaps." -}}
{{- end -}}

apiVersion: v1
kind: ConfigMap
{{- /* Helm trims the end of a document, which would cost the last value its final newline. */}}
{{- with $data }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: fairlead-defaults
  labels:
    {{- include "fairlead.labels" . | nindent 4 }}
