"""Accounts hold usage. Only the ledger writes `used` and `apps`."""

from collections import defaultdict
from collections.abc import Hashable
from enum import StrEnum

from scheduler.model.resources import Resources

UNLIMITED: Resources = {}


class Holder(StrEnum):
    NODE = "node"
    APP = "app"
    QUEUE = "queue"
    USER = "user"
    GROUP = "group"


class Account:
    """What one node, app or queue uses, or one user or group within one queue."""

    __slots__ = (
        "apps",
        "holder",
        "max",
        "max_apps",
        "name",
        "queue",
        "used",
        "withheld",
        "withheld_for",
    )

    def __init__(self, holder: Holder, name: str, queue: str = "") -> None:
        self.holder = holder
        self.name = name
        self.queue = queue
        self.used: defaultdict[str, int] = defaultdict(int)
        # Running apps, each with the number of its members that hold the slot.
        self.apps: dict[Hashable, int] = {}
        # These point into the config in force; a reload swaps them and leaves usage alone.
        self.max = UNLIMITED
        self.max_apps = 0
        # Kept from all but a reservation's claimant, which the second names.
        self.withheld = UNLIMITED
        self.withheld_for = ""

    def open(self, resource: str) -> int:
        """What is left to all of a resource that it limits."""
        return self.max[resource] - self.used.get(resource, 0) - self.withheld.get(resource, 0)

    def __str__(self) -> str:
        where = f" in queue {self.queue}" if self.queue else ""
        return f"{self.holder.capitalize()} {self.name}{where}"
