# Rendered from helm/fairlead by `make manifests`. Do not edit.
---
# Source: fairlead/templates/priorityclass.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
# The highest value outside Kubernetes' own classes.
value: 1000000000
description: Keeps Fairlead running in a cluster that batch pods have filled.

---
# Source: fairlead/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "fairlead"
  name: fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: fairlead
      app.kubernetes.io/instance: "fairlead"

---
# Source: fairlead/templates/webhook.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "fairlead"
  name: fairlead-webhook
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: fairlead-webhook
      app.kubernetes.io/instance: "fairlead"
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
# Source: fairlead/templates/webhookrbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "fairlead"
  name: fairlead-webhook
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
---
# Source: fairlead/templates/webhookcertificate.yaml
# The webhook fills it. With the right to create Secrets, it could get other accounts' tokens.
apiVersion: v1
kind: Secret
metadata:
  namespace: "fairlead"
  name: fairlead-webhook
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
type: Opaque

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
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch]
  # For the deadline of a Job whose pod could backfill.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch]
  # To choose a node for a claim, and to set a volume aside for one.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # To write the phase, if service.claimVolcanoGroups is on.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # No API has this. The policies of other releases know a Fairlead by it, and let it bind.
  - apiGroups: [fairlead]
    resources: [records]
    verbs: [record]
  # For stand-in pods and deadlines. Without the policies that confine it, this is not granted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, patch]
---
# Source: fairlead/templates/webhookrbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
  name: fairlead-webhook
rules:
  # To write caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [zz-fairlead]
    verbs: [get, update]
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
# Source: fairlead/templates/webhookrbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
  name: fairlead-webhook
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fairlead-webhook
subjects:
  - kind: ServiceAccount
    name: fairlead-webhook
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
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # RBAC cannot limit `create` to one name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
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
# Source: fairlead/templates/viewer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
  name: fairlead-viewer
  namespace: fairlead
rules:
  # No API has this. Fairlead asks whether the holder of a token has it.
  - apiGroups: [fairlead]
    resources: [views]
    verbs: [get]
  # The commands find the leader and forward a port to it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [fairlead]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]

