"""When a refused pod or gang gets to look for victims.

It looks at the moment of its refusal, so preemptors take turns in the fair order. After a change,
a round puts the parked ones that might now succeed back in line. Searches draw on a credit of
time, which keeps a hopeless one from slowing everybody else.
"""

import math
from collections.abc import Iterable, Sequence
from operator import attrgetter

from scheduler.engine.blockers import Blockers
from scheduler.engine.ledger import Ledger, Standing
from scheduler.engine.preemption.evictions import Evictions
from scheduler.engine.preemption.laws import (
    DaemonMandate,
    Mandate,
    QueueMandate,
    guarantor,
    is_within_guarantee,
)
from scheduler.engine.preemption.over_quota import OverQuota
from scheduler.engine.preemption.pledges import Pledges
from scheduler.engine.preemption.protections import Protections
from scheduler.engine.preemption.search import Plan, Search
from scheduler.engine.reservations.book import Book
from scheduler.engine.reservations.passes import Passes
from scheduler.engine.timers import Timers
from scheduler.model.account import Holder
from scheduler.model.eviction import Motive
from scheduler.model.refusal import APPS
from scheduler.queues.app import Ask, Cohort
from scheduler.queues.gang import Want, demand_of
from scheduler.queues.headroom import find_shortages, totals_by_account
from scheduler.queues.order import FairOrder
from scheduler.queues.queue import Queue

# A pod that outstays its grace period by this much is no longer counted on to leave.
STUCK_SECONDS = 30.0
_SETTLE_SECONDS = 0.1
_MAX_CREDIT_SECONDS = 0.08
# The share of the thread's time that searches may take while they last.
_CREDIT_PER_SECOND = 0.5
# Between rounds, fruitless work is followed by this many times as much rest.
_REST_PER_WORK = 10
_SECONDS_PER_COHORT_SEEN, _SECONDS_PER_RETRY = 1e-6, 50e-6
_COHORTS_PER_SEAT = 8
# In microseconds, to close or open it for a search and to undo that.
_PER_RESERVED_NODE = 10
_RETRIES_PER_STEP = 128


