"""Who may use reserved room: its claimant, whoever outranks that, and pods that end in time."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager

from scheduler.engine.ledger import Ledger
from scheduler.engine.preemption.laws import is_within_guarantee
from scheduler.engine.preemption.protections import Protections
from scheduler.engine.reservations.book import Book, Reservation, claimant_of
from scheduler.engine.reservations.ends import Ends
from scheduler.engine.seating import Misfit, Seating, Seats, parts_of
from scheduler.engine.timers import Timers
from scheduler.engine.trial import Trial
from scheduler.model.account import Account
from scheduler.nodes.fit import Fit
from scheduler.queues.app import Ask, Cohort
from scheduler.queues.gang import Want, demand_of
from scheduler.queues.headroom import find_shortages, find_withheld
from scheduler.queues.queue import Queue

# A claimant that has tried in vain rests about ten times as long as that took.
_REST_PER_WANT, _SHORTEST_REST = 200e-6, 0.01
_REQUESTS_COMPARED = 4

# Seats in reserved room, and the reservations that they backfill.
Pass = tuple[Seats, list[Reservation]]


class Passes:
    def __init__(
        self,
        ledger: Ledger,
        fit: Fit,
        book: Book,
        ends: Ends,
        timers: Timers,
        protections: Protections,
    ) -> None:
        self._protections = protections
        self._ledger = ledger
        self._fit = fit
        self._book = book
        self._ends = ends
        self._timers = timers
        self.may_backfill = True
        # Pods that could backfill, in cohorts whose first cannot. The next to try is last.
        self.behind: dict[Cohort, list[Ask]] = {}

    def seat(self, cohort: Cohort, wants: Sequence[Want]) -> Pass | None:
        """For one that has found no open room."""
        ask = cohort.asks.first()
        own = self._book.by_claimant.get(claimant_of(ask))
        standing = self._useful_to(cohort, wants)
        by_right = [each for each in standing if self._has_right(cohort, own, each)]
        if by_right and (seats := self._seat_in(by_right, wants)):
            return seats, []
        if found := self._backfill(wants, [e for e in standing if e not in by_right], by_right):
            return found
        if own:
            own.is_futile = own.is_ripe and bool(own.hosts) and not self._is_short(wants, by_right)
            if (rest := len(wants) * _REST_PER_WANT) > _SHORTEST_REST:
                own.rests_until = self._timers.now + rest
        behind = self.behind.pop(cohort, [])
        while behind:
            if (ask := behind.pop()).cohort is cohort:
                found = self._backfill([Want(ask.pod, cohort.member, ask)], standing, [])
                self.behind.update({cohort: behind} if found and behind else {})
                break
        return found

    def open_to(self, ask: Ask) -> list[Reservation]:
        """Those whose room an ask that stands in line may use for as long as it likes."""
        assert ask.cohort
        cohort, own = ask.cohort, self._book.by_claimant.get(claimant_of(ask))
        standing = dict.fromkeys((*self._book.on_nodes, *self._in_quota(cohort)))
        return [each for each in standing if self._has_right(cohort, own, each)]

    def seen_by(self, cohort: Cohort) -> AbstractContextManager[None]:
        """Within it, its own room is open, and so is the quota that it has a right to.

        What refuses it then is what it must wait for.
        """
        book = self._book
        own = book.by_claimant.get(claimant_of(cohort.asks.first()))
        kept = (each for each in _accounts_of(cohort) if each.withheld)
        quota = [each for each in kept if self._has_right(cohort, own, book.by_account[each])]
        return book.opened([*(own.room if own else ()), *quota])

    def barring_preemptor(self, cohort: Cohort) -> list[Reservation]:
        """A guarantee gives way only to a known start, or to a claimant of its own queue."""
        book, leaf = self._book, cohort.member.app.queue
        own = book.by_claimant.get(claimant_of(cohort.asks.first()))
        is_owed = is_within_guarantee(self._ledger, leaf, cohort.shape.request)
        return [
            each
            for each in dict.fromkeys((*book.on_nodes, *self._in_quota(cohort)))
            if not self._has_right(cohort, own, each)
            and not (is_owed and each.start == math.inf and each.leaf is not leaf)
        ]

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

    def _in_quota(self, cohort: Cohort) -> list[Reservation]:
        return list(filter(None, map(self._book.by_account.get, _accounts_of(cohort))))

    def _useful_to(self, cohort: Cohort, wants: Sequence[Want]) -> list[Reservation]:
        """To lift one costs more than to see that none of its nodes has room."""
        requests = {want.pod.shape.request for want in wants}
        roomy = (
            each
            for each in self._book.on_nodes
            if len(requests) > _REQUESTS_COMPARED
            or any(host.has_room(request) for request in requests for host in each.hosts)
        )
        return list(dict.fromkeys((*roomy, *self._in_quota(cohort))))

    def _has_right(self, cohort: Cohort, own: Reservation | None, other: Reservation) -> bool:
        # A DaemonSet's pod has no other node to go to.
        if own is other or other.cohort is None or self._protections.is_daemon(cohort.asks.first()):
            return True
        if own and own.serial < other.serial:
            return not self.outranks(other.cohort, cohort)
        return self.outranks(cohort, other.cohort)

    def _backfill(
        self, wants: Sequence[Want], others: list[Reservation], by_right: list[Reservation]
    ) -> Pass | None:
        end = self.end_of(wants) if others else math.inf
        in_time = [each for each in others if end <= each.start < math.inf]
        seats = self._seat_in([*by_right, *in_time], wants) if in_time else None
        # A wait for volumes may take longer than the pod has.
        return (seats, in_time) if seats and not any(c.volumes for _, c in seats) else None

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


def _accounts_of(cohort: Cohort) -> Sequence[Account]:
    ask = cohort.asks.first()
    if ask.gang and ask is ask.gang.whole:
        return [account for member in ask.gang.demand for account in member.accounts]
    return cohort.member.accounts


def _priority_in(ancestor: Queue, cohort: Cohort) -> int:
    priority = cohort.priority
    for queue in cohort.member.app.queue.lineage:
        if queue is ancestor:
            break
        properties = queue.properties
        priority = properties.priority_offset + (0 if properties.priority_fence else priority)
    return priority
