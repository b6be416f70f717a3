{{- if include "fairlead.hasPolicy" . -}}
{{- $name := include "fairlead.name" . -}}
{{- $image := get .Values.settings "service.placeholderImage" | default "registry.k8s.io/pause:3.7" -}}
{{- $metadata := include "fairlead.clusterMetadata" . | fromYaml -}}
{{- $_ := set $metadata "name" (print $name "-stand-ins" (include "fairlead.scope" .)) -}}
# The right to create pods is the right to run anything as anyone. This leaves Fairlead's account
# only the inert pods that show autoscalers what a gang needs.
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
        operations: [CREATE, DELETE]
        resources: [pods]
  matchConditions:
    - name: sent-by-fairlead
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: pod
      expression: 'request.operation == "DELETE" ? oldObject : object'
    - name: spec
      expression: variables.pod.spec
    - name: container
      expression: variables.spec.containers[0]
  validations:
    - expression: |-
        variables.spec.schedulerName == '{{ first .Values.schedulerNames }}-stand-in' &&
        !has(variables.spec.nodeName) &&
        'fairlead/stand-in' in variables.pod.metadata.?labels.orValue({})
      reason: Forbidden
      message: Fairlead may create and delete only stand-in pods, which have no node
    - expression: |-
        request.operation == 'DELETE' ||
        size(variables.spec.containers) == 1 &&
        variables.container.image == {{ toJson $image }}
      reason: Forbidden
      message: {{ printf "a stand-in pod has one container, with the image %s" $image | toJson }}
    # Lists of what may be set, so that no field of a later Kubernetes release slips through.
    - expression: |-
        request.operation == 'DELETE' ||
        dyn(variables.container).all(field, field in ['name', 'image', 'imagePullPolicy',
          'resources', 'securityContext', 'terminationMessagePath', 'terminationMessagePolicy']) &&
        dyn(variables.spec).all(field, field in ['containers', 'schedulerName', 'nodeSelector',
          'tolerations', 'affinity', 'topologySpreadConstraints', 'priority', 'priorityClassName',
          'preemptionPolicy', 'automountServiceAccountToken', 'serviceAccount',
          'serviceAccountName', 'imagePullSecrets', 'securityContext', 'restartPolicy',
          'dnsPolicy', 'enableServiceLinks', 'terminationGracePeriodSeconds']) &&
        variables.spec.?automountServiceAccountToken.orValue(true) == false &&
        variables.spec.?serviceAccountName.orValue('default') == 'default'
      reason: Forbidden
      message: a stand-in pod has no command, environment, volume, token or access to its host
    - expression: |-
        request.operation == 'DELETE' ||
        variables.spec.?securityContext.?runAsNonRoot.orValue(false) &&
        variables.container.?securityContext.?runAsNonRoot.orValue(true) &&
        !variables.container.?securityContext.?allowPrivilegeEscalation.orValue(true) &&
        !has(variables.container.securityContext.capabilities.add) &&
        size(variables.pod.metadata.?ownerReferences.orValue([])) == 1
      reason: Forbidden
      message: a stand-in pod has an owner and no privileges
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $metadata.name }}
  validationActions: [Deny]
{{- end }}
