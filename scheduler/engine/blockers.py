"""What refused asks wait for, and which changes wake them."""

from collections.abc import Iterable, Iterator

from scheduler.engine.ledger import Ledger
from scheduler.model.account import Account
from scheduler.model.refusal import APPS, Shortage
from scheduler.model.shape import Crowd, Shape
from scheduler.model.subscriptions import Subscriptions
from scheduler.nodes.fit import Fit
from scheduler.nodes.obstacles import simplest_misfit
from scheduler.nodes.table import Host
from scheduler.nodes.waiting_shapes import WaitingShapes
from scheduler.queues.app import Cohort
from scheduler.queues.lots import Blocker, Cause

_MAX_MISFITS = 4096


class Blockers:
    """A closed blocker watches one of its causes that holds. An open one needs no waking."""

    def __init__(self, ledger: Ledger, fit: Fit, subscriptions: Subscriptions[Shape]) -> None:
        self._ledger = ledger
        self._nodes = fit.table
        self._subscriptions = subscriptions
        self.by_causes: dict[frozenset[Cause], Blocker] = {}
        # Shapes refused since room last appeared, each with the cause that it waits for.
        self.misfits: dict[Shape, Shape] = {}
        self._watchers: dict[Cause, dict[Blocker, None]] = {}
        self._shortages: dict[Account, dict[Shortage, None]] = {}
        self._shapes = WaitingShapes(fit, subscriptions)
        self.wanting_slots: dict[Account, dict[Blocker, None]] = {}
        self._changed_hosts: dict[Host, None] = {}

    def known_misfit(self, shape: Shape) -> Shape | None:
        """The cause that an equal ask was refused for, if nothing has changed that since."""
        return shape if shape.needs and shape in self._watchers else self.misfits.get(shape)

    def note_misfit(self, shape: Shape) -> Shape:
        # Where room alone is lacking, the needs would only keep equal causes apart.
        if shape.needs and self._nodes.find(shape):
            return shape
        if len(self.misfits) == _MAX_MISFITS:
            self.misfits.clear()
        cause = self.misfits[shape] = simplest_misfit(
            self._nodes, Shape(shape.request, shape.constraints)
        )
        return cause

    def close_for(self, cohort: Cohort, cause: Cause) -> Blocker:
        """The blocker under which to park a cohort that this cause has just refused."""
        causes = frozenset([cause])
        if earlier := cohort.woken_by:
            # Spares the cohorts that are still parked there an attempt each.
            if earlier.is_open and earlier.cohorts:
                self._close_if_blocked(earlier)
            # Else a backlog would move to and fro whenever quota and nodes take turns to run out.
            causes |= {old for old in earlier.causes if _is_worth_keeping(old, cohort, cause)}
        blocker = self.by_causes.get(causes)
        if blocker is None:
            blocker = self.by_causes[causes] = Blocker(causes)
            for account in _slots_wanted(blocker):
                self.wanting_slots.setdefault(account, {})[blocker] = None
        if blocker.is_open:
            self._watch(blocker, cause)
        return blocker

    def drop(self, blocker: Blocker) -> None:
        del self.by_causes[blocker.causes]
        for account in _slots_wanted(blocker):
            del self.wanting_slots[account][blocker]
            if not self.wanting_slots[account]:
                del self.wanting_slots[account]
        if cause := blocker.watched:
            del self._watchers[cause][blocker]
            if not self._watchers[cause]:
                self._stop_watching(cause)

    def node_changed(self, host: Host) -> None:
        self._changed_hosts[host] = None

    def limits_changed(self, account: Account | None = None) -> None:
        """Of one account, or of all."""
        self._ledger.relieved_accounts.update(
            dict.fromkeys([account] if account else self._shortages)
        )

    def take_cleared(self) -> list[Blocker]:
        """The blockers that the changes since the last call have opened."""
        accounts, hosts = self._ledger.relieved_accounts, self._ledger.relieved_hosts
        changed = self._changed_hosts
        causes: list[Cause] = [
            shortage
            for account in accounts
            for shortage in self._shortages.get(account, ())
            if not shortage.persists()
        ]
        causes += self._subscriptions.woken
        if hosts or changed:
            self.misfits.clear()
            if self._watchers:
                causes += self._shapes.helped_by(hosts | changed)
        accounts.clear()
        hosts.clear()
        changed.clear()
        woken = [blocker for cause in causes for blocker in self._stop_watching(cause)]
        for blocker in woken:
            blocker.watched = None
            if len(blocker.causes) > 1:
                self._close_if_blocked(blocker)
        return [blocker for blocker in woken if blocker.is_open]

    def parked(self) -> Iterator[Cohort]:
        for blocker in self.by_causes.values():
            yield from blocker.cohorts

    def _close_if_blocked(self, blocker: Blocker) -> None:
        for cause in blocker.causes:
            if cause in self._watchers or self._holds(cause):
                self._watch(blocker, cause)
                return

    def _holds(self, cause: Cause) -> bool:
        if isinstance(cause, Crowd) and cause.is_shared:
            (part,) = cause.parts
            return int(self._nodes.copies(part, cause.number).sum()) < cause.number
        if isinstance(cause, Shape):
            # For a shape with needs, the attempt that follows is the check.
            return not cause.needs and self._nodes.find(cause) is None
        return cause.persists()

    def _watch(self, blocker: Blocker, cause: Cause) -> None:
        if cause not in self._watchers:
            self._watchers[cause] = {}
            if isinstance(cause, Shape):
                self._shapes.add(cause)
            else:
                self._shortages.setdefault(cause.account, {})[cause] = None
        self._watchers[cause][blocker] = None
        blocker.watched = cause

    def _stop_watching(self, cause: Cause) -> Iterable[Blocker]:
        if isinstance(cause, Shape):
            self._shapes.discard(cause)
        else:
            del self._shortages[cause.account][cause]
            if not self._shortages[cause.account]:
                del self._shortages[cause.account]
        return self._watchers.pop(cause)


def _slots_wanted(blocker: Blocker) -> list[Account]:
    return [c.account for c in blocker.causes if isinstance(c, Shortage) and c.resource == APPS]


def _is_worth_keeping(old: Cause, cohort: Cohort, new: Cause) -> bool:
    """Whether the old cause would still stop the cohort, and the new one does not replace it."""
    if isinstance(old, Shape):
        return not isinstance(new, Shape)
    member = cohort.member
    if old.account not in member.accounts or (
        old.resource == APPS and member.app in old.account.apps
    ):
        return False
    return isinstance(new, Shape) or (new.account, new.resource) != (old.account, old.resource)
