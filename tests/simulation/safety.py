"""Judges each step's effects by what the replica could know, and by every bind that has landed."""

import math
from collections import Counter

from scheduler.model import effects as fx
from scheduler.model.eviction import Motive
from scheduler.model.refusal import Why
from tests.simulation.objects import TASK_GROUPS, TIMEOUT, Namespace, Node, Pod
from tests.simulation.oracle import Oracle
from tests.simulation.policy import APPS, GROUPS_QUEUE
from tests.simulation.promises import Promises


class Safety:
    def __init__(self, api, trace):
        self._api = api
        self._trace = trace
        # Where in the trace each job had its first bind.
        self.first_binds = {}
        # The pods that each gang last started with, and those of its last whole eviction.
        self.founders = {}
        self.doomed = {}
        # Gangs that need not behave as their job says, such as those whose group was edited.
        self.irregular = set()
        # Pods bound by a request that outlived its term, which no successor can foresee.
        self.stragglers = set()
        self.promises = Promises(trace, self.irregular)

    def judge(self, replica, effects):
        assert replica.term or not effects, f"a standby writes: {effects}"
        if not (replica.term and (effects or replica.promises != replica.earlier_promises)):
            return
        view, starts = replica.view[Pod], {}
        oracle = Oracle(replica.policy, replica.view[Namespace], replica.view[Node], ())
        oracle.placed = list(self._placed(replica).values())
        self.promises.follow(replica, oracle)
        begun = set(self.first_binds)
        for effect in effects:
            match effect:
                case fx.Bind():
                    pod = view[effect.pod.uid].placed_by(effect, self._trace.now)
                    if pod.job.is_gang and not oracle.running(pod.job):
                        starts[pod.job] = []
                    starts.get(pod.job, []).append(pod)
                    self._judge_bind(replica, oracle, pod, effect)
                    # A gang that has started may have been given its room before.
                    is_owed = pod.job.is_gang and pod.job in begun
                    is_pledged = replica.reasons_at_bind.get(pod.name) is Why.WAITING_FOR_VICTIMS
                    if effect.progress and (effect.progress.unshaped or is_pledged):
                        begun.add(pod.job)
                    self.promises.judge_bind(replica, oracle, pod, is_owed)
                    oracle.placed.append(pod)
                case fx.Evict(victims):
                    self._judge_plan(replica, oracle, victims)
                    self.promises.note_evictions(victims)
                case fx.Fail(failed):
                    job = view[failed.uid].job
                    assert job.kind == "Hard" and self._is_overdue(job), f"{failed.uid} is failed"
        for job, pods in starts.items():
            self._judge_start(replica, oracle, job, pods)

    def note_whole_gangs(self):
        """Once a gang has all its members, it is neither half started nor half evicted."""
        running = Counter(p.job for p in self._api.pods.values() if p.node and not p.grace_ends)
        for job in self.founders:
            if running[job] >= job.size:
                self.founders[job] = set()
                if self.doomed.get(job, set()) & self._api.evicted:
                    del self.doomed[job]

    def _placed(self, replica):
        view, sent, sent_at = replica.view[Pod], replica.term.sent, replica.term.sent_at
        placed = {name: view[name].placed_by(sent[name], 0) for name in sent if name in view}
        for name, pod in self._api.pods.items():
            if pod.job and pod.node and name not in self.stragglers:
                placed[name] = view.get(name, pod)._replace(
                    node=pod.node, notes=pod.notes, deadline=pod.deadline, started=pod.started
                )
        placed |= {name: pod for name, pod in view.items() if pod.node}
        # That a bind lands late is no fault of those that were decided meanwhile.
        for name in sent.keys() & placed.keys():
            started = min(sent_at[name], placed[name].started or math.inf)
            placed[name] = placed[name]._replace(started=started)
        return placed

    def _judge_bind(self, replica, oracle, pod, bind):
        name, job, node = pod.name, pod.job, bind.node
        self._trace.count("bind", name, "to", node, bind.progress or "", who=replica.name)
        assert not replica.doubted, f"{name} is placed on a stale view"
        assert all(each.name != name for each in oracle.placed), f"{name} is placed twice"
        charged = (bind.record.queue, bind.record.identity.user)
        is_moved = job in self.irregular and charged == (GROUPS_QUEUE, pod.user)
        assert is_moved or charged == (job.queue, pod.user), f"{name} is charged to {charged}"
        assert not (why := oracle.objection(pod, node)), f"{name} breaks node {node}: {why}"
        assert job in self.irregular or not oracle.leaves_zone(pod, node), f"{name} leaves its zone"
        most = oracle.deadline_of(pod._replace(deadline=replica.view[Pod][name].deadline))
        assert (pod.deadline or math.inf) <= most, f"{name} may run for more than {most} s"
        # Holds and slots that were granted before a limit fell, or usage rose, stay good.
        is_owed = self.first_binds.setdefault(job, len(self._trace)) < replica.squeezed_at
        for limit in oracle.broken_limits([pod]):
            assert is_owed and (job.is_gang or limit[-1] == APPS), f"{name} breaks limit {limit}"
            self._trace.count("bind under an earlier limit", name, limit)

    def _judge_plan(self, replica, oracle, victims):
        assert not (replica.doubted or replica.policy.pauses_evictions), "evictions must pause"
        pods = [replica.view[Pod][victim.pod.uid] for victim in victims]
        for pod, victim in zip(pods, victims, strict=True):
            self._trace.count(f"eviction for {victim.motive}", pod.name, victim.note)
            assert pod.job and pod.node and not pod.grace_ends, f"{pod.name} is no victim"
            assert pod.job.is_gang or victim.motive is not Motive.BROKEN_GANG
        names = {pod.name for pod in pods}
        for job in dict.fromkeys(pod.job for pod in pods if pod.job in self.founders):
            running = {pod.name for pod in oracle.running(job)}
            if running <= names:
                self._trace.count("gang evicted whole", job.name)
                self.doomed[job] = running

    def _judge_start(self, replica, oracle, job, pods):
        refused = (replica.view[Pod].get(name) for name in replica.term.refused)
        if job in self.irregular or any(pod and pod.job is job for pod in refused):
            return
        is_again = self.founders.pop(job, None)
        self.doomed.pop(job, None)
        if job.kind == "Soft" and self._is_overdue(job):
            self._trace.count("soft gang starts late", job.name)
            return
        self._trace.count("gang restart" if is_again else "gang start", job.name)
        leaders = sum(pod.is_leader for pod in pods)
        to_come = []
        if job.kind in TASK_GROUPS:
            to_come += [job.member(True)] * (not leaders)
            to_come += [job.member(False)] * (job.workers - len(pods) + leaders)
        # Members beyond the minimum may follow in the same step.
        self.founders[job] = {pod.name for pod in pods[: job.size - len(to_come)]}
        if job.kind in TASK_GROUPS:
            assert oracle.can_seat(to_come), f"gang {job.name} starts without room for the rest"
            assert not (to_come and oracle.broken_limits(to_come)), f"{job.name} lacks quota"
        elif job.kind == "total":
            rest = sum(pod.cpu for pod in job.whole()) - sum(pod.cpu for pod in pods)
            # Its holds may be cut anew for its next member, and leave their room to others.
            later = oracle.placed[oracle.placed.index(pods[-1]) + 1 :]
            has_room = oracle.free_cores() + sum(pod.cpu for pod in later) >= rest
            assert has_room or self._api.succeeded[job.name], f"{job.name} lacks its total"
        else:
            assert len(pods) + self._api.succeeded[job.name] >= job.size, f"{job.name} is split"

    def _is_overdue(self, job):
        return self._trace.now >= job.born + TIMEOUT
