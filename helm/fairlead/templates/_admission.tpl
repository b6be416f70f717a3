{{/* Who is trusted, for the policies and the webhook alike: RE2 patterns for whole names. */}}
{{- define "fairlead.controllers" -}}
system:serviceaccount:kube-system:.*|system:kube-controller-manager
{{- end }}

{{- define "fairlead.trustedUsers" -}}
{{- prepend .Values.admissionPolicy.trustedUsers (include "fairlead.controllers" .) | toJson -}}
{{- end }}

{{/* A list of patterns as one CEL string. A broken one would deny every request that meets it. */}}
{{- define "fairlead.wholeNames" -}}
{{- range . }}{{ $_ := mustRegexMatch . "" }}{{ end -}}
{{- printf "^(?:(?:%s))$" (join ")|(?:" .) | toJson -}}
{{- end }}

{{- define "fairlead.isController" -}}
request.userInfo.username.matches({{ include "fairlead.wholeNames" (list (include "fairlead.controllers" .)) }})
{{- end }}

{{- define "fairlead.isTrusted" -}}
request.userInfo.username.matches({{ include "fairlead.wholeNames" (include "fairlead.trustedUsers" . | fromJsonArray) }})
{{- with .Values.admissionPolicy.trustedGroups }} ||
request.userInfo.?groups.orValue([]).exists(group, group.matches({{ include "fairlead.wholeNames" . }}))
{{- end }}
{{- end }}

{{- define "fairlead.isRecorder" -}}
{{- $account := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "fairlead.name" .) -}}
request.userInfo.username in {{ prepend .Values.admissionPolicy.trustedRecorders $account | toJson }} ||
request.userInfo.?groups.orValue([]).exists(group, group in {{ toJson .Values.admissionPolicy.trustedRecorderGroups }})
{{- end }}

{{/* CEL for the pod or pod template in the object named. */}}
{{- define "fairlead.podIn" -}}
(request.kind.kind in ['Pod', 'Binding'] ? dyn({{ . }})
  : request.kind.kind == 'CronJob' ? dyn({{ . }}).?spec.?jobTemplate.?spec.?template.orValue({})
  : dyn({{ . }}).?spec.?template.orValue({}))
{{- end }}

{{- define "fairlead.webhookName" -}}
{{ include "fairlead.name" . }}-webhook
{{- end }}

{{/* Mutating webhooks run in the order of these names, and another may set schedulerName. */}}
{{- define "fairlead.configurationName" -}}
zz-{{ include "fairlead.clusterName" . }}
{{- end }}

{{- define "fairlead.webhookSecret" -}}
{{ include "fairlead.webhookName" . }}{{ if .Values.webhook.certManager }}-tls{{ end }}
{{- end }}

{{- define "fairlead.webhookSelector" -}}
app.kubernetes.io/name: fairlead-webhook
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fairlead.webhookLabels" -}}
{{- merge (include "fairlead.webhookSelector" . | fromYaml) (include "fairlead.labels" . | fromYaml) | toYaml -}}
{{- end }}

{{- define "fairlead.webhookMetadata" -}}
namespace: {{ .Release.Namespace | quote }}
name: {{ include "fairlead.webhookName" . }}
labels:
  {{- include "fairlead.webhookLabels" . | nindent 2 }}
{{- end }}
