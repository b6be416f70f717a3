"""What a head may reserve, beside other reservations and those who outrank it."""

import math
from collections.abc import Iterable, Sequence

from scheduler.engine.reservations.book import Book, Reservation
from scheduler.engine.reservations.ends import Ends
from scheduler.engine.reservations.forecast import Forecast, Forecaster, Wait
from scheduler.engine.reservations.heads import Head, Rivals
from scheduler.engine.reservations.passes import Passes
from scheduler.model.account import Account
from scheduler.model.shape import Shape
from scheduler.queues.gang import demand_of
from scheduler.queues.headroom import totals_by_account

MAX_ON_NODES = 32
_UNKNOWN = Wait(math.inf, 1)
# In microseconds.
_PER_PLAN = 100


class Plans:
    """Serves one round."""

    def __init__(
        self,
        book: Book,
        passes: Passes,
        ends: Ends,
        forecaster: Forecaster,
        heads: Sequence[Head],
        most_nodes: float,
        now: float,
    ) -> None:
        self._book = book
        self._passes = passes
        self._ends = ends
        self._forecaster = forecaster
        self._rivals = Rivals(heads)
        self._most_nodes = most_nodes
        self._now = now
        self._could_fit: dict[Shape, bool] = {}
        self._work = 0

    @property
    def work(self) -> int:
        return self._work + self._forecaster.work

    @property
    def hopeless(self) -> list[Shape]:
        """Those that have turned out not to fit, whichever pods end."""
        return [shape for shape, could_fit in self._could_fit.items() if not could_fit]

    @property
    def has_nodes_to_spare(self) -> bool:
        standing = self._book.on_nodes
        if not 0 < len(standing) < MAX_ON_NODES:
            return not standing
        return sum(len(each.hosts) for each in standing) + 1 <= self._most_nodes

    def is_taken_over(self, reservation: Reservation, head: Head) -> bool:
        rivals, rows = self._rivals, [host.row for host in reservation.hosts if host.node]
        contenders = [each for each in rivals.for_nodes if rows and each.nodes.take(rows).any()]
        contenders += rivals.for_quota(reservation.room)
        contenders += filter(None, [rivals.in_leaf.get(head.leaf)])
        return bool(self._stronger(contenders, head))

    def make(self, reservation: Reservation, head: Head) -> bool:
        """Plans it afresh. Returns False if there is nothing that it could reserve."""
        self._work += _PER_PLAN
        if head.short:
            is_open = all(self._is_open(each, reservation, head) for each in head.short)
            if not (is_open and self._is_viable(head)):
                return False
            self._enter(reservation, head, self._forecaster.in_quota(head.short))
            return True
        # Pods behind it in its queue must not use up the quota that it has today.
        asked = totals_by_account(demand_of(head.wants))
        quota = {each: n for each, n in asked.items() if self._is_open(each, reservation, head)}
        stands = bool(reservation.room)
        forecast = self._on_nodes(reservation, head)
        if forecast is None:
            # One that has waited for its quota keeps that, while it waits for nodes to reserve.
            if not (self._is_viable(head) and stands and quota and not reservation.hosts):
                return False
            forecast = Forecast(_UNKNOWN, {})
        elif forecast.wait.until == -math.inf:
            # The room is there. If the claimant does not take it, nobody knows when it will.
            if not stands:
                return False
            forecast = Forecast(_UNKNOWN, forecast.room)
        self._enter(reservation, head, Forecast(forecast.wait, {**quota, **forecast.room}))
        return True

    def _enter(self, reservation: Reservation, head: Head, forecast: Forecast) -> None:
        start, room = forecast.wait.until, forecast.room
        if start < math.inf or reservation.start < math.inf:
            reservation.unknown_since = self._now
        reservation.planned_at, reservation.shape = self._now, head.cohort.shape
        reservation.is_outdated = reservation.is_futile = False
        awaited = {account: self._ending_by(start, account) for account in room}
        self._book.enter(reservation, room, start, awaited)

    def _on_nodes(self, reservation: Reservation, head: Head) -> Forecast | None:
        if not (reservation.hosts or self.has_nodes_to_spare):
            return None
        among = head.nodes.copy()
        for rival in self._stronger(self._rivals.for_nodes, head):
            among &= ~rival.nodes
        others = (each for each in self._book.on_nodes if each is not reservation)
        among[[host.row for each in others for host in each.hosts if host.node]] = False
        own = dict.fromkeys(reservation.hosts)
        return self._forecaster.on_nodes(head.wants, among, own) if among.any() else None

    def _stronger(self, rivals: Iterable[Head], head: Head) -> list[Head]:
        outranks = self._passes.outranks
        return [e for e in rivals if outranks(e.cohort, head.cohort) and self._is_viable(e)]

    def _is_viable(self, head: Head) -> bool:
        """Not if it lacks a volume, for example, or if other schedulers' pods are in its way."""
        shape = head.cohort.shape
        if shape not in self._could_fit:
            self._could_fit[shape] = self._forecaster.on_nodes(head.wants, head.nodes) is not None
        return self._could_fit[shape]

    def _is_open(self, account: Account, reservation: Reservation, head: Head) -> bool:
        is_free = self._book.by_account.get(account, reservation) is reservation
        return is_free and not self._stronger(self._rivals.for_quota([account]), head)

    def _ending_by(self, start: float, account: Account) -> list[str]:
        if start == math.inf:
            return []
        grants = list(self._forecaster.grants_of(account))
        self._work += 2 * len(grants)
        return [grant.pod.uid for grant in grants if self._ends.of_placed(grant) <= start]
