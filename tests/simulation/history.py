"""One seed's history: faults with safety checked at each step, then calm, then the end."""

import math
import random

from scheduler.model import effects as fx
from tests.simulation import liveness
from tests.simulation.api import KINDS, Api
from tests.simulation.objects import Budget, Group, Node, Pod
from tests.simulation.replica import Replica
from tests.simulation.safety import Safety
from tests.simulation.trace import Trace
from tests.simulation.weather import Weather

_MAX_ROUNDS_TO_REST = 1000
# Longer than any timer but those of reservations, which lapse and return for ever.
_QUIET_SECONDS = 320


class Failure(AssertionError):
    pass


class History:
    def __init__(self, seed):
        self.seed = seed
        self._rng = rng = random.Random(seed)
        self.trace = Trace()
        self._api = Api(self.trace)
        self._safety = Safety(self._api, self.trace)
        self._weather = Weather(rng, self._api, self.trace, self._safety.irregular)
        self._replicas, self._started = [], 0
        # Binds that were on the wire when their term ended.
        self._stragglers = []
        faults = {self.crash: 2, self.lease_is_lost: 2, self.graceful_handover: 1}
        faults |= {self.view_goes_stale: 2, self.event_is_repeated: 2}
        # Each seed leaves some things out and has much of others, which reaches more than an
        # even mixture does.
        self._odds = {
            action: weight * rng.choice([0, 1, 1, 3] if weight < 10 else [1, 2])
            for action, weight in (self._weather.odds | faults).items()
        }
        self._promptness = rng.choice([0.5, 0.8, 0.95])
        self._fault_rate = rng.choice([0, 0.1, 0.4])
        self._midway_rate = rng.choice([0, 0.2, 0.6])

    def run(self):
        try:
            self._weather.begin()
            for _ in range(self._rng.choice([1, 2])):
                self._replicas.append(self._new_replica())
            for _ in range(self._rng.choice([*[1] * 19, 3])):
                for _ in range(self._rng.randint(15, 50)):
                    self._tick()
                self._calm_down()
            self._end()
        except Exception as error:
            raise Failure(
                f"Seed {self.seed} fails: {error!r}\n"
                f"Replay it with: python -m tests.simulation --replay {self.seed}"
            ) from error
        return self.trace

    def crash(self, replica=None):
        replica = replica or self._rng.choice(self._replicas)
        self._end_term(replica)
        self._replicas[self._replicas.index(replica)] = self._new_replica()

    def lease_is_lost(self):
        if self._leader:
            self._end_term(self._leader)

    def graceful_handover(self):
        """The leader finishes what it has begun, and begins nothing else."""
        if leader := self._leader:
            term = leader.term
            term.writes = [w for w in term.writes if w.steps or not isinstance(w.effect, fx.Bind)]
            term.drain()
            self.crash(leader)
            self._rng.choice(self._replicas).lead(is_graceful=True)

    def view_goes_stale(self):
        self._rng.choice(self._replicas).doubt(self._rng.choice(KINDS))

    def event_is_repeated(self):
        replica, kind = self._rng.choice(self._replicas), self._rng.choice(KINDS)
        if names := list(replica.view[kind]):
            replica.repeat(kind, self._rng.choice(names))

    @property
    def _leader(self):
        return next((replica for replica in self._replicas if replica.term), None)

    def _new_replica(self):
        self._started += 1
        return Replica(f"r{self._started}", self._api, self.trace)

    def _is_prompt(self):
        return self._rng.random() < self._promptness

    def _tick(self):
        rng = self._rng
        for action in rng.choices(list(self._odds), list(self._odds.values()), k=rng.randint(1, 2)):
            self.trace.count(action.__name__.replace("_", " "))
            action()
        self._api.enforce_deadlines()
        if not self._leader and self._is_prompt():
            rng.choice(self._replicas).lead(is_graceful=False)
        for replica in self._replicas:
            # A standby's steps differ little from each other, and cost as much as any.
            if replica.term or rng.random() < 0.2:
                self._deliver(replica)
                self._step(replica)
        self._write()
        self._safety.note_whole_gangs()
        if self._stragglers and rng.random() < 0.3:
            self._land_late(self._stragglers.pop())
        self.trace.now += rng.choice([0, 0, 0.2, 0.2, 1.5, 1.5, 4, 15, 45])

    def _deliver(self, replica):
        for kind in self._rng.sample(KINDS, len(KINDS)):
            if kind in replica.doubted:
                if self._is_prompt() or self._is_prompt():
                    replica.relist(kind)
            elif lag := replica.lag(kind):
                is_prompt = self._is_prompt()
                self.trace.counts["events delayed"] += not is_prompt
                replica.watch(kind, None if is_prompt else self._rng.choice(lag))

    def _step(self, replica):
        if replica.has_work:
            effects = replica.step()
            self._safety.judge(replica, effects)
            for effect in effects:
                replica.term.submit(effect)

    def _write(self):
        rng, leader = self._rng, self._leader
        writes = leader.term.writes if leader else []
        for write in rng.sample(writes, len(writes)):
            while write in writes and self._is_prompt():
                is_faulty = rng.random() < self._fault_rate
                leader.term.advance(write, rng.choice(["refused", "delayed", "lost"]) * is_faulty)
                if (work := self._unfinished(write, writes)) and rng.random() < self._midway_rate:
                    self._interrupt(leader, work)
                    return

    def _interrupt(self, leader, work):
        rng = self._rng
        self.trace.count(f"term ends between {work}")
        for write in leader.term.writes:
            if isinstance(write.effect, fx.Bind) and rng.random() < 0.5:
                self._weather.foreign_pod_arrives(write.effect.node)
        (self.crash if rng.random() < 0.7 else self._end_term)(leader)

    def _unfinished(self, write, writes):
        effect = write.effect
        if isinstance(effect, fx.Evict) and write in writes and write.steps > 1:
            return "a plan's evictions"
        gangs = [each.effect.gang for each in writes if isinstance(each.effect, fx.Bind)]
        is_gang = isinstance(effect, fx.Bind) and effect.gang and effect.gang in gangs
        return "a gang's binds" if is_gang else ""

    def _end_term(self, replica):
        self.trace.note(replica.name, "stops")
        for write in replica.term.writes if replica.term else ():
            effect, luck = write.effect, self._rng.random()
            if isinstance(effect, fx.Bind) and luck < 0.25:
                self._api.bind(effect)
            elif isinstance(effect, fx.Bind) and luck < 0.3:
                self._stragglers.append(effect)
            elif isinstance(effect, fx.RecordProgress):
                # With its record lost, nobody can know that a gang was being evicted.
                pod = self._api.pods.get(effect.pod.uid)
                self._safety.doomed.pop(pod and pod.job, None)
        if replica.term:
            replica.stand_down()

    def _land_late(self, bind):
        if self._api.is_unbound(name := bind.pod.uid):
            self.trace.count("bind lands after its term", name)
            self._safety.stragglers.add(name)
            if (job := self._api.pods[name].job).is_gang:
                self._safety.irregular.add(job)
            self._api.bind(bind)

    def _calm_down(self):
        """Nothing is reloaded without need, since that would wake what the engine has forgotten."""
        api = self._api
        self.trace.note("", "faults stop")
        if api.policy is None or api.policy.pauses_evictions:
            self._weather.good_reload(is_sound=True)
        self._remove_all(Budget)
        self._safety.promises.calm_begins()
        self._check_at_rest()
        # Reservations that wait for pods with long deadlines come due only now.
        for _ in range(2):
            if any(each.start < math.inf for each in self._leader.promises.values()):
                self._check_at_rest(not_before=api.next_deadline)

    def _check_at_rest(self, not_before=0):
        api = self._api
        self._come_to_rest(not_before)
        oracle = liveness.true_oracle(api)
        for replica in self._replicas:
            liveness.check_usage(replica.engine, oracle)
        liveness.check_waiting(api, oracle, self._safety, self._leader, self.trace)
        liveness.check_gangs(api, oracle, self._safety)

    def _come_to_rest(self, not_before=0):
        if not self._leader:
            self._replicas[0].lead(is_graceful=False)
        leader, api, trace = self._leader, self._api, self.trace
        changes, quiet_since = 0, trace.now
        for _ in range(_MAX_ROUNDS_TO_REST):
            leader.term.drain()
            self._weather.terminating_pods_go(chance=1)
            self._weather.pods_show_their_start()
            api.enforce_deadlines()
            leader.catch_up()
            if changes < len(api.logs[Pod]):
                changes, quiet_since = len(api.logs[Pod]), trace.now
            if not leader.has_work:
                due = min(leader.engine.next_due + 0.15, api.next_deadline)
                if due > trace.now + 1:
                    self._safety.promises.check_kept(leader, liveness.true_oracle(api))
                    if due == math.inf or (
                        due > max(not_before, quiet_since + _QUIET_SECONDS) and due > trace.now + 15
                    ):
                        break
                trace.now = due
            self._step(leader)
        else:
            raise AssertionError("the engine never comes to rest")
        for replica in self._replicas:
            replica.catch_up()
            self._step(replica)

    def _end(self):
        self.trace.note("", "everything ends")
        for kind in (Pod, Group, Node):
            self._remove_all(kind)
        self._come_to_rest()
        self.trace.now += 1000
        for replica in self._replicas:
            self._step(replica)
            liveness.check_empty(replica.engine)

    def _remove_all(self, kind):
        for value in list(self._api.objects[kind].values()):
            self._api.remove(value)
