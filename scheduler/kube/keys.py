"""The labels and annotations that Fairlead reads and writes."""

_YUNIKORN = "yunikorn.apache.org/"

APP_ID = f"{_YUNIKORN}app-id"
OTHER_APP_ID_LABELS = ("applicationId", "spark-app-selector")
QUEUE = f"{_YUNIKORN}queue"
OTHER_QUEUE_LABELS = ("queue",)
USER_INFO = f"{_YUNIKORN}user.info"
ALLOW_PREEMPTION = f"{_YUNIKORN}allow-preemption"

TASK_GROUPS = f"{_YUNIKORN}task-groups"
TASK_GROUP = f"{_YUNIKORN}task-group-name"
GANG_PARAMETERS = f"{_YUNIKORN}schedulingPolicyParameters"
# The second is that of YuniKorn's older releases.
PLACEHOLDER_MARKS = (f"internal.{_YUNIKORN}placeholder", f"{_YUNIKORN}placeholder")
REQUIRED_TOPOLOGY = "fairlead/required-topology"
PREFERRED_TOPOLOGY = "fairlead/preferred-topology"
STAND_IN = "fairlead/stand-in"

NAMESPACE_QUOTA = f"{_YUNIKORN}namespace.quota"
NAMESPACE_MAX_PREFIX = f"{_YUNIKORN}namespace.max."
NAMESPACE_GUARANTEED = f"{_YUNIKORN}namespace.guaranteed"
NAMESPACE_MAX_APPS = f"{_YUNIKORN}namespace.maxApps"
PARENT_QUEUE = f"{_YUNIKORN}parentqueue"

RECORDED_QUEUE = "fairlead/queue"
RECORDED_APP = "fairlead/app"
RECORDED_USER = "fairlead/user"
RECORDED_GANG = "fairlead/gang"

# Kubernetes' own, on claims and volumes.
OLD_STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
