"""What a rule has to say against some nodes."""

from collections.abc import Hashable
from enum import Enum, auto

from msgspec import Struct

from scheduler.nodes.columns import Mask


class Change(Enum):
    """Paired with what changed, it is the subject that a refused shape subscribes to."""

    MORE = auto()
    FEWER = auto()
    CLAIM = auto()
    VOLUME = auto()
    STORAGE_CLASS = auto()
    DRIVER = auto()
    NAMESPACE = auto()
    # Stands alone: a node has come or gone, or changed in a way that some rule has read.
    NODES = auto()


class Failure(Struct, frozen=True, gc=False):
    # kube-scheduler's, which people and tools know.
    words: str
    # None bars every node, for a reason that lies with the pod.
    barred: Mask | None
    # Beside these, `Change.NODES` may help, unless `barred` is None.
    wake_on: tuple[Hashable, ...] = ()
