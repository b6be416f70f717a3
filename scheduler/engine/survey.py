"""Tells parked pods why they wait, and decides which of them ask for new nodes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import attrgetter

from scheduler.engine.blockers import Blockers
from scheduler.engine.reports import Reports
from scheduler.model.account import Account
from scheduler.model.refusal import APPS, Refusal, Shortage
from scheduler.nodes.fit import Fit
from scheduler.queues.app import App, Cohort
from scheduler.queues.headroom import find_shortage
from scheduler.queues.lots import Cause

# Work is counted in units of one cohort, about five microseconds.
_EXPLANATION_WORK = 10
_ASKS_PER_UNIT = 50
_WORK_PER_SLICE = 400
# Resting this long keeps surveys to about a twentieth of the thread's time under any churn.
_REST_PER_UNIT = 100e-6
# Changes come in bursts, and a reason from the middle of one would be rewritten at once.
_SETTLE_SECONDS = 0.1


class Survey:
    def __init__(self, blockers: Blockers, fit: Fit, reports: Reports) -> None:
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
        for cohort in sorted(self._blockers.parked(), key=attrgetter("key")):
            self._work += 1 + len(cohort.asks) // _ASKS_PER_UNIT
            yield
            if cohort.blocker is None:
                continue
            shortage = find_shortage(cohort.member, cohort.shape.request)
            cause = shortage or cohort.shape
            if cohort.blocker.is_open and not shortage:
                continue
            if cause not in refusals:
                refusals[cause] = (
                    shortage.refusal() if shortage else self._fit.explain(cohort.shape)
                )
                self._work += _EXPLANATION_WORK * (3 if cohort.shape.needs else 1)
            covered, exhausted = (0, None) if shortage else budget.promise(cohort)
            if exhausted is None:
                self._reports.show_to_parked(cohort.asks, refusals[cause])
                continue
            asks = sorted(cohort.asks, key=cohort.asks.__getitem__)
            self._reports.show_to_parked(asks[:covered], refusals[cause])
            self._reports.show_to_parked(asks[covered:], exhausted.spoken_for())


class _Budget:
    """The quota that pods earlier in the survey would take if they got their nodes."""

    def __init__(self) -> None:
        self._amounts: Counter[tuple[Account, str]] = Counter()
        self._apps: defaultdict[Account, set[App]] = defaultdict(set)

    def promise(self, cohort: Cohort) -> tuple[int, Shortage | None]:
        """How many of the asks are covered, and the limit that stops the rest."""
        app, request = cohort.member.app, cohort.shape.request
        accounts = cohort.member.accounts
        needs_slot = [each for each in accounts if each.max_apps and app not in each.apps]
        for account in needs_slot:
            ahead = self._apps[account]
            if app not in ahead and len(account.apps) + len(ahead) >= account.max_apps:
                return 0, Shortage(account, APPS, 1)
        limited = [(each, *asked) for each in accounts for asked in request if asked[0] in each.max]
        covered, exhausted = len(cohort.asks), None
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
