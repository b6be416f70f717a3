"""Tells parked pods why they wait, and decides which of them ask for new nodes."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from operator import attrgetter

from scheduler.engine.blockers import Blockers
from scheduler.engine.gangs.waiting import Waiting
from scheduler.engine.reports import Reports
from scheduler.engine.reservations.book import Book
from scheduler.model.account import Account
from scheduler.model.refusal import APPS, Refusal, Shortage
from scheduler.model.shape import Request
from scheduler.nodes.fit import Fit
from scheduler.queues.app import App, Ask, Cohort, Member
from scheduler.queues.gang import Gang
from scheduler.queues.headroom import find_shortage, find_shortages, find_withheld
from scheduler.queues.lots import Cause
from scheduler.queues.queue import Queue

# Work is counted in units of one cohort, about five microseconds.
_EXPLANATION_WORK = 10
_ASKS_PER_UNIT = 50
_WORK_PER_SLICE = 400
# Resting this long keeps surveys to about a twentieth of the thread's time under any churn.
_REST_PER_UNIT = 100e-6
# Changes come in bursts, and a reason from the middle of one would be rewritten at once.
_SETTLE_SECONDS = 0.1


class Survey:
    def __init__(
        self, blockers: Blockers, fit: Fit, reports: Reports, gangs: Waiting, book: Book
    ) -> None:
        self._book = book
        self._gangs = gangs
        self._blockers = blockers
        self._fit = fit
        self._reports = reports
        self._running: Iterator[None] | None = None
        self._wanted_at = math.inf
        self._rested_at = 0.0
        self._work = 0

    @property
    def next_due(self) -> float:
        return -math.inf if self._running else max(self._wanted_at, self._rested_at)

    def request(self, now: float) -> None:
        if self._blockers.by_causes:
            self._wanted_at = min(self._wanted_at, now + _SETTLE_SECONDS)

    def run_slice(self, now: float) -> None:
        if self.next_due > now:
            return
        if self._running is None:
            self._running, self._wanted_at, self._work = self._walk(), math.inf, 0
        enough = self._work + _WORK_PER_SLICE
        for _ in self._running:
            if self._work >= enough:
                return
        self._running = None
        self._rested_at = now + self._work * _REST_PER_UNIT

    def _walk(self) -> Iterator[None]:
        """State may change between slices. Any change requests another survey, which mends that."""
        budget = _Budget()
        refusals: dict[Cause, Refusal] = {}
        timed_queues: set[Queue] = set()
        for cohort in sorted(self._blockers.parked(), key=attrgetter("key")):
            self._work += 1 + len(cohort.asks) // _ASKS_PER_UNIT
            yield
            if cohort.blocker is None:
                continue
            ask = cohort.asks.first()
            if ask.gang and ask is ask.gang.whole:
                self._tell_gang(ask.gang, budget, timed_queues)
                continue
            if ask.gang and ask.gang.hold_key(ask) in ask.gang.holds:
                # Its quota is held for it, so only a node can be lacking.
                shape, _ = self._fit.with_stances(ask.pod, cohort.shape)
                self._reports.show_to_parked(cohort.asks, self._fit.explain(shape))
                continue
            shortage = find_shortage(cohort.member, cohort.shape.request)
            cause = shortage or cohort.shape
            if cohort.blocker.is_open and not shortage:
                continue
            if not shortage and ask in self._book.by_claimant:
                self._tell_claimant(ask, cohort, budget)
                continue
            kept = None if shortage else find_withheld({cohort.member: cohort.shape.request})
            if kept and self._fit.table.find(cohort.shape):
                self._reports.show_to_parked(cohort.asks, kept.reserved())
                continue
            if cause not in refusals:
                refusals[cause] = (
                    shortage.refusal() if shortage else self._fit.explain(cohort.shape)
                )
                self._work += _EXPLANATION_WORK * (3 if cohort.shape.needs else 1)
            if shortage or refusals[cause].lies_with_pod:
                self._reports.show_to_parked(cohort.asks, refusals[cause])
            else:
                self._ask_for_nodes(cohort.asks, refusals[cause], budget)

    def _tell_claimant(self, ask: Ask, cohort: Cohort, budget: "_Budget") -> None:
        """Its own room is no obstacle to it."""
        self._work += _EXPLANATION_WORK
        with self._book.lifted_for(ask):
            kept = find_withheld({cohort.member: cohort.shape.request})
            if kept and self._fit.table.find(cohort.shape):
                self._reports.show_to_parked(cohort.asks, kept.reserved())
            else:
                self._ask_for_nodes(cohort.asks, self._fit.explain(cohort.shape), budget)

    def _ask_for_nodes(self, equals: Collection[Ask], lack: Refusal, budget: "_Budget") -> None:
        """For as many as their quota covers."""
        first = next(iter(equals))
        assert first.member
        covered, exhausted = budget.promise(first.member, first.pod.shape.request, len(equals))
        if exhausted is None:
            self._reports.show_to_parked(equals, lack)
            return
        asks = sorted(equals, key=lambda ask: (ask.pod.created, ask.serial))
        self._reports.show_to_parked(asks[:covered], lack)
        self._reports.show_to_parked(asks[covered:], exhausted.spoken_for())

    def _tell_gang(self, gang: Gang, budget: "_Budget", timed_queues: set[Queue]) -> None:
        self._work += _EXPLANATION_WORK + len(gang.wants) // 10
        shortage = max(find_shortages(gang.demand), key=attrgetter("is_for_ever"), default=None)
        queue = gang.wants[0].member.app.queue
        if queue not in timed_queues and not (shortage and shortage.is_for_ever):
            # Its timeout also limits how long it keeps reserved room idle.
            with self._book.lifted_for(gang):
                self._gangs.start_deadline(gang)
            if gang.has_deadline:
                timed_queues.add(queue)
        refusal = shortage.refusal("gang") if shortage else None
        if not (refusal or gang.lack) and (kept := find_withheld(gang.demand)):
            refusal = kept.reserved("gang")
        if gang.lack and gang.lack.lies_with_pod:
            refusal = refusal or gang.lack
        for member, request in () if refusal or gang.lack is None else gang.demand.items():
            if exhausted := budget.promise(member, request, 1)[1]:
                refusal = exhausted.spoken_for("gang")
        self._gangs.ask_for_nodes(gang, wanted=refusal is None and gang.lack is not None)
        if refusal:
            self._reports.show_to_parked(gang.waiting, refusal)
        elif gang.lack:
            needed = dict.fromkeys(want.ask for want in gang.wants if want.ask)
            self._reports.show_to_parked(needed, gang.lack)
            surplus: dict[tuple[Member | None, Request], list[Ask]] = {}
            for ask in gang.waiting:
                if ask not in needed:
                    surplus.setdefault((ask.member, ask.pod.shape.request), []).append(ask)
            for equals in surplus.values():
                self._ask_for_nodes(equals, gang.lack, budget)


class _Budget:
    """The quota that pods earlier in the survey would take if they got their nodes."""

    def __init__(self) -> None:
        self._amounts: Counter[tuple[Account, str]] = Counter()
        self._apps: defaultdict[Account, set[App]] = defaultdict(set)

    def promise(self, member: Member, request: Request, number: int) -> tuple[int, Shortage | None]:
        """How many of these equal asks are covered, and the limit that stops the rest."""
        app, accounts = member.app, member.accounts
        needs_slot = [each for each in accounts if each.max_apps and app not in each.apps]
        for account in needs_slot:
            ahead = self._apps[account]
            if app not in ahead and len(account.apps) + len(ahead) >= account.max_apps:
                return 0, Shortage(account, APPS, 1)
        limited = [(each, *asked) for each in accounts for asked in request if asked[0] in each.max]
        covered, exhausted = number, None
        for account, name, amount in limited:
            left = account.max[name] - account.used.get(name, 0) - self._amounts[account, name]
            if left // amount < covered:
                covered, exhausted = max(0, left // amount), Shortage(account, name, amount)
        if covered:
            for account, name, amount in limited:
                self._amounts[account, name] += amount * covered
            for account in needs_slot:
                self._apps[account].add(app)
        return covered, exhausted
