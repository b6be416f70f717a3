"""The parts of Kubernetes' JSON that Fairlead reads. The decoder skips the rest unparsed."""

from datetime import datetime

from msgspec import Struct

from scheduler.model.shape import NodeTerm, Taint, Toleration

Quantities = dict[str, str]


class Json(Struct, frozen=True, gc=False, rename="camel"):
    pass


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
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()


class Object(Json, frozen=True):
    metadata: Metadata


class Requirements(Json, frozen=True):
    requests: Quantities = {}


class Port(Json, frozen=True):
    host_port: int = 0


class Container(Json, frozen=True):
    name: str
    resources: Requirements = Requirements()
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()


class NodeSelector(Json, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] | None = None


class NodeAffinity(Json, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class PodAffinity(Json, frozen=True):
    required_during_scheduling_ignored_during_execution: tuple[Present, ...] = ()


class Affinity(Json, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Spread(Json, frozen=True):
    when_unsatisfiable: str


class PodSpec(Json, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Requirements | None = None
    overhead: Quantities = {}
    node_name: str = ""
    scheduler_name: str = ""
    service_account_name: str = ""
    priority: int | None = None
    priority_class_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[Spread, ...] = ()
    # Each has a name and one more key, which is its kind.
    volumes: tuple[dict[str, str | Present], ...] = ()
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


class ConfigMapJson(Object, frozen=True):
    data: dict[str, str] = {}
    binary_data: dict[str, str] = {}
