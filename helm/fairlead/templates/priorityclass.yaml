{{- if include "fairlead.hasPriorityClass" . -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "fairlead.clusterMetadata" . | nindent 2 }}
# The highest value outside Kubernetes' own classes.
value: 1000000000
description: Keeps Fairlead running in a cluster that batch pods have filled.
{{- end }}
