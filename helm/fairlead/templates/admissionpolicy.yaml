{{- if .Values.admissionPolicy.enabled -}}
{{- $policy := .Values.admissionPolicy -}}
{{- $name := include "fairlead.name" . -}}
{{- $account := printf "system:serviceaccount:%s:%s" .Release.Namespace $name -}}
{{- $identityKey := "'yunikorn.apache.org/user.info'" -}}
{{- $recordedKeys := "'fairlead/queue', 'fairlead/app', 'fairlead/user', 'fairlead/gang'" -}}

{{- /* What the object gives to a pod, [after, before]. Match conditions cannot use variables. */ -}}
{{- $annotations := `[dyn(object), dyn(oldObject)].map(o, o == null ? {} :
  (request.kind.kind in ['Pod', 'Binding'] ? o.?metadata
    : request.kind.kind == 'CronJob' ? o.?spec.?jobTemplate.?spec.?template.?metadata
    : o.?spec.?template.?metadata).?annotations.orValue({}))` -}}

apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "fairlead.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # A Binding's annotations are merged into its pod.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods, pods/binding, bindings, replicationcontrollers]
      # A write to a pod's status can change its annotations too.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods, pods/*, replicationcontrollers]
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, replicasets, statefulsets, daemonsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jobs, cronjobs]
  matchConditions:
    - name: not-a-bind-by-fairlead
      expression: |-
        request.kind.kind != 'Binding' ||
        request.userInfo.username != '{{ $account }}'
    # Most requests, such as a kubelet's status updates, end here.
    - name: changes-a-guarded-annotation
      expression: |-
        [{{ $annotations | indent 8 | trim }}
        ].exists(versions,
          [{{ $identityKey }}, {{ $recordedKeys }}]
            .exists(key, versions[0][?key] != versions[1][?key]))
  variables:
    - name: versions
      expression: |-
        {{- $annotations | nindent 8 }}
    - name: after
      expression: variables.versions[0]
    - name: before
      expression: variables.versions[1]
    - name: user
      expression: request.userInfo.username
    - name: groups
      expression: request.userInfo.?groups.orValue([])
    - name: isTrustedSubmitter
      expression: |-
        variables.user.startsWith('system:serviceaccount:kube-system:') ||
        variables.user == 'system:kube-controller-manager' ||
        variables.user in {{ toJson $policy.trustedUsers }} ||
        variables.groups.exists(group, group in {{ toJson $policy.trustedGroups }})
    - name: claim
      expression: variables.after[{{ $identityKey }}]
    - name: needsProof
      expression: |-
        {{ $identityKey }} in variables.after &&
        variables.after[?{{ $identityKey }}] !=
          variables.before[?{{ $identityKey }}] &&
        !variables.isTrustedSubmitter
    # CEL cannot parse JSON. These patterns admit each key once and each name in one spelling
    # (the only escapes are \\ and \"), so every JSON parser reads what is checked here.
    - name: namePattern
      expression: |-
        r'"(?:[^"\\\x00-\x1f]|\\["\\])+"'
    - name: isWellFormed
      expression: |-
        variables.claim.matches(r'^ \{ (?:USER(?: , GROUPS)?|GROUPS , USER) \} $'
          .replace('USER', '"user" : NAME')
          .replace('GROUPS', r'"groups" : \[ (?:NAME(?: , NAME)*)? \]')
          .replace(' ', r'[ \t\r\n]*')
          .replace('NAME', variables.namePattern))
    # The claim in three parts: before the list of groups, the list, and after it.
    - name: head
      expression: variables.claim.find(r'^(?:[^"\[]|' + variables.namePattern + ')*')
    - name: groupList
      expression: |-
        variables.claim.substring(size(variables.head))
          .find(r'^(?:[^"\]]|' + variables.namePattern + ')*')
    - name: tail
      expression: variables.claim.substring(size(variables.head) + size(variables.groupList))
    - name: claimedUser
      expression: |-
        (variables.tail.contains('"') ? variables.tail : variables.head)
          .findAll(variables.namePattern)[1]
    # Fairlead gives an identity without groups one group that is named like the user.
    - name: claimedGroups
      expression: |-
        variables.groupList.contains('"') ? variables.groupList.findAll(variables.namePattern)
          : [variables.claimedUser]
    - name: quotedUser
      expression: |-
        '"' + variables.user.replace('\\', '\\\\').replace('"', '\\"') + '"'
    - name: quotedGroups
      expression: |-
        variables.groups.map(group, '"' + group.replace('\\', '\\\\').replace('"', '\\"') + '"')
    - name: isBoundPod
      expression: |-
        request.kind.kind == 'Pod' && oldObject != null && has(dyn(oldObject).spec.nodeName)
  validations:
    - expression: '!variables.needsProof || variables.isWellFormed'
      reason: Forbidden
      message: >-
        yunikorn.apache.org/user.info must have the form {"user":"NAME","groups":["GROUP"]},
        with no other or repeated key and no escapes but \\ and \"
    - expression: |-
        !variables.needsProof || !variables.isWellFormed ||
        variables.claimedUser == variables.quotedUser
      reason: Forbidden
      messageExpression: |-
        'yunikorn.apache.org/user.info names another user than you, ' + variables.user +
        '. Only controllers and trusted submitters may submit for others'
    - expression: |-
        !variables.needsProof || !variables.isWellFormed ||
        variables.claimedGroups.all(group, group in variables.quotedGroups)
      reason: Forbidden
      message: >-
        yunikorn.apache.org/user.info must list one or more of your groups and no others.
        `kubectl auth whoami` shows them
    # Not even controllers are exempt, since they copy whatever a template holds. An unbound pod
    # may not have the annotations either, since somebody else might bind it.
    - expression: |-
        variables.user in {{ prepend $policy.trustedRecorders $account | toJson }} ||
        variables.groups.exists(group, group in {{ toJson $policy.trustedRecorderGroups }}) ||
        [{{ $recordedKeys }}].all(key,
          variables.after[?key] == variables.before[?key] ||
          !(key in variables.after || variables.isBoundPod))
      reason: Forbidden
      message: >-
        only Fairlead writes the annotations fairlead/queue, fairlead/app, fairlead/user and
        fairlead/gang. To choose a queue, set the label yunikorn.apache.org/queue
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "fairlead.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
