"""Gangs as they are declared. Every dialect is translated into these values."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from scheduler.model.labels import Labels
from scheduler.model.shape import Preferences, Presence, Request, Shape

# A gang is planned in one step, which takes longer the more members it has.
MAX_MEMBERS = 10_000
# Each resource that a declaration names is charged for each of its members.
MAX_RESOURCES = 32
# How many domains `Progress` lists. It goes into every Binding.
MAX_DOMAINS = 16
# How many other members it names.
MAX_NAMED = 4
DEFAULT_TIMEOUT_SECONDS = 900.0


class GangKey(NamedTuple):
    namespace: str
    # The API group of the object that declares the gang. Empty if an app's own pods do.
    source: str
    name: str


class Style(Enum):
    """What becomes of a gang that has not started by its timeout."""

    SOFT = auto()  # Its pods are placed one by one.
    HARD = auto()  # Its pods fail.
    PATIENT = auto()  # It waits on.


class Locality(Struct, frozen=True, gc=False):
    """Members with equal localities share one domain of this node label."""

    key: str
    is_required: bool
    # None if it is meant for the whole gang, else the name of the pods that it is meant for.
    pod_set: str | None = None


class Template(Struct, frozen=True, gc=False):
    """A member that does not exist yet."""

    shape: Shape
    labels: Labels = {}
    preferences: Preferences | None = None
    presence: Presence | None = None
    localities: tuple[Locality, ...] = ()
    # The fields of a pod's spec that place it, as JSON, if it was declared with them.
    spec: bytes = b""


class Role(Struct, frozen=True, gc=False):
    name: str
    count: int
    # None if its members must exist before the gang can start.
    template: Template | None = None


class Declaration(Struct, frozen=True, gc=False):
    roles: tuple[Role, ...] = ()
    # Of all roles together.
    min_members: int = 0
    # What this exceeds the members' requests by is for members of unknown shape.
    total: Request = ()
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    style: Style = Style.PATIENT
    localities: tuple[Locality, ...] = ()


class Group(Struct, frozen=True, gc=False):
    """An object that declares a gang."""

    key: GangKey
    declaration: Declaration
    created: int = 0
    queue: str = ""
    # Why it cannot be used.
    problem: str = ""


class Membership(Struct, frozen=True, gc=False):
    """What a pod says about its gang."""

    # Of its group. Both are empty if the gang is the pod's app.
    source: str = ""
    group: str = ""
    role: str = ""
    declaration: Declaration | None = None
    localities: tuple[Locality, ...] = ()
    # Why it cannot be read.
    problem: str = ""


class Progress(Struct, frozen=True, gc=False, omit_defaults=True):
    """What a started gang is still owed. It is stored on members, to outlive the scheduler."""

    started: int
    # Grows whenever holds are spent, so that the latest of several can be told.
    step: int = 0
    # The number of holds, by role.
    held: Mapping[str, int] = {}
    # The sum of the holds for members of unknown shape.
    unshaped: Mapping[str, int] = {}
    # The value of the node label that each locality has settled on.
    domains: tuple[tuple[Locality, str], ...] = ()
    # The UIDs of some members that were to be bound together with this one.
    founders: tuple[str, ...] = ()
    # The UIDs of some members that are to be evicted together with this one, and before it.
    victims: tuple[str, ...] = ()


class Placeholder(Struct, frozen=True, gc=False):
    """The member of a gang that one of YuniKorn's placeholder pods stands for."""

    gang: GangKey
    role: str
