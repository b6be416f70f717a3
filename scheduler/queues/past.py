"""What an app has been through, as far as this process has seen it. No decision reads it."""

from msgspec import Struct

from scheduler.model.resources import Resources
from scheduler.model.shape import Request

MAX_STATES = 20


class Change(Struct, frozen=True, gc=False):
    at: float
    state: str


class Past(Struct, gc=False):
    # Those of its first user.
    groups: tuple[str, ...] = ()
    # The latest ones.
    states: tuple[Change, ...] = ()
    peak: dict[str, int] = {}
    # Amounts times seconds, of the pods that have ended.
    spent: dict[str, float] = {}
    preempted: dict[str, float] = {}
    # By task group, the members that have been bound.
    members: dict[str, int] = {}
    # And the holds that no member came for in time.
    timed_out: dict[str, int] = {}

    def enter(self, state: str, now: float) -> bool:
        """Returns whether the state is a new one."""
        if self.states and self.states[-1].state == state:
            return False
        self.states = (*self.states[1 - MAX_STATES :], Change(now, state))
        return True

    def reach(self, used: Resources) -> None:
        peak = self.peak
        for name, amount in used.items():
            if amount > peak.get(name, 0):
                peak[name] = amount

    def count_member(self, role: str) -> None:
        self.members[role] = self.members.get(role, 0) + 1

    def count_timeout(self, role: str) -> None:
        self.timed_out[role] = self.timed_out.get(role, 0) + 1

    def spend(self, request: Request, seconds: float, was_preempted: bool) -> None:
        for totals in (self.spent, self.preempted) if was_preempted else (self.spent,):
            for name, amount in request:
                totals[name] = totals.get(name, 0) + amount * seconds
