"""Finds parked pods that could backfill. Their blockers see only open room, and never wake them."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from heapq import nsmallest
from itertools import islice
from operator import attrgetter

import numpy as np

from scheduler.engine.reservations.book import Book, Reservation
from scheduler.engine.reservations.ends import Ends
from scheduler.engine.reservations.passes import Passes
from scheduler.engine.seating import parts_of
from scheduler.model.refusal import Shortage
from scheduler.model.resources import Resources
from scheduler.model.shape import Request, Shape
from scheduler.nodes.table import Host, NodeTable
from scheduler.queues.app import Ask, Cohort
from scheduler.queues.gang import wants_of
from scheduler.queues.headroom import find_shortage
from scheduler.queues.lots import Blocker
from scheduler.queues.order import FairOrder

_MAX_OFFERS, _MAX_COMPARED = 256, 1024
# In microseconds.
_PER_POD, _PER_COMPARISON, _PER_OFFER = 3, 50, 150


class Backfill:
    def __init__(
        self, table: NodeTable, order: FairOrder, book: Book, passes: Passes, ends: Ends
    ) -> None:
        self._table = table
        self._order = order
        self._book = book
        self._passes = passes
        self._ends = ends
        self._work = 0

    def offer(self, blockers: Iterable[Blocker]) -> int:
        """Puts the first few back in line. Returns the work that it took."""
        self._work = 0
        timed = [each for each in self._book.by_claimant.values() if each.start < math.inf]
        if not (timed and self._passes.may_backfill):
            return 0
        idle = [(each.start, _idle_room(each.hosts)) for each in timed if each.hosts]

        @cache
        def latest_for(request: Request) -> float:
            fits = (at for at, room in idle if all(n <= room.get(name, 0) for name, n in request))
            return max(fits, default=-math.inf)

        hopefuls = {
            cohort: asks
            for blocker in blockers
            for cohort, by in self._near_idle_room(blocker, latest_for)
            if (asks := self._ending_by(by, cohort))
        }
        first = nsmallest(_MAX_COMPARED, hopefuls, key=attrgetter("key"))
        for cohort in self._with_places(first, hopefuls, timed) if first else ():
            self._work += _PER_OFFER
            if hopefuls[cohort][0] is not cohort.asks.first():
                self._passes.behind[cohort] = hopefuls[cohort][::-1]
            self._order.unpark(cohort)
        return self._work

    def _near_idle_room(
        self, blocker: Blocker, latest_for: Callable[[Request], float]
    ) -> Iterator[tuple[Cohort, float]]:
        """Each with the time by which it would have to end."""
        cause = blocker.watched
        if isinstance(cause, Shortage):
            reservation = self._book.by_account.get(cause.account)
            if reservation and reservation.start < math.inf and _is_only_withheld(cause):
                yield from ((cohort, reservation.start) for cohort in blocker.cohorts)
        # A cause asks for no more than the pods that it stands for.
        elif cause and (by := latest_for(cause.request)) > -math.inf:
            yield from ((cohort, by) for cohort in blocker.cohorts)

    def _ending_by(self, by: float, cohort: Cohort) -> list[Ask]:
        """Pods that differ only in their deadlines share a cohort."""
        ends, first = self._ends, cohort.asks.first()
        has_maximum = cohort.member.app.queue.max_run_time
        if first.gang and first is first.gang.whole:
            wants = first.gang.wants
            self._work += _PER_POD * len(wants)
            for ask in filter(None, (want.ask for want in wants)):
                ends.ask_about_job(ask)
            return [first] if self._passes.end_of(wants) <= by else []
        found = []
        for ask in cohort.asks:
            if has_maximum or ask.pod.lifetime:
                self._work += _PER_POD
                ends.ask_about_job(ask)
                if ends.if_backfilled(ask) <= by:
                    found.append(ask)
                    if len(found) == _MAX_OFFERS:
                        break
        return sorted(found, key=cohort.asks.__getitem__) if len(found) > 1 else found

    def _with_places(
        self, cohorts: list[Cohort], asks: dict[Cohort, list[Ask]], timed: list[Reservation]
    ) -> list[Cohort]:
        """Else those that cannot use the reserved nodes would use up the offers of each round."""
        table, starts = self._table, np.full(self._table.size, math.inf)
        for reservation in timed:
            starts[[host.row for host in reservation.hosts if host.node]] = reservation.start

        @cache
        def latest_end(shape: Shape, count: int) -> float:
            self._work += _PER_COMPARISON
            copies = table.copies(shape, count)
            rows = copies.nonzero()[0]
            return float(starts[rows].max()) if copies.sum() >= count else -math.inf

        def has_places(cohort: Cohort) -> bool:
            end = self._ends.if_backfilled(asks[cohort][0]) if asks[cohort][0].member else 0
            return not find_shortage(cohort.member, cohort.shape.request) and all(
                end <= latest_end(*part) for part in parts_of(wants_of(cohort)[0])
            )

        with self._book.lifted(each for each in timed if each.hosts):
            return list(islice(filter(has_places, cohorts), _MAX_OFFERS))


def _is_only_withheld(cause: Shortage) -> bool:
    account, name = cause.account, cause.resource
    return name in account.max and account.used.get(name, 0) + cause.asked <= account.max[name]


def _idle_room(hosts: list[Host]) -> Resources:
    """Of each resource, the most that is unused on one of them."""
    room: dict[str, int] = {}
    for host in hosts:
        for name, amount in host.max.items():
            room[name] = max(room.get(name, 0), amount - host.used.get(name, 0))
    return room
