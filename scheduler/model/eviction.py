"""What decides whether a pod may be evicted, and why it was."""

from enum import StrEnum

from msgspec import Struct

from scheduler.model.labels import Requirement


class Motive(StrEnum):
    GUARANTEE = "guarantee"
    PRIORITY = "priority"
    DAEMON_SET = "daemonset"
    QUOTA = "quota"
    BROKEN_GANG = "broken_gang"
    PLACEHOLDER = "placeholder"


class Conduct(Struct, frozen=True, gc=False):
    """A pod's own say in preemption."""

    may_preempt: bool = True
    # A hint. None leaves it to the priority class.
    welcomes_eviction: bool | None = None
    # A driver or head, whose end is the end of its job.
    leads: bool = False
    # It claims to be a DaemonSet's pod for one node.
    is_daemon: bool = False


class DisruptionBudget(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    selector: tuple[Requirement, ...]
    allowed: int
    # Names of the pods whose evictions `allowed` already reflects.
    disrupted: frozenset[str] = frozenset()
