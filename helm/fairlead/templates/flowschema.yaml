{{- if and .Values.flowSchema.enabled (not .Values.dryRun) -}}
# Outside kube-system all of an account's requests share one flow in the API server, so a burst
# of binds could hold up a Lease renewal until the leader has to step down.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "fairlead.clusterMetadata" . | nindent 2 }}
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 250
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "fairlead.name" . }}
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ .Release.Namespace | quote }}]
          verbs: [get, create, update]
{{- end }}
