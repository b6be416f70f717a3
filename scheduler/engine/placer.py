"""Gives the next in line its turn, and sends the binds that follow."""

from collections.abc import Iterable
from contextlib import nullcontext

from scheduler.engine.blockers import Blockers
from scheduler.engine.gangs.planner import Planner
from scheduler.engine.gangs.roster import Gangs
from scheduler.engine.pods import Pods
from scheduler.engine.preemption.evictions import Evictions
from scheduler.engine.preemption.pledges import Pledge, Pledges
from scheduler.engine.preemption.preemptor import Preemptor
from scheduler.engine.preemption.search import Plan
from scheduler.engine.reports import Reports
from scheduler.engine.reservations.book import Book
from scheduler.engine.reservations.ends import Ends
from scheduler.engine.reservations.passes import Passes
from scheduler.engine.seating import Seats
from scheduler.engine.timers import Timers
from scheduler.engine.volume_waits import VolumeWaits
from scheduler.model.effects import Bind, Effect
from scheduler.model.refusal import Refusal, Shortage, Why
from scheduler.model.storage import VolumePlan
from scheduler.nodes.fit import Choice, Fit
from scheduler.queues.app import Ask, Cohort
from scheduler.queues.gang import Gang, Want, wants_of
from scheduler.queues.headroom import find_shortage, find_withheld
from scheduler.queues.lots import Cause
from scheduler.queues.order import FairOrder

# An urgent pod waits behind at most this many binds, or one gang's.
MAX_BINDS_IN_FLIGHT = 256
# Binds of unknown outcome leave that window, so that a few cannot stop the rest.
MAX_BINDS_DELAYED = 1024
_PLACEMENTS_PER_SEARCH = 16
# Pods beyond this number wait for their turn, so that a new leader soon binds.
_MAX_RENEWALS = 1000