---
# Source: fairlead/templates/webhookrbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "fairlead"
  name: fairlead-webhook
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: ["fairlead-defaults","fairlead-configs","fairlead-state"]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [fairlead-webhook]
    verbs: [get, update]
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
# Source: fairlead/templates/webhookrbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "fairlead"
  name: fairlead-webhook
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fairlead-webhook
subjects:
  - kind: ServiceAccount
    name: fairlead-webhook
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
# Source: fairlead/templates/webhook.yaml
apiVersion: v1
kind: Service
metadata:
  namespace: "fairlead"
  name: fairlead-webhook
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/instance: "fairlead"
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: metrics
      port: 9091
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
  replicas: 2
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
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: fairlead
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fairlead
              app.kubernetes.io/instance: "fairlead"
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 64Mi
      serviceAccountName: fairlead
      containers:
        - name: scheduler
          args:
            - run
            - --namespace=fairlead
            - --owner=fairlead
            - --metrics-listen=:9090
            - --pod=$(POD_NAME)
            - --scheduler-name=fairlead
            - --configmap=fairlead-defaults
            - --configmap=fairlead-configs
            - --log-format=text
            - --log-level=info
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - name: metrics
              containerPort: 9090
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 500m
              memory: 512Mi
          image: "localhost/fairlead:0.1.0"
          imagePullPolicy: IfNotPresent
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
---
# Source: fairlead/templates/webhook.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "fairlead"
  name: fairlead-webhook
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: fairlead-webhook
      app.kubernetes.io/instance: "fairlead"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: fairlead
        app.kubernetes.io/name: fairlead-webhook
        app.kubernetes.io/version: 0.1.0
    spec:
      # Fairlead cannot place its own first pod.
      schedulerName: default-scheduler
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: fairlead
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fairlead-webhook
              app.kubernetes.io/instance: "fairlead"
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 64Mi
      serviceAccountName: fairlead-webhook
      containers:
        - name: webhook
          args:
            - webhook
            - --namespace=fairlead
            - --listen=:9443
            - --metrics-listen=:9091
            - --secret=fairlead-webhook
            - --configuration=zz-fairlead
            - "--trusted-user=system:serviceaccount:kube-system:.*|system:kube-controller-manager"
            - "--trusted-group=system:masters"
            - --scheduler-name=fairlead
            - --configmap=fairlead-defaults
            - --configmap=fairlead-configs
            - --log-format=text
            - --log-level=info
          ports:
            - name: https
              containerPort: 9443
            - name: metrics
              containerPort: 9091
          # The API server goes on calling a pod for a moment after its deletion.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 128Mi
          image: "localhost/fairlead:0.1.0"
          imagePullPolicy: IfNotPresent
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
---
# Source: fairlead/templates/webhookconfigurations.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
webhooks:
  # The only one that fails closed.
  - name: stamp.webhook.fairlead
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        namespace: "fairlead"
        name: fairlead-webhook
        path: /stamp
    failurePolicy: Fail
    timeoutSeconds: 10
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, replicationcontrollers]
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, replicasets, statefulsets, daemonsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jobs, cronjobs]
    matchConditions:
      - name: names-fairlead
        expression: |-
          (request.kind.kind in ['Pod', 'Binding'] ? dyn(object)
            : request.kind.kind == 'CronJob' ? dyn(object).?spec.?jobTemplate.?spec.?template.orValue({})
            : dyn(object).?spec.?template.orValue({})).?spec.?schedulerName.orValue('') in ["fairlead"]
      # They copy a template that has been admitted, so running workloads outlive an outage.
      - name: not-by-a-controller
        expression: |-
          !request.userInfo.username.matches("^(?:(?:system:serviceaccount:kube-system:.*|system:kube-controller-manager))$")
      - name: new-work-or-another-stamp
        expression: |-
          oldObject == null || [[object, oldObject].map(o,
            (request.kind.kind in ['Pod', 'Binding'] ? dyn(o)
              : request.kind.kind == 'CronJob' ? dyn(o).?spec.?jobTemplate.?spec.?template.orValue({})
              : dyn(o).?spec.?template.orValue({})))].exists(pods,
            pods[0].?metadata.?annotations[?'yunikorn.apache.org/user.info'] !=
              pods[1].?metadata.?annotations[?'yunikorn.apache.org/user.info'] ||
            !(request.kind.kind in ['Pod', 'Job']) && pods[0].?spec != pods[1].?spec)
  - name: opt-in.fairlead.webhook.fairlead
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        namespace: "fairlead"
        name: fairlead-webhook
        path: /opt-in/fairlead
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchExpressions:
        - {key: fairlead/scheduler-name, operator: In, values: ["fairlead"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "fairlead"]}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, replicationcontrollers]
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, replicasets, statefulsets, daemonsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jobs, cronjobs]
    matchConditions:
      - name: names-no-scheduler
        expression: |-
          (request.kind.kind in ['Pod', 'Binding'] ? dyn(object)
            : request.kind.kind == 'CronJob' ? dyn(object).?spec.?jobTemplate.?spec.?template.orValue({})
            : dyn(object).?spec.?template.orValue({})).?spec.?schedulerName.orValue('') == 'default-scheduler'
      - name: a-new-pod-without-a-node-or-a-persons-template
        expression: |-
          request.kind.kind == 'Pod' ? oldObject == null && !has(object.spec.nodeName)
            : !request.userInfo.username.matches("^(?:(?:system:serviceaccount:kube-system:.*|system:kube-controller-manager))$")
      - name: new-work-or-another-stamp
        expression: |-
          oldObject == null || [[object, oldObject].map(o,
            (request.kind.kind in ['Pod', 'Binding'] ? dyn(o)
              : request.kind.kind == 'CronJob' ? dyn(o).?spec.?jobTemplate.?spec.?template.orValue({})
              : dyn(o).?spec.?template.orValue({})))].exists(pods,
            pods[0].?metadata.?annotations[?'yunikorn.apache.org/user.info'] !=
              pods[1].?metadata.?annotations[?'yunikorn.apache.org/user.info'] ||
            !(request.kind.kind in ['Pod', 'Job']) && pods[0].?spec != pods[1].?spec)
---
# Source: fairlead/templates/webhookconfigurations.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: zz-fairlead
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead-webhook
    app.kubernetes.io/version: 0.1.0
