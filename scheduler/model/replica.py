"""What the web layer is told of a running replica, beyond what its engine knows."""

from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct

from scheduler.model.reply import Reply


class Status(Reply):
    identity: str
    is_leader: bool
    # Empty while nobody is known to hold the Lease.
    leader: str
    is_dry_run: bool
    version: str
    namespace: str
    scheduler_names: list[str]
    started_at: float
    # One line for each kind whose view cannot be trusted.
    stale: list[str]
    # The latest edit of the config is not in force.
    is_config_refused: bool = False


class ConfigInForce(Reply):
    # Of the queue file. Both are empty for the built-in default.
    text: str
    source: str
    # The ConfigMaps' other keys.
    settings: dict[str, str]
    warnings: list[str]
    # Why the latest edit was refused.
    error: str
    exists: bool


class Sighting(Struct, frozen=True):
    """A pod as the API server shows it, whichever scheduler it names."""

    name: str
    scheduler: str
    phase: str
    node: str
    bound_at: float
    gates: tuple[str, ...]
    is_deleted: bool
    annotations: Mapping[str, str]


class Access(Enum):
    GRANTED = auto()
    UNKNOWN_TOKEN = auto()
    FORBIDDEN = auto()
    UNDECIDED = auto()
