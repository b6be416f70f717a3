"""What reservations promise is read from the engine. Whether that is kept is for the oracle."""

import math
from typing import NamedTuple

from scheduler.model.refusal import Why
from scheduler.queues.gang import Gang
from tests.simulation.objects import TIMEOUT, Pod
from tests.simulation.policy import APPS

# A reservation follows any change within this time.
_STALE_SECONDS = 11


class Promise(NamedTuple):
    serial: int
    # The claimant's pods, and one of them.
    names: tuple[str, ...]
    pod: Pod
    is_whole_gang: bool
    start: float
    # By (holder, name, queue).
    room: dict

    @property
    def is_on_nodes(self):
        return any(holder == "node" for holder, _, _ in self.room)


def promises_of(replica):
    promises, view = {}, replica.view[Pod]
    for claimant, each in replica.engine.book.by_claimant.items():
        # One whose claimant has just gone ends with the next round.
        if names := tuple(name for name in each.uids if name in view):
            room = {_key(account): _in_cores(amounts) for account, amounts in each.room.items()}
            is_gang = isinstance(claimant, Gang)
            promise = Promise(each.serial, names, view[names[0]], is_gang, each.start, room)
            promises.update({str(each): promise} if each.cohort else {})
    return promises


def _key(account):
    if account.holder == "queue":
        return "queue", "", account.name
    return str(account.holder), account.name, account.queue


def _in_cores(amounts):
    return {name: n / 1000 if name == "cpu" else n for name, n in amounts.items()}


class Promises:
    def __init__(self, trace, irregular):
        self._trace = trace
        self._irregular = irregular
        self._victims = set()
        # By claimant, since when its start has been unknown.
        self._unknown_since = {}
        # By claimant, the pods that had been pledged their room before it reserved any.
        self._elder_pledges = {}
        self._calm_since = math.inf
        # By claimant, the earliest promise since the last disturbance.
        self._due = {}

    def calm_begins(self):
        self._calm_since = self._trace.now
        self._due.clear()

    def note_evictions(self, victims):
        self._victims.update(victim.pod.uid for victim in victims)
        self._due.clear()

    def follow(self, replica, oracle):
        """Counts what a step has done to the reservations."""
        trace, before, after = self._trace, replica.earlier_promises, replica.promises
        # Victims count as gone for a guarantee even before their eviction is sent.
        self._victims.update(ask.pod.uid for ask in replica.engine.evictions.orders)
        new = [promise for who, promise in after.items() if who not in before]
        for who, promise in after.items():
            if who not in before:
                where = "on nodes" if promise.is_on_nodes else "under a max"
                trace.count(f"reservation {where}", who, who=replica.name)
                reasons = replica.reasons.items()
                self._elder_pledges[who] = {
                    n for n, why in reasons if why is Why.WAITING_FOR_VICTIMS
                }
            old = before.get(who)
            # One that is taken over may be made anew elsewhere, with a new timeout.
            is_new = old is None or (old.serial != promise.serial and old.room != promise.room)
            if is_new or old.start < math.inf:
                self._unknown_since[who] = trace.now
            if promise != before.get(who):
                start = promise.start - trace.now
                trace.note(replica.name, f"promises {who} in {start:.1f} s", promise.room)
        for who, promise in before.items():
            if who in after:
                continue
            trace.note(replica.name, "ends the reservation of", who)
            if any(self._outranks(oracle, each.pod, promise) for each in new):
                trace.count("reservation taken over", who)
            elif self._time_unknown(who, promise) >= replica.policy.timeout:
                trace.count("reservation lapses", who)

    def judge_bind(self, replica, oracle, pod, is_owed):
        own = next((p for p in replica.earlier_promises.values() if pod.name in p.names), None)
        if own:
            self._trace.count("claimant starts", pod.name)
        # It may also have taken room for members to come, which no bind shows.
        self._due = {w: p for w, p in self._due.items() if not self._outranks(oracle, pod, p)}
        has_backfilled = False
        for who, promise in replica.promises.items():
            if not oracle.is_delayed_by(promise, pod._replace(deadline=0)):
                continue
            if not oracle.is_delayed_by(promise, pod):
                has_backfilled = True
                continue
            is_elder = own and own.serial < promise.serial
            has_right = is_owed or is_elder or self._outranks(oracle, pod, promise)
            # A pledge may be older than the reservation, or enforce a guarantee.
            is_pledged = replica.reasons_at_bind.get(pod.name) is Why.WAITING_FOR_VICTIMS
            is_older = pod.name in self._elder_pledges.get(who, ())
            is_swap = is_pledged and (promise.start == math.inf or is_older)
            assert has_right or is_swap, f"{pod.name} delays the start of {who}"
            self._trace.count("reserved room is used by right", pod.name)
            self._due.clear()
        if has_backfilled:
            self._trace.count("backfill", pod.name)
            if pod.deadline < oracle.deadline_of(replica.view[Pod][pod.name]):
                self._trace.count("backfill under a Job's deadline", pod.name)

    def check_kept(self, leader, oracle):
        """For a moment of calm at which the engine has nothing to do."""
        now, view = self._trace.now, leader.view[Pod]
        if now < self._calm_since + _STALE_SECONDS:
            return
        waiting = [pod for pod in view.values() if not pod.node]
        for who, promise in list(self._due.items()):
            if not set(promise.names) <= {pod.name for pod in waiting}:
                self._trace.count("promise kept", who)
                del self._due[who]
            elif self._is_excused(leader, oracle, promise, waiting):
                del self._due[who]
            else:
                assert now < promise.start, f"{who} still waits at its promised start"
        for who, promise in leader.promises.items():
            overdue = self._time_unknown(who, promise) - leader.policy.timeout
            assert overdue < _STALE_SECONDS, f"the reservation of {who} never lapses"
            is_sooner = promise.start < (self._due[who].start if who in self._due else math.inf)
            if is_sooner and promise.is_on_nodes:
                self._due[who] = promise

    def _is_excused(self, leader, oracle, promise, waiting):
        """Only room is promised, and only until a stronger claim comes."""
        job = promise.pod.job
        limited = {key for key, limit in oracle.accounts(promise.pod) if limit}
        return (
            job in self._irregular
            or (job.kind == "Soft" and self._trace.now >= job.born + TIMEOUT)
            or (job.is_gang and not (promise.is_whole_gang or oracle.running(job)))
            or (promise.is_whole_gang and "apart" in job.traits)
            or not limited <= promise.room.keys()
            or any(APPS in limit for _, limit in oracle.accounts(promise.pod))
            or any(self._outranks(oracle, pod, promise) for pod in waiting)
        )

    def _time_unknown(self, who, promise):
        return self._trace.now - self._unknown_since[who] if promise.start == math.inf else 0

    def _outranks(self, oracle, pod, promise):
        own, other = pod.job, promise.pod.job
        if own.kind == "daemon" or own.priority != other.priority:
            return own.kind == "daemon" or own.priority > other.priority
        return pod.queue != promise.pod.queue and oracle.is_within_guarantee(pod, self._victims)
