{{- if include "fairlead.hasPolicy" . -}}
{{- $name := include "fairlead.name" . -}}
{{- $account := printf "system:serviceaccount:%s:%s" .Release.Namespace $name -}}
{{- $identityKey := "'yunikorn.apache.org/user.info'" -}}
{{- $recordedKeys := "'fairlead/queue', 'fairlead/app', 'fairlead/user', 'fairlead/gang'" -}}

{{- /* What the object gives to a pod, [after, before]. Match conditions cannot use variables. */ -}}
{{- $pods := printf "[dyn(object), dyn(oldObject)].map(o, o == null ? dyn({}) :\n%s)" (include "fairlead.podIn" "o") -}}
{{- $annotations := "map(pod, pod.?metadata.?annotations.orValue({}))" -}}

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
    - name: changes-a-guarded-annotation-or-its-scheduler
      expression: |-
        [{{ $pods | indent 10 | trim }}
        ].exists(pods, [pods.{{ $annotations }}].exists(versions,
          [{{ $identityKey }}, {{ $recordedKeys }}]
            .exists(key, versions[0][?key] != versions[1][?key]) ||
          {{ $identityKey }} in versions[0] &&
            pods[0].?spec.?schedulerName != pods[1].?spec.?schedulerName))
  variables:
    - name: pods
      expression: |-
        {{- $pods | nindent 8 }}
    - name: versions
      expression: variables.pods.{{ $annotations }}
    - name: after
      expression: variables.versions[0]
    - name: before
      expression: variables.versions[1]
    # Another release has its own list of trusted submitters. A pod that names no scheduler may
    # become ours when its namespace opts in, and a Binding does not show whose it is.
    - name: schedulers
      expression: variables.pods.map(pod, pod.?spec.?schedulerName.orValue('default-scheduler'))
    - name: mayBeOurs
      expression: |-
        variables.schedulers[0] in {{ toJson .Values.schedulerNames }} ||
        variables.schedulers[0] == 'default-scheduler' && (request.kind.kind == 'Binding' ||
          dyn(namespaceObject).metadata.?labels[?'fairlead/scheduler-name']
            .orValue('') in {{ append .Values.schedulerNames "" | toJson }})
    - name: user
      expression: request.userInfo.username
    - name: groups
      expression: request.userInfo.?groups.orValue([])
    - name: isTrustedSubmitter
      expression: |-
        {{- include "fairlead.isTrusted" . | nindent 8 }}
    - name: claim
      expression: variables.after[{{ $identityKey }}]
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
    # As the webhook writes it. This spares the parsing, which a thousand groups would overtax.
    - name: ownStamp
      expression: |-
        '{"user":' + variables.quotedUser + ',"groups":[' + variables.quotedGroups.join(',') + ']}'
    # A claim that was made to one of our names has been checked.
    - name: needsProof
      expression: |-
        {{ $identityKey }} in variables.after &&
        (variables.after[?{{ $identityKey }}] != variables.before[?{{ $identityKey }}] ||
          variables.schedulers[0] != variables.schedulers[1] &&
          !(variables.schedulers[1] in {{ toJson .Values.schedulerNames }})) &&
        !variables.isTrustedSubmitter && variables.mayBeOurs &&
        (size(variables.groups) == 0 || variables.claim != variables.ownStamp)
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
        '. Only controllers and trusted submitters may submit for others. ' +
        'To submit as yourself, remove the annotation'
    - expression: |-
        !variables.needsProof || !variables.isWellFormed ||
        variables.claimedGroups.all(group, group in variables.quotedGroups)
      reason: Forbidden
      message: >-
        yunikorn.apache.org/user.info must list one or more of your groups and no others.
        `kubectl auth whoami` shows them
    # Not even controllers are exempt, since they copy whatever a template holds. An unbound pod
    # may not have the annotations either, since somebody else might bind it.
    # The last clause admits other releases, which are known by a right that only this chart grants.
    - expression: |-
        [{{ $recordedKeys }}].all(key,
          variables.after[?key] == variables.before[?key] ||
          !(key in variables.after || variables.isBoundPod)) ||
        {{- include "fairlead.isRecorder" . | nindent 8 }} ||
        request.?subResource.orValue('') in ['binding', 'status'] &&
        variables.user.startsWith('system:serviceaccount:') &&
        authorizer.group('fairlead').resource('records').check('record').allowed()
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
  policyName: {{ include "fairlead.clusterName" . }}
  validationActions: [Deny]
{{- end }}
