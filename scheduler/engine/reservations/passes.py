"""Who may use reserved room: its claimant, whoever outranks that, and pods that end in time."""

import math
from collections.abc import Sequence

from scheduler.engine.ledger import Ledger
from scheduler.engine.preemption.laws import is_within_guarantee
from scheduler.engine.reservations.book import Book, Reservation, claimant_of
from scheduler.engine.reservations.ends import Ends
from scheduler.engine.seating import Misfit, Seating, Seats, parts_of
from scheduler.engine.timers import Timers
from scheduler.engine.trial import Trial
from scheduler.nodes.fit import Fit
from scheduler.queues.app import Ask, Cohort
from scheduler.queues.gang import Want, demand_of
from scheduler.queues.headroom import find_shortages, find_withheld
from scheduler.queues.queue import Queue

# A claimant that has tried in vain rests about ten times as long as that took.
_REST_PER_WANT, _SHORTEST_REST = 200e-6, 0.01


class Passes:
    def __init__(self, ledger: Ledger, fit: Fit, book: Book, ends: Ends, timers: Timers) -> None:
        self._ledger = ledger
        self._fit = fit
        self._book = book
        self._ends = ends
        self._timers = timers
        self.may_backfill = True

    def seat(self, cohort: Cohort, wants: Sequence[Want]) -> tuple[Seats, list[Reservation]] | None:
        """For one that has found no open room. Also returns those into which it backfills."""
        own = self._book.by_claimant.get(claimant_of(cohort.asks.first()))
        standing, by_right = self._standing_before(cohort), self.open_to(cohort.asks.first())
        end = self.end_of(wants)
        in_time = [e for e in standing if end <= e.start < math.inf and e not in by_right]
        if by_right and (seats := self._seat_in(by_right, wants)):
            return seats, []
        # A wait for volumes may take longer than the pod has.
        seats = self._seat_in([*by_right, *in_time], wants) if in_time else None
        if seats and not any(choice.volumes for _, choice in seats):
            return seats, in_time
        if own:
            own.is_futile = own.is_ripe and bool(own.hosts) and not self._is_short(wants, by_right)
            if (rest := len(wants) * _REST_PER_WANT) > _SHORTEST_REST:
                own.rests_until = self._timers.now + rest
        return None

    def open_to(self, ask: Ask) -> list[Reservation]:
        """Those whose room an ask that stands in line may use for as long as it likes."""
        assert ask.cohort
        cohort, own = ask.cohort, self._book.by_claimant.get(claimant_of(ask))
        return [e for e in self._standing_before(cohort) if self._has_right(cohort, own, e)]

    def end_of(self, wants: Sequence[Want]) -> float:
        """Were they to backfill now. Members that are still to come have no end."""
        latest = -math.inf if self.may_backfill else math.inf
        for want in wants:
            if latest < math.inf:
                latest = max(latest, self._ends.if_backfilled(want.ask) if want.ask else math.inf)
        return latest

    def outranks(self, cohort: Cohort, other: Cohort) -> bool:
        """By a higher priority, or at an equal one by its queue's guarantee."""
        leaf, other_leaf = cohort.member.app.queue, other.member.app.queue
        common = next(queue for queue in leaf.lineage if queue in other_leaf.lineage)
        own, others = _priority_in(common, cohort), _priority_in(common, other)
        if own != others and common.properties.by_priority:
            return own > others
        return (
            leaf is not other_leaf
            and is_within_guarantee(self._ledger, leaf, cohort.shape.request)
            and not is_within_guarantee(self._ledger, other_leaf, other.shape.request)
        )

    def _standing_before(self, cohort: Cohort) -> dict[Reservation, None]:
        in_quota = filter(None, map(self._book.by_account.get, cohort.member.accounts))
        return dict.fromkeys((*self._book.on_nodes, *in_quota))

    def _has_right(self, cohort: Cohort, own: Reservation | None, other: Reservation) -> bool:
        if own and own.serial <= other.serial:
            return own is other or not (other.cohort and self.outranks(other.cohort, cohort))
        return other.cohort is None or self.outranks(cohort, other.cohort)

    def _is_short(self, wants: Sequence[Want], lifted: list[Reservation]) -> bool:
        with self._book.lifted(lifted):
            return self._lacks_quota(wants)

    def _lacks_quota(self, wants: Sequence[Want]) -> bool:
        demand = demand_of(wants)
        return bool(next(find_shortages(demand), None) or find_withheld(demand))

    def _seat_in(self, reservations: list[Reservation], wants: Sequence[Want]) -> Seats | None:
        table = self._fit.table
        with self._book.lifted(reservations):
            if self._lacks_quota(wants) or any(
                table.copies(shape, count).sum() < count for shape, count in parts_of(wants)
            ):
                return None
            with Trial(self._ledger, self._fit) as trial:
                found = Seating(trial).arrange(wants)
        return None if isinstance(found, Misfit) else found


def _priority_in(ancestor: Queue, cohort: Cohort) -> int:
    priority = cohort.priority
    for queue in cohort.member.app.queue.lineage:
        if queue is ancestor:
            break
        properties = queue.properties
        priority = properties.priority_offset + (0 if properties.priority_fence else priority)
    return priority
