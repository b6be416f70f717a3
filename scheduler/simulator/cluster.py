"""A virtual cluster: it plays the API server and the kubelets for one engine."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from heapq import heappop, heappush
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from scheduler.engine.engine import Configured, Engine
from scheduler.model import effects as fx
from scheduler.model import events as ev
from scheduler.model.eviction import DisruptionBudget
from scheduler.model.gang import GangKey
from scheduler.model.labels import matches
from scheduler.model.lifetime import USUAL, JobKey, Lifetime
from scheduler.model.objects import Pod
from scheduler.model.refusal import Refusal
from scheduler.model.shape import Shape
from scheduler.simulator.volumes import bind_claim

# Longer than any of the engine's own timeouts. Those that users set are added to it.
_PATIENCE_SECONDS = 2 * 3600.0
# By then the rests between a reservation's lapses have grown to their longest.
_LAPSES = 16
_bound_shape = lru_cache(maxsize=4096)(Shape)


class Life(Struct, frozen=True, gc=False):
    """What ends a pod once it has a node."""

    run_time: float = math.inf
    # activeDeadlineSeconds.
    deadline: float = math.inf
    # A pod that is told to stop takes all of this.
    grace: float = 30.0
    # For a pod that arrives running.
    started: float | None = None
    # When its Job's deadline is up, and the Job's controller deletes it.
    job_end: float = math.inf

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(lifetime: Lifetime | None, job_end: float = math.inf) -> "Life":
        given = lifetime or USUAL
        deadline, started = given.deadline or math.inf, given.started or None
        return Life(deadline=deadline, grace=given.grace, started=started, job_end=job_end)


class Run(Struct, gc=False):
    """What has become of one pod."""

    pod: Pod
    life: Life
    arrived: float
    # None unless it was placed here.
    placed: float | None = None
    ended: float | None = None
    evicted: float | None = None
    eviction: fx.Victim | None = None
    # Why the engine marked it Failed, or its Job did while it waited.
    failure: str = ""
    gang: GangKey | None = None
    # Known for a pod that was placed or evicted here.
    queue: str = ""


_ENDLESS = Life()


def _ignore(_: Run) -> None:
    pass


class VirtualCluster:
    """Whatever is added without a time is what the scheduler finds when it starts."""

    def __init__(self, config: Configured, start: float = 0.0) -> None:
        self.engine = Engine()
        self.start = self.now = start
        # By UID, in the order of arrival.
        self.runs: dict[str, Run] = {}
        self.succeeded: Counter[GangKey] = Counter()
        self.on_evicted: Callable[[Run], None] = _ignore
        # Once the engine has heard of the end, so that no effect can name the pod any more.
        self.on_gone: Callable[[Run], None] = _ignore
        self._ended: list[Run] = []
        self._events: list[ev.Event] = [config]
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []
        self._serials = count()
        self._budgets: dict[str, dict[str, DisruptionBudget]] = {}
        self._job_ends: dict[JobKey, float] = {}
        self._changed_at = start
        self._longest_timeout = 0.0
        self.at(start, partial(self.tell, [ev.ViewChanged(True), ev.LeadershipChanged(True)]))

    def at(self, time: float, action: Callable[[], None]) -> None:
        """Actions of the same time run in the order of these calls, before the engine's step."""
        if time < math.inf:
            heappush(self._agenda, (time, next(self._serials), action))

    def tell(self, events: Iterable[ev.Event]) -> None:
        """For a new config, and for all objects but pods."""
        for event in events:
            self._events.append(event)
            if isinstance(event, ev.BudgetChanged):
                budgets = self._budgets.setdefault(event.namespace, {})
                budgets.pop(event.name, None)
                if event.budget:
                    budgets[event.name] = event.budget
            elif isinstance(event, ev.GroupChanged) and event.group:
                self._allow_for(event.group.declaration.timeout)

    def add(self, pod: Pod, life: Life = _ENDLESS, at: float | None = None) -> None:
        if at is not None:
            self.at(at, partial(self.add, pod, life))
            return
        run = self.runs[pod.uid] = Run(pod, life, self.now)
        self._events.append(ev.PodSeen(pod))
        if pod.claim and pod.claim.gang and pod.claim.gang.declaration:
            self._allow_for(pod.claim.gang.declaration.timeout)
        if life.job_end < math.inf:
            self.at(life.job_end, partial(self._end_with_job, run))
            if pod.lifetime and pod.lifetime.job:
                self._job_ends[pod.lifetime.job] = life.job_end
        if pod.terminating:
            self.at(pod.grace_ends, partial(self._end, run))
        elif pod.node:
            self._plan_end(run, self.now if life.started is None else life.started)

    def delete(self, run: Run) -> None:
        if not run.pod.node:
            self.at(self.now, partial(self._end, run))
        elif not run.pod.terminating:
            gone = self.now + run.life.grace
            self._update(run, terminating=True, grace_ends=math.ceil(gone))
            self.at(gone, partial(self._end, run))

    def run(self, until: float = math.inf) -> None:
        """Returns at that time, or once nothing more can change. It may be called again."""
        while (due := max(self.now, self._next_due())) <= until and due < math.inf:
            self.now = due
            while self._agenda and self._agenda[0][0] <= due:
                heappop(self._agenda)[2]()
            events, ended, self._events, self._ended = self._events, self._ended, [], []
            if events:
                self._changed_at = due
            for effect in self.engine.step(events, due):
                self._carry_out(effect)
            for run in ended:
                self.on_gone(run)

    def refusal(self, pod: Pod) -> Refusal | None:
        ask = self.engine.pods.asks.get(pod.uid)
        return ask.shown if ask else None

    def _next_due(self) -> float:
        if self._events:
            return self.now
        planned, wanted = self._agenda[0][0] if self._agenda else math.inf, self.engine.next_due
        # Some timers repeat for as long as anything waits.
        quiet = wanted - self._changed_at - _PATIENCE_SECONDS
        if planned <= wanted or (quiet > 0 and quiet > self._longest_delay()):
            return planned
        return wanted

    def _allow_for(self, timeout: float) -> None:
        self._longest_timeout = max(self._longest_timeout, timeout)

    def _longest_delay(self) -> float:
        properties = (queue.properties for queue in self.engine.tree.root.walk())
        delays = (max(each.preemption_delay, each.quota_preemption_delay) for each in properties)
        settings = self.engine.pods.admission.settings
        # One with no known end lapses and returns for ever. Others get its room in between.
        lapses = _LAPSES * settings.reservation_timeout if self.engine.book.by_claimant else 0
        return max(self._longest_timeout, settings.reservation_delay, lapses, *delays)

    def _carry_out(self, effect: fx.Effect) -> None:
        match effect:
            case fx.Bind():
                self._bind(effect)
            case fx.Evict(victims):
                self._evict(victims)
            case fx.Fail(pod, message):
                self.runs[pod.uid].failure = message
                self._end(self.runs[pod.uid])
            case fx.RecordProgress(pod, progress):
                self._update(self.runs[pod.uid], progress=progress)
            case fx.CountSucceeded(gang):
                self._events.append(ev.SucceededCounted(gang, self.succeeded[gang]))
            case fx.ReadJob(job) if job in self._job_ends:
                self._events.append(ev.JobRead(job, self._job_ends[job]))

    def _bind(self, bind: fx.Bind) -> None:
        pod, run = bind.pod, self.runs[bind.pod.uid]
        if bind.volumes:
            self._events.append(ev.BindAnswered(pod.uid))
            storage, node = self.engine.fit.storage, self.engine.nodes.hosts[bind.node].node
            for plan in bind.volumes:
                self._events += bind_claim(
                    plan, storage.classes.get(plan.claim.storage_class), node
                )
            return
        run.placed, run.gang, run.queue = self.now, bind.gang, bind.record.queue
        if bind.deadline:
            run.life = replace(run.life, deadline=bind.deadline)
        deadline, lifetime = run.life.deadline, None
        if deadline < math.inf:
            lifetime = Lifetime(math.ceil(deadline), math.ceil(run.life.grace), int(self.now))
        run.pod = replace(
            pod,
            node=bind.node,
            shape=_bound_shape(pod.shape.request),
            preferences=None,
            record=bind.record,
            progress=bind.progress,
            lifetime=lifetime,
        )
        self._events.append(ev.PodSeen(run.pod))
        self._plan_end(run, self.now)

    def _plan_end(self, run: Run, started: float) -> None:
        life = run.life
        if life.run_time < life.deadline + life.grace:
            self.at(started + life.run_time, partial(self._succeed, run))
        elif life.deadline < math.inf:
            self.at(started + life.deadline + life.grace, partial(self._end, run))

    def _evict(self, victims: tuple[fx.Victim, ...]) -> None:
        for index, victim in enumerate(victims):
            run = self.runs[victim.pod.uid]
            if run.ended is not None or run.pod.terminating:
                continue
            if run.pod.node and not self._spend_budget(run.pod):
                spared = tuple(each.pod.uid for each in victims[index + 1 :])
                # A refusal changes nothing, so retries must not keep the clock running.
                stopped = ev.EvictionsStopped((run.pod.uid,), spared)
                for effect in self.engine.step([stopped], self.now):
                    self._carry_out(effect)
                return
            run.evicted, run.eviction = self.now, victim
            if (ask := self.engine.pods.asks.get(run.pod.uid)) and ask.member:
                run.queue = ask.member.record.queue
            self.delete(run)
            self.on_evicted(run)

    def _end_with_job(self, run: Run) -> None:
        if run.ended is None and not run.pod.node:
            run.failure = "Its Job's activeDeadlineSeconds passed while it waited."
        self.delete(run)

    def _spend_budget(self, pod: Pod) -> bool:
        budgets = self._budgets.get(pod.namespace, {}).values()
        covering = [each for each in budgets if matches(each.selector, pod.labels)]
        if len(covering) > 1 or any(each.allowed <= 0 for each in covering):
            return False
        for each in covering:
            spent = replace(each, allowed=each.allowed - 1, disrupted=each.disrupted | {pod.name})
            self.tell([ev.BudgetChanged(each.namespace, each.name, spent)])
        return True

    def _update(self, run: Run, **changes: object) -> None:
        if run.ended is None:
            run.pod = replace(run.pod, **changes)
            self._events.append(ev.PodSeen(run.pod))

    def _succeed(self, run: Run) -> None:
        if run.gang and run.evicted is None:
            self.succeeded[run.gang] += 1
        self._end(run)

    def _end(self, run: Run) -> None:
        if run.ended is None:
            run.ended = self.now
            self._ended.append(run)
            self._events.append(ev.PodGone(run.pod.uid))
