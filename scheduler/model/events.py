"""What the engine is told."""

from msgspec import Struct

from scheduler.model.eviction import DisruptionBudget
from scheduler.model.gang import GangKey, Group
from scheduler.model.lifetime import JobKey
from scheduler.model.objects import Namespace, Node, Pod, PriorityClass
from scheduler.model.storage import StorageObject


class Event(Struct, frozen=True, gc=False):
    pass


class PodSeen(Event, frozen=True):
    pod: Pod


class PodGone(Event, frozen=True):
    """The pod was deleted, has finished, or no longer concerns us."""

    uid: str


class NodeSeen(Event, frozen=True):
    node: Node


class NodeGone(Event, frozen=True):
    name: str


class NamespaceSeen(Event, frozen=True):
    namespace: Namespace


class NamespaceGone(Event, frozen=True):
    name: str


class PriorityClassSeen(Event, frozen=True):
    priority_class: PriorityClass


class PriorityClassGone(Event, frozen=True):
    name: str


class StorageChanged(Event, frozen=True):
    kind: type[StorageObject]
    name: str
    # None if it is gone.
    value: StorageObject | None


class GroupChanged(Event, frozen=True):
    key: GangKey
    # None if it is gone.
    group: Group | None


class SucceededCounted(Event, frozen=True):
    gang: GangKey
    number: int


class JobRead(Event, frozen=True):
    job: JobKey
    # When its deadline is up.
    end: float


class BudgetChanged(Event, frozen=True):
    namespace: str
    name: str
    # None if it is gone.
    budget: DisruptionBudget | None


class ViewChanged(Event, frozen=True):
    """Whether every list is complete. Nothing is placed on a partial view."""

    complete: bool


class LeadershipChanged(Event, frozen=True):
    leading: bool


class BindAnswered(Event, frozen=True):
    """The pod is bound or gone, and its room stays charged until the watch says which.

    After a `Bind` with volumes, it means only that the choices for its claims are written.
    """

    uid: str


class BindDelayed(Event, frozen=True):
    """The outcome is unknown, so the room stays charged while the writer tries again."""

    uid: str
    message: str


class BindRefused(Event, frozen=True):
    uid: str
    message: str


class EvictionsStopped(Event, frozen=True):
    """UIDs of the victims that the API server refused, and of those left alone because of that."""

    refused: tuple[str, ...]
    spared: tuple[str, ...] = ()
