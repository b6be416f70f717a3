"""The cluster's objects, reduced to what scheduling reads."""

from collections.abc import Mapping

from msgspec import Struct

from scheduler.model.eviction import Conduct
from scheduler.model.gang import Membership, Placeholder, Progress
from scheduler.model.lifetime import Lifetime
from scheduler.model.refusal import Refusal
from scheduler.model.resources import Resources
from scheduler.model.shape import Preferences, Presence, Shape, Taint


class Identity(Struct, frozen=True, gc=False, cache_hash=True):
    user: str
    groups: tuple[str, ...] = ()


class Record(Struct, frozen=True, gc=False):
    """Where a pod was charged. It is stored with the bind, so that later edits cannot move it."""

    queue: str
    app: str
    identity: Identity


class Claim(Struct, frozen=True, gc=False):
    """What one of our pods says about where it belongs."""

    service_account: Identity
    # The app of a pod that names none: its controller, or the pod itself.
    default_app: str
    app: str = ""
    queue: str = ""
    stamp: Identity | None = None
    owner_pod: str = ""
    gang: Membership | None = None
    obstacle: Refusal | None = None
    conduct: Conduct = Conduct()


class Pod(Struct, frozen=True, gc=False):
    uid: str
    namespace: str
    name: str
    shape: Shape
    node: str = ""
    # None for the pods of other schedulers, which only take room on their node.
    claim: Claim | None = None
    record: Record | None = None
    created: int = 0
    priority: int | None = None
    priority_class: str = ""
    labels: Mapping[str, str] = {}
    terminating: bool = False
    preferences: Preferences | None = None
    presence: Presence | None = None
    # When a terminating pod should be gone.
    grace_ends: int = 0
    progress: Progress | None = None
    placeholder: Placeholder | None = None
    # None if it is the usual one, or cannot matter.
    lifetime: Lifetime | None = None


class Node(Struct, frozen=True, gc=False):
    name: str
    allocatable: Resources
    labels: Mapping[str, str] = {}
    # Only those that bar pods: NoSchedule and NoExecute.
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    # PreferNoSchedule.
    soft_taints: tuple[Taint, ...] = ()
    in_pool: bool = True


class Quota(Struct, frozen=True, gc=False):
    max: Resources = {}
    guaranteed: Resources = {}
    max_apps: int = 0


class Namespace(Struct, frozen=True, gc=False):
    name: str
    quota: Quota | None = None
    parent_queue: str = ""
    # Why the quota annotations could not be read.
    problem: str = ""
    labels: Mapping[str, str] = {}


class PriorityClass(Struct, frozen=True, gc=False):
    name: str
    value: int
    welcomes_eviction: bool = True
