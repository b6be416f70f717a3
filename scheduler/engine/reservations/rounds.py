"""After a change, a round decides who holds a reservation, and finds pods that could backfill."""

import math
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from itertools import count
from operator import attrgetter

from scheduler.config.settings import Settings
from scheduler.engine.blockers import Blockers
from scheduler.engine.ledger import Ledger
from scheduler.engine.reservations.book import Book, Claimant, Reservation, claimant_of
from scheduler.engine.reservations.ends import OVERDUE_SECONDS, Ends
from scheduler.engine.reservations.forecast import Forecast, Forecaster
from scheduler.engine.reservations.heads import Head, as_head, by_queue, could_starve, smallest_of
from scheduler.engine.reservations.passes import Passes
from scheduler.engine.timers import Timers
from scheduler.model.account import Account
from scheduler.model.resources import Resources
from scheduler.nodes.fit import Fit
from scheduler.nodes.table import Host
from scheduler.queues.app import Cohort
from scheduler.queues.gang import Gang, demand_of, wants_of
from scheduler.queues.headroom import find_shortage, totals_by_account
from scheduler.queues.order import FairOrder

MAX_ON_NODES = 32
_SETTLE_SECONDS = 0.1
# Other nodes may have come to be the sooner ones.
_REPLAN_SECONDS = 10.0
# How far down a queue to look for work that could ever fit.
_HEADS_TRIED = 16
_RIVALS_COMPARED, _PLANS_PER_ROUND, _BACKFILLS_PER_ROUND = 8, 32, 256
# In microseconds. Rounds rest twenty times as long as they work.
_PER_COHORT, _PER_HEAD, _PER_BACKFILL, _REST_PER_WORK = 2, 60, 150, 20e-6


