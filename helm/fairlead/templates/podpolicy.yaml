{{- if include "fairlead.hasPolicy" . -}}
{{- $metadata := include "fairlead.clusterMetadata" . | fromYaml -}}
{{- $_ := set $metadata "name" (print (include "fairlead.name" .) "-pods" (include "fairlead.scope" .)) -}}
{{- $placing := list "yunikorn.apache.org/queue" "queue" "yunikorn.apache.org/app-id" "applicationId" "spark-app-selector" "yunikorn.apache.org/placeholder" "internal.yunikorn.apache.org/placeholder" -}}
{{- $idLabels := get .Values.settings "service.appIdLabels" | toString | nospace | splitList "," | compact -}}
# Keeps Fairlead's pods from going round the scheduler, or from becoming somebody else's.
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
        operations: [CREATE, UPDATE]
        resources: [pods]
  matchConditions:
    - name: names-fairlead
      expression: object.spec.schedulerName in {{ toJson .Values.schedulerNames }}
  variables:
    - name: isNew
      expression: oldObject == null
    - name: isTrusted
      expression: |-
        {{- include "fairlead.isTrusted" . | nindent 8 }}
    - name: isRecorder
      expression: |-
        {{- include "fairlead.isRecorder" . | nindent 8 }}
    - name: labels
      expression: '[object, oldObject].map(o, o == null ? {} : o.metadata.?labels.orValue({}))'
    - name: annotations
      expression: '[object, oldObject].map(o, o == null ? {} : o.metadata.?annotations.orValue({}))'
    - name: owningPods
      expression: |-
        [object, oldObject].map(o, o == null ? [] :
          o.metadata.?ownerReferences.orValue([]).filter(r, r.kind == 'Pod').map(r, r.uid))
    - name: mayMove
      expression: variables.isNew || !has(oldObject.spec.nodeName) || variables.isTrusted
  validations:
    # Controllers are not exempt, since they copy whatever a template holds.
    - expression: '!variables.isNew || !has(object.spec.nodeName) || variables.isRecorder'
      reason: Forbidden
      message: >-
        a pod that names Fairlead may not set nodeName, which would skip its queue's ACL and
        limits. To choose a node, use a nodeSelector on kubernetes.io/hostname
    - expression: |-
        variables.isNew || variables.annotations[0][?'yunikorn.apache.org/user.info'] ==
          variables.annotations[1][?'yunikorn.apache.org/user.info'] || variables.isTrusted
      reason: Forbidden
      message: a pod's yunikorn.apache.org/user.info cannot be changed or removed
    # A pod without an identity of its own takes that of the pod that owns it.
    - expression: |-
        variables.owningPods[0] == variables.owningPods[1] || variables.isTrusted ||
        variables.isNew && (
          'yunikorn.apache.org/user.info' in variables.annotations[0] ||
          request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':'))
      reason: Forbidden
      message: >-
        a pod can be owned by another pod only from its creation, and only if it has
        yunikorn.apache.org/user.info or a service account of its namespace creates it
    # After a restart, such a pod is charged by what it says.
    - expression: |-
        variables.mayMove || 'fairlead/queue' in variables.annotations[1] ||
        {{ concat $placing $idLabels | toJson }}.all(key,
          variables.labels[0][?key] == variables.labels[1][?key] &&
          variables.annotations[0][?key] == variables.annotations[1][?key])
      reason: Forbidden
      message: the queue and app of a running pod that Fairlead has adopted cannot be changed
    - expression: |-
        variables.mayMove ||
        ['yunikorn.apache.org/task-groups', 'yunikorn.apache.org/task-group-name',
          'yunikorn.apache.org/schedulingPolicyParameters', 'scheduling.x-k8s.io/pod-group',
          'scheduling.k8s.io/group-name', 'volcano.sh/task-spec',
          'fairlead/required-topology', 'fairlead/preferred-topology'].all(key,
          variables.labels[0][?key] == variables.labels[1][?key] &&
          variables.annotations[0][?key] == variables.annotations[1][?key])
      reason: Forbidden
      message: the gang of a pod that has a node cannot be changed
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $metadata.name }}
  validationActions: [Deny]
{{- end }}