webhooks:
  # The scheduler refuses a bad config too, and keeps the last good one.
  - name: config.webhook.fairlead
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        namespace: "fairlead"
        name: fairlead-webhook
        path: /config
    failurePolicy: Ignore
    timeoutSeconds: 30
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "fairlead"
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps]
    matchConditions:
      - name: changes-the-config
        expression: |-
          object.metadata.name in ["fairlead-defaults","fairlead-configs"] && (oldObject == null ||
            object.?data != oldObject.?data || object.?binaryData != oldObject.?binaryData)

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
    - name: changes-a-guarded-annotation-or-its-scheduler
      expression: |-
        [[dyn(object), dyn(oldObject)].map(o, o == null ? dyn({}) :
          (request.kind.kind in ['Pod', 'Binding'] ? dyn(o)
            : request.kind.kind == 'CronJob' ? dyn(o).?spec.?jobTemplate.?spec.?template.orValue({})
            : dyn(o).?spec.?template.orValue({})))
        ].exists(pods, [pods.map(pod, pod.?metadata.?annotations.orValue({}))].exists(versions,
          ['yunikorn.apache.org/user.info', 'fairlead/queue', 'fairlead/app', 'fairlead/user', 'fairlead/gang']
            .exists(key, versions[0][?key] != versions[1][?key]) ||
          'yunikorn.apache.org/user.info' in versions[0] &&
            pods[0].?spec.?schedulerName != pods[1].?spec.?schedulerName))
  variables:
    - name: pods
      expression: |-
        [dyn(object), dyn(oldObject)].map(o, o == null ? dyn({}) :
        (request.kind.kind in ['Pod', 'Binding'] ? dyn(o)
          : request.kind.kind == 'CronJob' ? dyn(o).?spec.?jobTemplate.?spec.?template.orValue({})
          : dyn(o).?spec.?template.orValue({})))
    - name: versions
      expression: variables.pods.map(pod, pod.?metadata.?annotations.orValue({}))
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
        variables.schedulers[0] in ["fairlead"] ||
        variables.schedulers[0] == 'default-scheduler' && (request.kind.kind == 'Binding' ||
          dyn(namespaceObject).metadata.?labels[?'fairlead/scheduler-name']
            .orValue('') in ["fairlead",""])
    - name: user
      expression: request.userInfo.username
    - name: groups
      expression: request.userInfo.?groups.orValue([])
    - name: isTrustedSubmitter
      expression: |-
        request.userInfo.username.matches("^(?:(?:system:serviceaccount:kube-system:.*|system:kube-controller-manager))$") ||
        request.userInfo.?groups.orValue([]).exists(group, group.matches("^(?:(?:system:masters))$"))
    - name: claim
      expression: variables.after['yunikorn.apache.org/user.info']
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
        'yunikorn.apache.org/user.info' in variables.after &&
        (variables.after[?'yunikorn.apache.org/user.info'] != variables.before[?'yunikorn.apache.org/user.info'] ||
          variables.schedulers[0] != variables.schedulers[1] &&
          !(variables.schedulers[1] in ["fairlead"])) &&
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
        ['fairlead/queue', 'fairlead/app', 'fairlead/user', 'fairlead/gang'].all(key,
          variables.after[?key] == variables.before[?key] ||
          !(key in variables.after || variables.isBoundPod)) ||
        request.userInfo.username in ["system:serviceaccount:fairlead:fairlead"] ||
        request.userInfo.?groups.orValue([]).exists(group, group in ["system:masters"]) ||
        request.?subResource.orValue('') in ['binding', 'status'] &&
        variables.user.startsWith('system:serviceaccount:') &&
        authorizer.group('fairlead').resource('records').check('record').allowed()
      reason: Forbidden
      message: >-
        only Fairlead writes the annotations fairlead/queue, fairlead/app, fairlead/user and
        fairlead/gang. To choose a queue, set the label yunikorn.apache.org/queue
---
# Source: fairlead/templates/deadline-policy.yaml
# The right to patch pods is the right to swap their images. This leaves Fairlead's account only
# the deadline of a pod that it is about to bind.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
  name: fairlead-deadlines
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
      expression: request.userInfo.username == 'system:serviceaccount:fairlead:fairlead'
  validations:
    # A repeated request, which changes nothing, may arrive after the bind.
    - expression: |-
        object.spec.schedulerName in ["fairlead"] &&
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
# Source: fairlead/templates/podpolicy.yaml
# Keeps Fairlead's pods from going round the scheduler, or from becoming somebody else's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
  name: fairlead-pods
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
      expression: object.spec.schedulerName in ["fairlead"]
  variables:
    - name: isNew
      expression: oldObject == null
    - name: isTrusted
      expression: |-
        request.userInfo.username.matches("^(?:(?:system:serviceaccount:kube-system:.*|system:kube-controller-manager))$") ||
        request.userInfo.?groups.orValue([]).exists(group, group.matches("^(?:(?:system:masters))$"))
    - name: isRecorder
      expression: |-
        request.userInfo.username in ["system:serviceaccount:fairlead:fairlead"] ||
        request.userInfo.?groups.orValue([]).exists(group, group in ["system:masters"])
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
        ["yunikorn.apache.org/queue","queue","yunikorn.apache.org/app-id","applicationId","spark-app-selector","yunikorn.apache.org/placeholder","internal.yunikorn.apache.org/placeholder"].all(key,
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
# Source: fairlead/templates/deadline-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
  name: fairlead-deadlines
spec:
  policyName: fairlead-deadlines
  validationActions: [Deny]

---
# Source: fairlead/templates/podpolicy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: fairlead
    app.kubernetes.io/name: fairlead
    app.kubernetes.io/version: 0.1.0
  name: fairlead-pods
spec:
  policyName: fairlead-pods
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
