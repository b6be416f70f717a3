{{- if .Values.prometheusRule.enabled -}}
{{- $values := .Values.prometheusRule -}}
{{- /* Otherwise each release would raise the alerts of all the others too. */ -}}
{{- $text := .Files.Get "files/alerts.yaml" | replace `namespace=~".*"` (printf "namespace=%q" .Release.Namespace) -}}
{{- $group := first (fromYaml $text).groups -}}
{{- $names := list -}}
{{- $rules := list -}}
{{- range $group.rules -}}
  {{- $names = append $names .alert -}}
  {{- $isMoot := and (hasPrefix "FairleadWebhook" .alert) (not (include "fairlead.hasWebhook" $)) -}}
  {{- if not (or $isMoot (has .alert $values.without)) -}}
    {{- $_ := mergeOverwrite .labels $values.alertLabels -}}
    {{- $_ := set .annotations "runbook_url" (print (trimSuffix "/" $values.docsUrl) (trimPrefix "docs" .annotations.runbook_url)) -}}
    {{- $rules = append $rules . -}}
  {{- end -}}
{{- end -}}
{{- range $values.without -}}
  {{- if not (has . $names) -}}
    {{- fail (printf "prometheusRule.without: there is no alert %s. These exist: %s." . (join ", " $names)) -}}
  {{- end -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "fairlead.name" . }}
  labels:
    {{- merge (include "fairlead.labels" . | fromYaml) $values.labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