class Preemptor:
    def __init__(
        self,
        ledger: Ledger,
        order: FairOrder,
        blockers: Blockers,
        timers: Timers,
        protections: Protections,
        search: Search,
        evictions: Evictions,
        pledges: Pledges,
        over_quota: OverQuota,
        book: Book,
        passes: Passes,
        root: Queue,
    ) -> None:
        self._ledger = ledger
        self._order = order
        self._blockers = blockers
        self._timers = timers
        self._protections = protections
        self._search = search
        self._evictions = evictions
        self._pledges = pledges
        self._over_quota = over_quota
        self._book = book
        self._passes = passes
        self._root = root
        self.is_enabled = True
        # Whether anything that waits may preempt, now or after its delay.
        self._has_hopefuls = False
        self._to_retry: dict[Cohort, None] = {}
        self._wanted_at = math.inf
        self._rested_at = 0.0
        # The credit is what has accrued since this moment.
        self._broke_at = -math.inf

    @property
    def next_due(self) -> float:
        return self._broke_at + 1e-3 if self._to_retry else max(self._wanted_at, self._rested_at)

    def request(self, is_thorough: bool = False) -> None:
        """Something has changed. Only a new config or quota makes new hopefuls of the parked."""
        self._has_hopefuls |= is_thorough and bool(self._blockers.by_causes)
        if self._has_hopefuls or self._over_quota.queues or self._pledges.of:
            self._want_round(self._timers.now + _SETTLE_SECONDS)

    def run_due(self) -> None:
        if self.next_due > self._timers.now:
            return
        if not self._to_retry:
            self._begin_round()
        for _ in range(min(_RETRIES_PER_STEP, len(self._to_retry))):
            cohort = next(iter(self._to_retry))
            del self._to_retry[cohort]
            self._order.unpark(cohort)

    def plan(self, cohort: Cohort, wants: Sequence[Want]) -> Plan | None:
        """For the first ask of a cohort that has just been refused. Orders the evictions."""
        ask, now = cohort.asks.first(), self._timers.now
        self._has_hopefuls = True
        if (ripe_at := self._ripe_at(cohort)) > now:
            self._want_round(ripe_at)
            return None
        self._give_up_on_stuck()
        mandate = self._mandate(cohort, wants)
        if mandate is None:
            return None
        if not self._evictions.may_order:
            mandate = Mandate()
        elif self._broke_at >= now:
            self._to_retry[cohort] = None
            mandate = Mandate()
        if mandate.identity is None and not self._ledger.leaving:
            return None
        plan = self._find(cohort, wants, mandate)
        self._spend(self._search.work * 1e-6, was_fruitful=plan is not None)
        if plan:
            self._evictions.order(plan.units, lambda victim: _explain(ask, victim, mandate))
            self._want_round(now + _SETTLE_SECONDS)
        elif self._search.is_unfinished:
            self._to_retry[cohort] = None
        return plan

    def is_hopeful(self, cohort: Cohort) -> bool:
        """A quick test that most refusals fail."""
        leaf, ask = cohort.member.app.queue, cohort.asks.first()
        if ask.claim.conduct.is_daemon and self._protections.is_daemon(ask):
            return True
        has_right = leaf.properties.preempts_within or guarantor(leaf)
        return bool(self.is_enabled and has_right and ask.claim.conduct.may_preempt)

    def claimants(self, cohorts: Iterable[Cohort]) -> list[Cohort]:
        """Those for whom an earlier leader may have evicted, the strongest claims first."""

        def rank(cohort: Cohort) -> tuple[object, ...]:
            leaf, request = cohort.member.app.queue, cohort.shape.request
            is_daemon = self._protections.is_daemon(cohort.asks.first())
            return not is_daemon, not is_within_guarantee(self._ledger, leaf, request), cohort.key

        now = self._timers.now
        return sorted(
            (c for c in cohorts if self.is_hopeful(c) and self._ripe_at(c) <= now), key=rank
        )

    def _find(self, cohort: Cohort, wants: Sequence[Want], mandate: Mandate) -> Plan | None:
        """To evict gives no right to room that is reserved."""
        book = self._book
        if not book.by_account:
            return self._search.find(wants, mandate)
        barring = self._passes.barring_preemptor(cohort)
        with book.lifted(e for e in book.on_nodes if e not in barring), book.closed(barring):
            plan = self._search.find(wants, mandate)
        self._search.work += _PER_RESERVED_NODE * sum(len(each.hosts) for each in book.on_nodes)
        victims = [uid for unit in plan.units for uid in unit.uids] if plan else []
        for account, asked in totals_by_account(demand_of(wants)).items() if plan else ():
            is_barred = book.by_account.get(account) in barring
            if is_barred and book.is_delayed_by(account, asked, victims):
                return None
        return plan

    def _ripe_at(self, cohort: Cohort) -> float:
        ask = cohort.asks.first()
        delay = cohort.member.app.queue.properties.preemption_delay
        return -math.inf if self._protections.is_daemon(ask) else ask.since + delay

    def _mandate(self, cohort: Cohort, wants: Sequence[Want]) -> Mandate | None:
        ask, app, demand = cohort.asks.first(), cohort.member.app, demand_of(wants)
        shortages = list(find_shortages(demand, self._ledger.totals[Standing.LEAVING]))
        if any(each.resource == APPS or each.is_for_ever for each in shortages):
            return None
        if self._protections.is_daemon(ask):
            return None if shortages else DaemonMandate(ask.priority)
        if any(member.app.queue is not app.queue for member in demand):
            return None
        if not all(want.ask.claim.conduct.may_preempt for want in wants if want.ask):
            return None
        request = cohort.shape.request
        if not app.queue.properties.preempts_within and (
            any(each.account.holder is not Holder.QUEUE for each in shortages)
            or not is_within_guarantee(self._ledger, app.queue, request)
        ):
            return None
        mandate = QueueMandate(self._ledger, app, ask.priority, request)
        return mandate if any(mandate.leaves(self._root)) else Mandate()

    def _spend(self, seconds: float, was_fruitful: bool) -> None:
        now = self._timers.now
        fullest = now - _MAX_CREDIT_SECONDS / _CREDIT_PER_SECOND
        self._broke_at = max(self._broke_at, fullest) + seconds / _CREDIT_PER_SECOND
        if not was_fruitful:
            self._rest(seconds)

    def _rest(self, seconds_worked: float) -> None:
        self._rested_at = max(self._rested_at, self._timers.now) + seconds_worked * _REST_PER_WORK

    def _want_round(self, at: float) -> None:
        self._wanted_at = min(self._wanted_at, at)

    def _begin_round(self) -> None:
        now = self._timers.now
        self._wanted_at, self._has_hopefuls = math.inf, False
        self._search.forget()
        self._want_round(self._over_quota.enforce(now))
        self._give_up_on_stuck()
        if self._pledges.of:
            self._want_round(self._ledger.first_grace_end + STUCK_SECONDS)
        ripe, seen = [], self._over_quota.pods_seen + _COHORTS_PER_SEAT * self._pledges.review()
        if self._pledges.waiting.woken:
            self._want_round(now + _SETTLE_SECONDS)
        for cohort in self._blockers.parked():
            seen += 1
            if self.is_hopeful(cohort):
                self._has_hopefuls = True
                if (ripe_at := self._ripe_at(cohort)) <= now:
                    ripe.append(cohort)
                else:
                    self._want_round(ripe_at)
        self._to_retry = dict.fromkeys(sorted(ripe, key=attrgetter("key")))
        self._rest(seen * _SECONDS_PER_COHORT_SEEN + len(ripe) * _SECONDS_PER_RETRY)

    def _give_up_on_stuck(self) -> None:
        for uid in self._ledger.mark_stuck(self._timers.now - STUCK_SECONDS):
            self._pledges.pod_stays(uid)


def _explain(preemptor: Ask, victim: Ask, mandate: Mandate) -> tuple[Motive, str]:
    cohort, pod = preemptor.cohort, preemptor.pod
    assert cohort and victim.member
    gang, leaf = preemptor.gang, cohort.member.app.queue
    name = f"gang {pod.namespace}/{gang.key.name}" if gang else f"pod {pod.namespace}/{pod.name}"
    motive = mandate.motive(victim.member.app.queue)
    if motive is Motive.GUARANTEE:
        entitled = guarantor(leaf) or leaf
        reason = f"queue {entitled.path} is below its guarantee"
    elif motive is Motive.PRIORITY:
        reason = f"it has a higher priority in queue {leaf.path}"
    else:
        reason = "it is a DaemonSet's pod for this node"
    return motive, f"Preempted for {name}, because {reason}."