class Rounds:
    def __init__(
        self,
        ledger: Ledger,
        fit: Fit,
        order: FairOrder,
        blockers: Blockers,
        book: Book,
        passes: Passes,
        ends: Ends,
        timers: Timers,
    ) -> None:
        self._ledger = ledger
        self._fit = fit
        self._order = order
        self._blockers = blockers
        self._book = book
        self._passes = passes
        self._ends = ends
        self._timers = timers
        self._settings = Settings()
        self._serials = count()
        self._wanted_at = math.inf
        self._ran_at = -math.inf
        self._rested_at = 0.0
        self._work = 0
        # Those whose reservation has come to nothing: how often, and until when they get none.
        self._backing_off: dict[Claimant, tuple[int, float]] = {}

    @property
    def next_due(self) -> float:
        return max(self._wanted_at, self._rested_at)

    @property
    def has_just_run(self) -> bool:
        return self._ran_at == self._timers.now

    def configure(self, settings: Settings) -> None:
        self._settings, self._passes.may_backfill = settings, settings.backfills
        for reservation in self._book.by_claimant.values():
            reservation.is_outdated = True
        if not settings.reserves:
            self._book.cancel_all()

    def request(self) -> None:
        if self._settings.reserves and (self._blockers.by_causes or self._book.by_claimant):
            self._want(self._timers.now + _SETTLE_SECONDS)

    def run_due(self) -> bool:
        """Returns whether who may use what has changed."""
        return self.next_due <= self._timers.now and self.run(list(self._blockers.parked()))

    def run(self, parked: list[Cohort]) -> bool:
        now, book = self._timers.now, self._book
        self._wanted_at, self._ran_at, before = math.inf, now, dict(book.by_account)
        if not self._settings.reserves:
            return False
        self._order.refresh()
        self._work = _PER_COHORT * len(parked)
        forecaster = Forecaster(self._ledger, self._fit, self._ends)
        heads = list(self._heads(parked))
        rivals = [head for head in heads if not head.short][:_RIVALS_COMPARED]
        for reservation in list(book.by_claimant.values()):
            if not self._renew(reservation, forecaster, heads, rivals):
                book.cancel(reservation)
        self._reserve(heads, rivals, smallest_of(parked), forecaster)
        self._offer_backfill(parked)
        self._backing_off = {
            each: state for each, state in self._backing_off.items() if _waits(each)
        }
        self._rested_at = now + (self._work + forecaster.work) * _REST_PER_WORK
        return before != book.by_account

    def _want(self, at: float) -> None:
        self._wanted_at = min(self._wanted_at, at)

    def _heads(self, parked: list[Cohort]) -> Iterator[Head]:
        for line in by_queue(parked, _HEADS_TRIED):
            for cohort in line:
                _, until = self._backing_off.get(claimant_of(cohort.asks.first()), (0, 0.0))
                self._work += _PER_HEAD
                if until > self._timers.now:
                    self._want(until)
                elif head := as_head(self._fit, cohort):
                    yield head
                    break

    def _renew(
        self,
        reservation: Reservation,
        forecaster: Forecaster,
        heads: list[Head],
        rivals: list[Head],
    ) -> bool:
        """Returns False if it ends."""
        now, cohort = self._timers.now, reservation.cohort
        if cohort is None or claimant_of(cohort.asks.first()) is not reservation.claimant:
            return False
        if cohort.blocker is None:
            # Its turn is coming.
            return True
        head = as_head(self._fit, cohort)
        self._work += _PER_HEAD + len(heads) // 10
        if head is None or self._is_taken_over(reservation, head, heads, rivals):
            return False
        if reservation.is_futile:
            return self._back_off(reservation)
        if reservation.hosts and reservation.is_ripe and not head.short:
            self._order.unpark(cohort)
            return True
        is_old = now >= min(
            reservation.planned_at + _REPLAN_SECONDS, reservation.start + OVERDUE_SECONDS
        )
        if (reservation.is_outdated or is_old) and not self._plan(reservation, head, forecaster):
            return False
        if now >= self._lapses_at(reservation):
            return self._back_off(reservation)
        self._want(min(self._lapses_at(reservation), reservation.start + OVERDUE_SECONDS))
        return True

    def _lapses_at(self, reservation: Reservation) -> float:
        is_known = reservation.start < math.inf
        return (
            math.inf if is_known else reservation.unknown_since + self._settings.reservation_timeout
        )

    def _back_off(self, reservation: Reservation) -> bool:
        times, _ = self._backing_off.get(reservation.claimant, (0, 0.0))
        until = self._timers.now + self._settings.reservation_timeout / 4 * 2 ** min(times, 4)
        self._backing_off[reservation.claimant] = (times + 1, until)
        # For the next in its queue.
        self._want(self._timers.now + _SETTLE_SECONDS)
        return False

    def _is_taken_over(
        self, reservation: Reservation, head: Head, heads: list[Head], rivals: list[Head]
    ) -> bool:
        rows = [host.row for host in reservation.hosts if host.node]
        contenders = [each for each in rivals if each.nodes.take(rows).any()]
        contenders += [
            each
            for each in heads
            if each.leaf is head.leaf or not each.short.keys().isdisjoint(reservation.room)
        ][:_RIVALS_COMPARED]
        return any(self._passes.outranks(each.cohort, head.cohort) for each in contenders)

    def _reserve(
        self, heads: list[Head], rivals: list[Head], smallest: Resources, forecaster: Forecaster
    ) -> None:
        book, now, plans = self._book, self._timers.now, 0
        served = {each.cohort.member.app.queue for each in book.by_claimant.values() if each.cohort}
        for head in heads:
            ask = head.cohort.asks.first()
            if head.leaf in served or claimant_of(ask) in self._backing_off_now():
                continue
            if (ripe_at := ask.since + self._settings.reservation_delay) > now:
                self._want(ripe_at)
                continue
            if not (head.short or (self._has_nodes_to_spare() and plans < _PLANS_PER_ROUND)):
                continue
            if could_starve(self._fit, head, smallest):
                plans += not head.short
                reservation = Reservation(claimant_of(ask), next(self._serials), now)
                if self._plan(reservation, head, forecaster, heads if head.short else rivals):
                    self._want(
                        min(self._lapses_at(reservation), reservation.start + OVERDUE_SECONDS)
                    )

    def _backing_off_now(self) -> list[Claimant]:
        return [each for each, (_, until) in self._backing_off.items() if until > self._timers.now]

    def _has_nodes_to_spare(self) -> bool:
        reserved = sum(len(each.hosts) for each in self._book.on_nodes)
        most = len(self._fit.table) * self._settings.max_reserved_percent / 100
        return len(self._book.on_nodes) < MAX_ON_NODES and (not reserved or reserved + 1 <= most)

    def _plan(
        self,
        reservation: Reservation,
        head: Head,
        forecaster: Forecaster,
        rivals: Sequence[Head] = (),
    ) -> bool:
        """Returns False if there is nothing that it could reserve."""
        forecast = self._forecast(reservation, head, forecaster, rivals)
        if forecast is None:
            return False
        start, now = forecast.wait.until, self._timers.now
        if start < math.inf or reservation.start < math.inf:
            reservation.unknown_since = now
        # Pods behind it in its queue must not use up the quota that it has today.
        limited = totals_by_account(demand_of(head.wants)) if not head.short else {}
        room = {
            **{a: n for a, n in limited.items() if self._is_open(a, reservation)},
            **forecast.room,
        }
        awaited = {account: self._ending_by(start, account, forecaster) for account in room}
        reservation.planned_at, reservation.is_outdated = now, False
        self._book.enter(reservation, room, start, awaited)
        return True

    def _forecast(
        self, reservation: Reservation, head: Head, forecaster: Forecaster, rivals: Sequence[Head]
    ) -> Forecast | None:
        if head.short:
            rivals = [each for each in rivals if not each.short.keys().isdisjoint(head.short)]
        stronger = [
            each
            for each in rivals[:_RIVALS_COMPARED]
            if self._passes.outranks(each.cohort, head.cohort)
        ]
        if head.short:
            is_open = all(self._is_open(account, reservation) for account in head.short)
            return forecaster.in_quota(head.short) if is_open and not stronger else None
        if not (reservation.hosts or self._has_nodes_to_spare()):
            return None
        among = head.nodes.copy()
        for rival in stronger:
            among &= ~rival.nodes
        others = (
            host for each in self._book.on_nodes if each is not reservation for host in each.hosts
        )
        among[[host.row for host in others if host.node]] = False
        forecast = forecaster.on_nodes(head.wants, among, dict.fromkeys(reservation.hosts))
        if forecast is None or forecast.wait.until > -math.inf:
            return forecast
        # The room is there. A gang may have rested meanwhile, or its rules may bar it.
        if not reservation.hosts:
            return None
        self._order.unpark(head.cohort)
        return forecast._replace(wait=forecast.wait._replace(until=self._timers.now))

    def _is_open(self, account: Account, reservation: Reservation) -> bool:
        return self._book.by_account.get(account, reservation) is reservation

    def _ending_by(self, start: float, account: Account, forecaster: Forecaster) -> list[str]:
        if start == math.inf:
            return []
        grants = list(forecaster.grants_of(account))
        self._work += len(grants)
        return [grant.pod.uid for grant in grants if self._ends.of_placed(grant) <= start]

    def _offer_backfill(self, parked: list[Cohort]) -> None:
        """Their blockers see only open room, so nothing else would give these pods a try."""
        book, ends = self._book, self._ends
        timed = [each for each in book.by_claimant.values() if each.start < math.inf]
        if not (timed and self._passes.may_backfill):
            return
        latest = max(each.start for each in timed)
        idle = [(each.start, _idle_room(each.hosts)) for each in timed if each.hosts]
        hopefuls = []
        for cohort in parked:
            ask = cohort.asks.first()
            if cohort.blocker is None or not (
                ask.pod.lifetime or cohort.member.app.queue.max_run_time
            ):
                continue
            self._work += 5 * _PER_COHORT
            wants, _ = wants_of(cohort)
            in_quota = filter(None, map(book.by_account.get, cohort.member.accounts))
            starts = [each.start for each in in_quota if each.start < math.inf]
            request = wants[0].pod.shape.request
            starts += [
                at for at, room in idle if all(n <= room.get(name, 0) for name, n in request)
            ]
            if starts and not find_shortage(cohort.member, cohort.shape.request):
                ends.ask_about_job(ask)
                if self._passes.end_of(wants) <= min(latest, max(starts)):
                    hopefuls.append(cohort)
        for cohort in nsmallest(_BACKFILLS_PER_ROUND, hopefuls, key=attrgetter("key")):
            self._work += _PER_BACKFILL
            self._order.unpark(cohort)


def _idle_room(hosts: list[Host]) -> Resources:
    """Of each resource, the most that is unused on one of them."""
    room: dict[str, int] = {}
    for host in hosts:
        for name, amount in host.max.items():
            room[name] = max(room.get(name, 0), amount - host.used.get(name, 0))
    return room


def _waits(claimant: Claimant) -> bool:
    return bool(claimant.waiting if isinstance(claimant, Gang) else claimant.cohort)
