{{- if include "fairlead.hasPolicy" . -}}
{{- $name := include "fairlead.name" . -}}
{{- $metadata := include "fairlead.clusterMetadata" . | fromYaml -}}
{{- $_ := set $metadata "name" (print $name "-deadlines" (include "fairlead.scope" .)) -}}
# The right to patch pods is the right to swap their images. This leaves Fairlead's account only
# the deadline of a pod that it is about to bind.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
  matchConditions:
    - name: sent-by-fairlead
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  validations:
    # A repeated request, which changes nothing, may arrive after the bind.
    - expression: |-
        object.spec.schedulerName in {{ toJson .Values.schedulerNames }} &&
        (!has(oldObject.spec.nodeName) ||
          object.spec.?activeDeadlineSeconds == oldObject.spec.?activeDeadlineSeconds)
      reason: Forbidden
      message: Fairlead may set a deadline only on its own pods, before they have a node
    - expression: |-
        [[object, oldObject], [oldObject, object]].all(pair,
          [dyn(pair[0].spec)].all(one, [dyn(pair[1].spec)].all(other,
            one.all(field, field == 'activeDeadlineSeconds' ||
              field in other && one[field] == other[field])))) &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers
      reason: Forbidden
      message: Fairlead may change nothing in a pod but its activeDeadlineSeconds
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $metadata.name }}
  validationActions: [Deny]
{{- end }}
