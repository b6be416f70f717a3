"""The parts of Kubernetes' JSON that Fairlead reads. The decoder skips the rest unparsed."""

from datetime import datetime

from msgspec import Raw, field

from scheduler.kube.disks import Sources
from scheduler.kube.json_struct import Json
from scheduler.kube.selectors import LabelSelector
from scheduler.model.shape import Taint, Toleration

Quantities = dict[str, str]


class Present(Json, frozen=True):
    """An object of which only the presence matters."""


class Owner(Json, frozen=True):
    kind: str
    name: str
    uid: str
    controller: bool = False


class Metadata(Json, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: str | None = None
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()

    @property
    def created(self) -> int:
        return int(self.creation_timestamp.timestamp()) if self.creation_timestamp else 0

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Object(Json, frozen=True):
    metadata: Metadata


class Requirements(Json, frozen=True):
    requests: Quantities = {}


class Port(Json, frozen=True):
    host_port: int = 0
    host_ip: str = field(name="hostIP", default="")
    protocol: str = ""


class Container(Json, frozen=True):
    name: str
    resources: Requirements = Requirements()
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()


class ClaimName(Json, frozen=True):
    claim_name: str = ""


class PodVolume(Sources, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimName | None = None
    ephemeral: Present | None = None


class PodSpec(Json, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Requirements | None = None
    overhead: Quantities = {}
    node_name: str = ""
    scheduler_name: str = ""
    service_account_name: str = ""
    active_deadline_seconds: int = 0
    termination_grace_period_seconds: int = 30
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    # These two stay text, which is the key to their cached reading.
    affinity: Raw = Raw()
    topology_spread_constraints: Raw = Raw()
    volumes: tuple[PodVolume, ...] = ()
    resource_claims: tuple[Present, ...] = ()
    scheduling_gates: tuple[Present, ...] = ()


class Condition(Json, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class ContainerStatus(Json, frozen=True):
    name: str = ""
    resources: Requirements | None = None
    allocated_resources: Quantities = {}


class PodStatus(Json, frozen=True):
    phase: str = ""
    start_time: str | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class PodJson(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class NodeSpec(Json, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Json, frozen=True):
    allocatable: Quantities = {}


class NodeJson(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class PriorityClassJson(Object, frozen=True):
    value: int = 0


class BudgetSpec(Json, frozen=True):
    selector: LabelSelector | None = None


class BudgetStatus(Json, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, str] = {}


class BudgetJson(Object, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()


class ConfigMapJson(Object, frozen=True):
    data: dict[str, str] = {}
    binary_data: dict[str, str] = {}
