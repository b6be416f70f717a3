{{/* What the scheduler's and the webhook's pods share. Takes (list $ LABELS SELECTOR).
It ends with the volumes, and the container with their mounts, so that a caller can add more. */}}
{{- define "fairlead.podTemplate" -}}
{{- $top := index . 0 -}}
{{- $values := $top.Values -}}
metadata:
  labels:
    {{- merge (index . 1 | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Fairlead cannot place its own first pod.
  schedulerName: default-scheduler
  terminationGracePeriodSeconds: 30
  enableServiceLinks: false
  {{- with $values.podSecurityContext }}
  securityContext:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $values.imagePullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ if kindIs "string" . }}{{ quote . }}{{ else }}{{ quote .name }}{{ end }}
    {{- end }}
  {{- end }}
  {{- range $field := list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
  {{- with get $values $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if include "fairlead.hasPriorityClass" $top }}
  priorityClassName: {{ include "fairlead.clusterName" $top }}
  {{- end }}
  {{- if not $values.topologySpreadConstraints }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      matchLabelKeys: [pod-template-hash]
      labelSelector:
        matchLabels:
          {{- index . 2 | nindent 10 }}
  {{- end }}
  volumes:
    - name: tmp
      emptyDir:
        sizeLimit: 64Mi
{{- end }}

{{/* What their containers share. Each has a port named metrics. */}}
{{- define "fairlead.container" -}}
image: {{ include "fairlead.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: 5
{{- with .Values.securityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - name: tmp
    mountPath: /tmp
{{- end }}

{{- define "fairlead.sharedArguments" -}}
{{- range .Values.schedulerNames -}}
- --scheduler-name={{ . }}
{{ end -}}
{{- range .Values.configMaps -}}
- --configmap={{ . }}
{{ end -}}
- --log-format={{ .Values.log.format }}
- --log-level={{ .Values.log.level }}
{{- end }}

{{/* Takes (list METADATA SELECTOR). A replica that is not ready never holds up a drain. */}}
{{- define "fairlead.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- index . 0 | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- index . 1 | nindent 6 }}
{{- end }}
