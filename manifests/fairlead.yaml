# Rendered from helm/fairlead by `make manifests`. Do not edit.
---
# Source: fairlead/templates/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "fairlead"
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0

---
# Source: fairlead/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "fairlead"
  name: fairlead-defaults
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0

---
# Source: fairlead/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csinodes, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  # To choose a node for a claim, and to set a volume aside for one.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # For stand-in pods. The policy confines this to them, so without the policy it is not granted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  # The patch writes the phase, if service.claimVolcanoGroups is on.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch, patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
# Source: fairlead/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fairlead
subjects:
  - kind: ServiceAccount
    name: fairlead
    namespace: "fairlead"
---
# Source: fairlead/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "fairlead"
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
rules:
  # RBAC cannot limit `create` to one name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [fairlead-state]
    verbs: [update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [fairlead]
    verbs: [get, update]
  # The account owns the state and the Lease, so that they are removed with it.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [fairlead]
    verbs: [get]
---
# Source: fairlead/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "fairlead"
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fairlead
subjects:
  - kind: ServiceAccount
    name: fairlead
    namespace: "fairlead"

---
# Source: fairlead/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  namespace: "fairlead"
  name: fairlead-metrics
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/instance: "fairlead"
  ports:
    - name: metrics
      port: 9090
      targetPort: metrics

---
# Source: fairlead/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "fairlead"
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 1
  # The successor is synced and standing by before the leader gives up the Lease.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: fairlead
      app.kubernetes.io/instance: "fairlead"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: fairlead
        app.kubernetes.io/name: fairlead
        app.kubernetes.io/version: 0.1.0
    spec:
      # Fairlead cannot place its own first pod.
      schedulerName: default-scheduler
      serviceAccountName: fairlead
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: scheduler
          image: "localhost/fairlead:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --namespace=fairlead
            - --owner=fairlead
            - --metrics-listen=:9090
            - --scheduler-name=fairlead
            - --configmap=fairlead-defaults
            - --configmap=fairlead-configs
            - --log-format=text
            - --log-level=info
          ports:
            - name: metrics
              containerPort: 9090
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
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 500m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 64Mi

---
# Source: fairlead/templates/flowschema.yaml
# Outside kube-system all of an account's requests share one flow in the API server, so a burst
# of binds could hold up a Lease renewal until the leader has to step down.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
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
            name: fairlead
            namespace: "fairlead"
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: ["fairlead"]
          verbs: [get, create, update]

---
# Source: fairlead/templates/admissionpolicy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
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
        request.userInfo.username != 'system:serviceaccount:fairlead:fairlead'
    # Most requests, such as a kubelet's status updates, end here.
    - name: changes-a-guarded-annotation
      expression: |-
        [[dyn(object), dyn(oldObject)].map(o, o == null ? {} :
          (request.kind.kind in ['Pod', 'Binding'] ? o.?metadata
            : request.kind.kind == 'CronJob' ? o.?spec.?jobTemplate.?spec.?template.?metadata
            : o.?spec.?template.?metadata).?annotations.orValue({}))
        ].exists(versions,
          ['yunikorn.apache.org/user.info', 'fairlead/queue', 'fairlead/app', 'fairlead/user', 'fairlead/gang']
            .exists(key, versions[0][?key] != versions[1][?key]))
  variables:
    - name: versions
      expression: |-
        [dyn(object), dyn(oldObject)].map(o, o == null ? {} :
          (request.kind.kind in ['Pod', 'Binding'] ? o.?metadata
            : request.kind.kind == 'CronJob' ? o.?spec.?jobTemplate.?spec.?template.?metadata
            : o.?spec.?template.?metadata).?annotations.orValue({}))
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
        variables.user in [] ||
        variables.groups.exists(group, group in ["system:masters"])
    - name: claim
      expression: variables.after['yunikorn.apache.org/user.info']
    - name: needsProof
      expression: |-
        'yunikorn.apache.org/user.info' in variables.after &&
        variables.after[?'yunikorn.apache.org/user.info'] !=
          variables.before[?'yunikorn.apache.org/user.info'] &&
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
        variables.user in ["system:serviceaccount:fairlead:fairlead"] ||
        variables.groups.exists(group, group in ["system:masters"]) ||
        ['fairlead/queue', 'fairlead/app', 'fairlead/user', 'fairlead/gang'].all(key,
          variables.after[?key] == variables.before[?key] ||
          !(key in variables.after || variables.isBoundPod))
      reason: Forbidden
      message: >-
        only Fairlead writes the annotations fairlead/queue, fairlead/app, fairlead/user and
        fairlead/gang. To choose a queue, set the label yunikorn.apache.org/queue
---
# Source: fairlead/templates/standinpolicy.yaml
# The right to create pods is the right to run anything as anyone. This leaves Fairlead's account
# only the inert pods that show autoscalers what a gang needs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
  name: fairlead-stand-ins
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
      expression: request.userInfo.username == 'system:serviceaccount:fairlead:fairlead'
  variables:
    - name: pod
      expression: 'request.operation == "DELETE" ? oldObject : object'
    - name: spec
      expression: variables.pod.spec
    - name: container
      expression: variables.spec.containers[0]
  validations:
    - expression: |-
        variables.spec.schedulerName == 'fairlead-stand-in' &&
        !has(variables.spec.nodeName) &&
        'fairlead/stand-in' in variables.pod.metadata.?labels.orValue({})
      reason: Forbidden
      message: Fairlead may create and delete only stand-in pods, which have no node
    - expression: |-
        request.operation == 'DELETE' ||
        size(variables.spec.containers) == 1 &&
        variables.container.image == "registry.k8s.io/pause:3.7"
      reason: Forbidden
      message: "a stand-in pod has one container, with the image registry.k8s.io/pause:3.7"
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
# Source: fairlead/templates/admissionpolicy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: fairlead
  validationActions: [Deny]

---
# Source: fairlead/templates/standinpolicy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
  name: fairlead-stand-ins
spec:
  policyName: fairlead-stand-ins
  validationActions: [Deny]