class Placer:
    def __init__(
        self,
        fit: Fit,
        order: FairOrder,
        blockers: Blockers,
        timers: Timers,
        pods: Pods,
        volume_waits: VolumeWaits,
        gangs: Gangs,
        planner: Planner,
        preemptor: Preemptor,
        pledges: Pledges,
        evictions: Evictions,
        book: Book,
        passes: Passes,
        ends: Ends,
        reports: Reports,
        effects: list[Effect],
    ) -> None:
        self._fit = fit
        self._order = order
        self._blockers = blockers
        self._timers = timers
        self._pods = pods
        self._volume_waits = volume_waits
        self._gangs = gangs
        self._planner = planner
        self._preemptor = preemptor
        self._pledges = pledges
        self._evictions = evictions
        self._book = book
        self._passes = passes
        self._ends = ends
        self._reports = reports
        self._effects = effects
        self.binds = 0
        self.in_flight: set[str] = set()
        self.delayed: set[str] = set()

    @property
    def may_bind(self) -> bool:
        return len(self.in_flight) < MAX_BINDS_IN_FLIGHT and len(self.delayed) < MAX_BINDS_DELAYED

    def attempt(self, cohort: Cohort) -> int:
        """Place the cohort's first ask, or park them all. Returns the effort, in placements."""
        ask = cohort.asks.first()
        if gang := ask.gang:
            if ask is gang.whole:
                return self._attempt_gang(cohort, gang)
            if gang.holds and self._fill_hold(ask, cohort, gang):
                return 2
        shortage = find_shortage(cohort.member, cohort.shape.request)
        if self._book.by_account and not shortage:
            shortage = self._find_withheld(cohort)
        if shortage:
            return self._refuse(cohort, shortage.simplified())
        shape, stances = self._fit.with_stances(ask.pod, cohort.shape)
        known = self._blockers.known_misfit(shape)
        if choice := None if known else self._fit.choose(ask.pod, shape, stances):
            if self._book.by_claimant:
                self._book.cancel_for(ask)
            self._pods.place(ask, choice.host.name)
            self._bind(ask, choice)
        elif shape is cohort.shape:
            return self._refuse(cohort, known or self._blockers.note_misfit(shape))
        else:
            # What bars this ask may not bar the others, so it is refused apart from them.
            self._order.regroup(ask, cohort, shape)
        return 1

    def end_bind(self, uid: str) -> None:
        self.in_flight.discard(uid)
        self.delayed.discard(uid)

    def await_volumes(self, ask: Ask) -> None:
        wait = self._volume_waits.waits[ask]
        self._volume_waits.written(ask)
        claims = ", ".join(plan.claim.name.partition("/")[2] for plan in wait.plans)
        text = (
            f"Node {wait.host.name} holds room for this pod until its claims are bound: {claims}."
        )
        self._reports.show(ask, Refusal(Why.WAITING_FOR_VOLUMES, text))

    def settle_volume_waits(self) -> None:
        for ask, problem in self._volume_waits.take_settled():
            node = self._pods.node_of(ask)
            if problem:
                self._pods.give_up_node(ask, f"Node {node} was given up, because {problem}.")
            else:
                self._reports.clear(ask)
                self._send(ask, node)

    def settle_pledges(self) -> None:
        for pledge, seats in self._pledges.take_settled():
            for victim in pledge.victims:
                if self._evictions.is_unsent(victim):
                    self._evictions.reprieve(victim)
                    self._pledges.pod_stays(victim.pod.uid)
            if not pledge.gang and self._gangs.has_ended_without(pledge.asks[0]):
                pledge.is_void = True
            if seats is None or pledge.is_void:
                self._withdraw(pledge)
            else:
                self._launch(seats, pledge.gang)

    def renew_pledges(self, cohorts: Iterable[Cohort]) -> None:
        """For a new leader, before anybody else can take what victims have freed so far."""
        effort = 0
        for cohort in self._preemptor.claimants(cohorts):
            while cohort.asks and effort < _MAX_RENEWALS:
                wants, gang = wants_of(cohort)
                effort += len(wants)
                plan = (
                    self._preemptor.plan(cohort, wants) if self._is_refused(cohort, gang) else None
                )
                if plan is None:
                    break
                self._pledge(plan, gang)

    def _is_refused(self, cohort: Cohort, gang: Gang | None) -> bool:
        if gang:
            return not isinstance(self._planner.plan(gang), list)
        ask = cohort.asks.first()
        if ask.gang and ask.gang.holds:
            return False
        return bool(find_shortage(cohort.member, cohort.shape.request)) or not self._fit.choose(
            ask.pod, *self._fit.with_stances(ask.pod, cohort.shape)
        )

    def _find_withheld(self, cohort: Cohort) -> Shortage | None:
        demand = {cohort.member: cohort.shape.request}
        if not find_withheld(demand):
            return None
        with self._passes.seen_by(cohort):
            return find_withheld(demand)

    def _attempt_gang(self, cohort: Cohort, gang: Gang) -> int:
        with self._passes.seen_by(cohort) if self._book.by_account else nullcontext():
            size, found = len(gang.wants), self._planner.plan(gang)
        if not isinstance(found, list):
            return self._refuse(cohort, found) + size // 4
        self._seat(found, gang)
        self._launch(found, gang)
        return size

    def _fill_hold(self, ask: Ask, cohort: Cohort, gang: Gang) -> bool:
        """Returns False if no hold is kept for this member, which then competes like any pod."""
        step, outcome = gang.step, self._gangs.holds.hand_over(ask, gang)
        if isinstance(outcome, Choice):
            self._pods.place(ask, outcome.host.name)
            self._bind(ask, outcome)
        elif outcome:
            self._park(cohort, self._planner.crowd(gang, [Want(ask.pod, cohort.member, ask)]))
        if gang.step != step:
            self._gangs.records.note_holds(gang)
        return bool(outcome)

    def _refuse(self, cohort: Cohort, cause: Cause) -> int:
        if self._book.by_account and (placed := self._use_reserved_room(cohort)):
            return placed
        if not self._preemptor.is_hopeful(cohort):
            self._park(cohort, cause)
            return 1
        wants, gang = wants_of(cohort)
        if plan := self._preemptor.plan(cohort, wants):
            self._pledge(plan, gang)
            return _PLACEMENTS_PER_SEARCH * len(wants)
        self._park(cohort, cause)
        return 2

    def _use_reserved_room(self, cohort: Cohort) -> int:
        """Returns how many it has placed."""
        wants, gang = wants_of(cohort)
        if (found := self._passes.seat(cohort, wants)) is None:
            return 0
        seats, backfilled = found
        placed = self._seat(seats, gang)
        for ask in placed if backfilled else ():
            self._ends.confine(ask)
            self._book.await_too(ask.pod.uid, backfilled)
        self._launch(seats, gang)
        return len(seats)

    def _park(self, cohort: Cohort, cause: Cause) -> None:
        self._order.park(cohort, self._blockers.close_for(cohort, cause))

    def _seat(self, seats: Seats, gang: Gang | None) -> list[Ask]:
        """Charge them all. Returns the asks and the holds."""
        self._book.cancel_for(gang or seats[0][0].ask)
        placed = self._gangs.seat(gang, seats) if gang else []
        for want, choice in seats:
            if want.ask:
                self._pods.place(want.ask, choice.host.name)
                placed.append(want.ask)
        return placed

    def _pledge(self, plan: Plan, gang: Gang | None) -> None:
        uids = [ask.pod.uid for ask in self._seat(plan.seats, gang)]
        victims = [ask for unit in plan.units for ask in unit.asks]
        self._pledges.add(Pledge(plan.seats, gang, uids, set(plan.awaited), victims))
        for want, choice in plan.seats:
            if want.ask:
                text = f"Node {choice.host.name} holds room for this pod until others have left."
                self._reports.show(want.ask, Refusal(Why.WAITING_FOR_VICTIMS, text))

    def _withdraw(self, pledge: Pledge) -> None:
        if pledge.gang:
            self._gangs.abandon(pledge.gang)
        for ask in pledge.asks:
            if self._pods.unconfirmed(ask.pod.uid):
                self._reports.clear(ask)
                self._pods.take_back(ask)
            # The room was there and would not do. To plan again at once might never end.
            if not pledge.is_void:
                ask.since = self._timers.now
        self._pods.readmit_if_outdated(pledge.asks)

    def _launch(self, seats: Seats, gang: Gang | None) -> None:
        if gang:
            self._gangs.launch(gang)
        for want, choice in seats:
            if want.ask:
                self._reports.clear(want.ask)
                self._bind(want.ask, choice)

    def _bind(self, ask: Ask, choice: Choice) -> None:
        if choice.volumes:
            self._volume_waits.begin(ask, choice.host, choice.volumes)
        self._send(ask, choice.host.name, choice.volumes)

    def _send(self, ask: Ask, node: str, volumes: tuple[VolumePlan, ...] = ()) -> None:
        assert ask.member
        self.binds += 1
        self.in_flight.add(ask.pod.uid)
        is_timed = not volumes and (ask.pod.lifetime or ask.member.app.queue.max_run_time)
        deadline = self._ends.begin(ask) if is_timed else 0
        bind = Bind(ask.pod, node, ask.member.record, volumes, deadline=deadline)
        self._effects.append(self._gangs.records.stamp(bind, ask.gang) if ask.gang else bind)
