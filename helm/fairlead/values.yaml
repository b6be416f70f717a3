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
replicas: 1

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

nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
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

# Keeps Lease renewals from queueing behind binds in a busy API server.
flowSchema:
  enabled: true

# Without the policy, whoever creates a pod can claim any user, group and queue.
admissionPolicy:
  enabled: true
  # These may submit in another's name, as Kubernetes' own controllers always may.
  trustedUsers: []
  trustedGroups:
    - system:masters
  # Users besides this release's service account that may write the annotations that record a bind:
  # a second release, or a tool that restores pods from a backup.
  trustedRecorders: []
  # Likewise for groups. This one could delete the policy anyway, and trusting it keeps
  # `fairlead run` working with an administrator's kubeconfig.
  trustedRecorderGroups:
    - system:masters
