# The queue file, as a string (kept as written) or a mapping. It becomes the key queues.yaml of
# the ConfigMap fairlead-defaults. null leaves the key out; "" selects the open default.
queues: null

# Further keys of fairlead-defaults, such as log.level.
settings: {}

# The ConfigMaps to read, in the release's namespace. A key in a later one wins.
configMaps:
  - fairlead-defaults
  - fairlead-configs

# The values of spec.schedulerName to answer to.
schedulerNames:
  - fairlead

# One replica binds; the others stand by.
replicas: 2

# A label selector, as for kubectl, that confines this release to some nodes: pool=gpu.
nodePool: ""

# Shadow another scheduler: one replica with read-only rights, and no policy or webhook.
dryRun: false

image:
  # No image is published. Build one with `make image` and name it here.
  repository: localhost/fairlead
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent

# Names of Secrets, plain or as {name: ...}.
imagePullSecrets: []

log:
  format: text
  level: info

# There is no CPU limit, because throttling would delay binds and Lease renewals.
resources:
  requests:
    cpu: 500m
    memory: 512Mi
  limits:
    memory: 2Gi

# These place the pods of the scheduler and of the webhook.
nodeSelector: {}
tolerations: []
affinity: {}
# Empty spreads the replicas over nodes where that is possible.
topologySpreadConstraints: []
# Empty makes a class for the release, with the highest value.
priorityClassName: ""

# Added to every object of the release.
commonLabels: {}
podLabels: {}
podAnnotations: {}

# The image sets a numeric user, so a platform may assign another.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

metrics:
  # Serves /metrics, /healthz and /readyz.
  port: 9090
  serviceAnnotations: {}

# Needs the Prometheus Operator's custom resource definitions.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The alerts of files/alerts.yaml, for this release. Also needs the Prometheus Operator.
prometheusRule:
  enabled: false
  # On the object, for the operator's ruleSelector.
  labels: {}
  # On every alert, for routing.
  alertLabels: {}
  # The names of alerts to leave out.
  without: []
  # Where you publish the folder docs/. Each runbook_url begins with it.
  docsUrl: docs

# files/dashboard.json as a ConfigMap, for Grafana's sidecar. One serves all releases.
grafanaDashboard:
  enabled: false
  # Empty means the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

# Serves the REST API and the dashboard to the cluster, through a Service that selects the leader.
# Every request needs a viewer's Kubernetes token. The commands work without this.
api:
  enabled: false
  port: 9081
  # The name of a Secret with tls.crt and tls.key. Empty means plain HTTP.
  tlsSecret: ""
  serviceAnnotations: {}

# Who may see all queues, apps, users and nodes.
viewers:
  # As in a RoleBinding: [{kind: Group, name: ml}].
  subjects: []
  # Lets them forward ports to the pods of this namespace, as `fairlead why` does.
  portForward: true

# Keeps Lease renewals from queueing behind binds in a busy API server.
flowSchema:
  enabled: true

# Stamps submitters, sets schedulerName in namespaces that opt in, and checks the ConfigMaps.
webhook:
  enabled: true
  replicas: 2
  port: 9443
  metricsPort: 9091
  # For a control plane that cannot reach the pods' network.
  hostNetwork: false
  # Have cert-manager issue the certificate. Otherwise the webhook does.
  certManager: false
  # The limit has room for checking the largest queue file.
  resources:
    requests:
      cpu: 100m
      memory: 128Mi
    limits:
      memory: 1Gi

# Without the policy, whoever creates a pod can claim any user, group and queue.
admissionPolicy:
  enabled: true
  # These may submit in another's name, as Kubernetes' own controllers always may.
  # Each is a regular expression for a whole name. The webhook uses the same lists.
  trustedUsers: []
  trustedGroups:
    - system:masters
  # Users besides this release's service account that may write the annotations that record a bind:
  # a tool that restores pods from a backup, for example. These are exact names.
  trustedRecorders: []
  # Likewise for groups. This one could delete the policy anyway, and trusting it keeps
  # `fairlead run` working with an administrator's kubeconfig.
  trustedRecorderGroups:
    - system:masters
