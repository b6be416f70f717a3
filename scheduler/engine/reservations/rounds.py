"""After a change, a round decides who holds a reservation, and finds pods that could backfill."""

import math
from collections.abc import Iterator
from itertools import count

from scheduler.config.settings import Settings
from scheduler.engine.blockers import Blockers
from scheduler.engine.ledger import Ledger
from scheduler.engine.reservations.backfill import Backfill
from scheduler.engine.reservations.book import Book, Claimant, Reservation, claimant_of
from scheduler.engine.reservations.ends import OVERDUE_SECONDS, Ends
from scheduler.engine.reservations.forecast import Forecaster
from scheduler.engine.reservations.heads import (
    Head,
    as_head,
    by_queue,
    could_starve,
    smallest_of,
    waiting_for_room,
)
from scheduler.engine.reservations.passes import Passes
from scheduler.engine.reservations.plans import Plans
from scheduler.engine.timers import Timers
from scheduler.model.resources import Resources
from scheduler.model.shape import Shape
from scheduler.nodes.columns import Mask
from scheduler.nodes.fit import Fit
from scheduler.queues.app import Cohort
from scheduler.queues.gang import Gang
from scheduler.queues.order import FairOrder

_SETTLE_SECONDS = 0.1
# After any change, other nodes may have come to be the sooner ones.
_REPLAN_SECONDS = 10.0
# How far down a queue to look for work that could ever fit.
_HEADS_TRIED = 16
# In microseconds. Rounds rest twenty times as long as they work.
_PER_COHORT, _PER_HEAD, _REST_PER_WORK = 2, 60, 20e-6
# What a round may spend on renewing, and again on reserving. The rest is left to the next.
_MAX_PLANNING = 30_000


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
        self._backfill = Backfill(fit.table, order, book, passes, ends)
        self._settings = Settings()
        self._serials = count()
        self._wanted_at = math.inf
        self._ran_at = self._changed_at = -math.inf
        self._rested_at = 0.0
        self._work = 0
        # The search for backfill gets a step of its own, since both halves read all that waits.
        self._is_half_done = False
        # Those whose reservation has come to nothing: how often, and until when they get none.
        self._backing_off: dict[Claimant, tuple[int, float]] = {}
        # Those that no pod's end would make fit, and until when that is taken to hold.
        self._hopeless: dict[Shape, float] = {}

    @property
    def next_due(self) -> float:
        return -math.inf if self._is_half_done else max(self._wanted_at, self._rested_at)

    @property
    def is_up_to_date(self) -> bool:
        """It has just run, and the attempts since have shown nothing new."""
        is_futile = (each.is_futile for each in self._book.on_nodes)
        return self._ran_at == self._timers.now and not any(is_futile)

    def configure(self, settings: Settings) -> None:
        self._settings, self._passes.may_backfill = settings, settings.backfills
        for reservation in self._book.by_claimant.values():
            reservation.is_outdated = True
        if not settings.reserves:
            self.stand_down()

    def stand_down(self) -> None:
        self._book.cancel_all()
        self._backing_off, self._hopeless, self._passes.behind = {}, {}, {}

    def request(self) -> None:
        self._changed_at = self._timers.now
        kept = self._book.by_claimant or self._backing_off or self._hopeless or self._passes.behind
        if self._settings.reserves and (kept or self._blockers.by_causes):
            self._want(self._timers.now + _SETTLE_SECONDS)

    def run_due(self) -> bool:
        """Returns whether who may use what has changed."""
        if self._is_half_done:
            self._is_half_done, self._ran_at = False, self._timers.now
            work = self._backfill.offer(self._blockers.by_causes.values())
            self._rested_at += work * _REST_PER_WORK
            return False
        is_due = self.next_due <= self._timers.now
        return is_due and self.run(waiting_for_room(self._blockers.by_causes.values()))

    def run(self, parked: list[Cohort]) -> bool:
        now, book = self._timers.now, self._book
        self._wanted_at, self._ran_at, before = math.inf, now, dict(book.by_account)
        if not self._settings.reserves:
            return False
        self._order.refresh()
        self._work = _PER_COHORT * len(parked)
        self._backing_off = {each: s for each, s in self._backing_off.items() if _waits(each)}
        self._hopeless = {s: at for s, at in self._hopeless.items() if parked and at > now}
        known: dict[Shape, Mask | None] = {}
        heads = list(self._heads(parked, known))
        forecaster = Forecaster(self._ledger, self._fit, self._ends)
        most = len(self._fit.table) * self._settings.max_reserved_percent / 100
        plans = Plans(book, self._passes, self._ends, forecaster, heads, most, now)
        for reservation in sorted(book.by_claimant.values(), key=_urgency):
            if not self._renew(reservation, plans, known):
                book.cancel(reservation)
        if heads:
            self._reserve(heads, smallest_of(parked), plans)
        for shape in plans.hopeless:
            # It must not hide the next in its queue.
            self._hopeless[shape] = now + _REPLAN_SECONDS
            self._want(now + _SETTLE_SECONDS)
        self._passes.behind = {}
        self._is_half_done = any(each.start < math.inf for each in book.by_claimant.values())
        self._rested_at = now + (self._work + plans.work) * _REST_PER_WORK
        return before != book.by_account

    def _want(self, at: float) -> None:
        self._wanted_at = min(self._wanted_at, at)

    def _is_stale(self, found_at: float) -> bool:
        """If it is only about to be, a round will come then."""
        if self._changed_at < found_at:
            return False
        if self._timers.now < found_at + _REPLAN_SECONDS:
            self._want(found_at + _REPLAN_SECONDS)
            return False
        return True

    def _is_backing_off(self, claimant: Claimant) -> bool:
        _, until = self._backing_off.get(claimant, (0, -math.inf))
        if until > self._timers.now:
            self._want(until)
        return until > self._timers.now

    def _heads(self, parked: list[Cohort], known: dict[Shape, Mask | None]) -> Iterator[Head]:
        hopeful = [c for c in parked if c.shape not in self._hopeless] if self._hopeless else parked
        for line in by_queue(hopeful, _HEADS_TRIED):
            for cohort in line:
                self._work += _PER_HEAD
                is_resting = self._is_backing_off(claimant_of(cohort.asks.first()))
                if not is_resting and (head := as_head(self._fit, cohort, known)):
                    yield head
                    break

    def _renew(
        self, reservation: Reservation, plans: Plans, known: dict[Shape, Mask | None]
    ) -> bool:
        """Returns False if it ends."""
        now, cohort = self._timers.now, reservation.cohort
        if cohort is None or claimant_of(cohort.asks.first()) is not reservation.claimant:
            return False
        head = as_head(self._fit, cohort, known)
        self._work += _PER_HEAD
        if head is None or plans.is_taken_over(reservation, head):
            return False
        reservation.is_outdated |= reservation.shape != cohort.shape
        if reservation.is_futile and not reservation.is_outdated:
            return self._back_off(reservation)
        is_overdue = now >= reservation.start + OVERDUE_SECONDS
        if reservation.is_outdated or is_overdue or self._is_stale(reservation.planned_at):
            if plans.work > _MAX_PLANNING:
                self._want(now)
            elif not plans.make(reservation, head):
                return False
        if not head.short and reservation.is_ripe:
            self._order.unpark(cohort)
        if now >= self._lapses_at(reservation):
            return self._back_off(reservation)
        self._watch(reservation)
        return True

    def _watch(self, reservation: Reservation) -> None:
        self._want(min(self._lapses_at(reservation), reservation.start + OVERDUE_SECONDS))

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

    def _reserve(self, heads: list[Head], smallest: Resources, plans: Plans) -> None:
        book, now = self._book, self._timers.now
        served = {each.leaf for each in book.by_claimant.values()}
        enough, standing = plans.work + _MAX_PLANNING, len(book.by_claimant)
        starves: dict[Shape, bool] = {}
        for head in heads:
            ask, shape = head.cohort.asks.first(), head.cohort.shape
            if head.leaf in served or self._is_backing_off(claimant_of(ask)):
                continue
            if (ripe_at := ask.since + self._settings.reservation_delay) > now:
                self._want(ripe_at)
                continue
            if not (head.short or plans.has_nodes_to_spare):
                continue
            if not head.short and shape not in starves:
                self._work += _PER_HEAD
                starves[shape] = could_starve(self._fit, head, smallest)
            if not (could_starve(self._fit, head, smallest) if head.short else starves[shape]):
                continue
            if plans.work > enough:
                self._want(now if len(book.by_claimant) > standing else math.inf)
                return
            reservation = Reservation(claimant_of(ask), next(self._serials), now)
            if plans.make(reservation, head):
                self._watch(reservation)


def _urgency(reservation: Reservation) -> tuple[bool, float]:
    return not reservation.is_outdated, reservation.planned_at


def _waits(claimant: Claimant) -> bool:
    return bool(claimant.waiting if isinstance(claimant, Gang) else claimant.cohort)
