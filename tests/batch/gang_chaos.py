"""Random jobs on a cluster where anything happens. Each bind is checked as it is made."""

import random
from collections import Counter
from dataclasses import dataclass

from scheduler.engine.engine import Engine
from scheduler.model import events as ev
from scheduler.queues.gang import Phase
from tests.batch.gang_support import CORDONED, requiring
from tests.batch.sim import (
    COSCHEDULING,
    VOLCANO,
    Batch,
    capped,
    group,
    in_group,
    pod,
    queues,
    role,
    task_groups,
)
from tests.engine import manifests as k8s
from tests.engine.cluster import gone

NODES = ("a1", "a2", "b1", "b2", "c1")
TIMEOUT = 40


def can_pack(sizes, free, one_per_node=False):
    """By brute force."""
    if not sizes:
        return True
    for index, room in enumerate(free):
        if room >= sizes[0] and room not in free[:index]:
            left = [*free[:index], 0 if one_per_node else room - sizes[0], *free[index + 1 :]]
            if can_pack(sizes[1:], left, one_per_node):
                return True
    return False


@dataclass
class Job:
    """A leader and workers. A group by total names only the leader as its minimum."""

    name: str
    kind: str
    queue: str
    leader: int
    worker: int
    workers: int
    one_zone: bool
    one_per_node: bool
    born: float
    made: int = 0

    @property
    def sizes(self):
        return [self.leader, *[self.worker] * self.workers]

    @property
    def dialect(self):
        return {"volcano": VOLCANO, "coscheduling": COSCHEDULING, "total": VOLCANO}.get(self.kind)

    def group(self):
        if self.kind == "total":
            spec = {"minResources": {"cpu": sum(self.sizes)}}
            return group(self.name, 1, self.dialect, **spec)
        return group(self.name, len(self.sizes), self.dialect, scheduleTimeoutSeconds=TIMEOUT)

    def next_pod(self):
        is_leader, self.made = self.made == 0, self.made + 1
        apart = k8s.apart(k8s.term(self.name)) if self.one_per_node else {}
        patches = [apart, requiring() if self.one_zone else {}]
        if self.dialect:
            patches.append(in_group(self.name, self.dialect))
        else:
            parameters = f"placeholderTimeoutInSeconds={TIMEOUT} gangSchedulingStyle={self.kind}"
            more = {"labels": {"app": self.name}, **apart.get("spec", {})}
            roles = {"driver": (1, self.leader, more), "w": (self.workers, self.worker, more)}
            patches += [task_groups(parameters, **roles), role("driver" if is_leader else "w")]
        cpu = self.leader if is_leader else self.worker
        return pod(f"{self.name}{self.made}", *patches, queue=self.queue, cpu=cpu)


def cpu_of(member):
    return dict(member.shape.request)["cpu"] // 1000


class Chaos(Batch):
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.jobs, self.unanswered, self.leading, self.starts = {}, {}, True, 0
        self.caps = self._random_caps()
        # Holds that were made under an earlier quota may still be filled.
        self.highest_caps = dict(self.caps)
        super().__init__(self._queue_file(), (), map(self._random_node, NODES[:4]))
        self.answer = lambda bind: []

    def _random_caps(self):
        return {name: self.rng.choice([4, 8, 12, 99]) for name in "ab"}

    def _queue_file(self):
        apps = f"maxapplications: {self.rng.choice([2, 99, 99])}"
        return queues(a=capped(self.caps["a"]), b=f"{capped(self.caps['b'])}, {apps}")

    def _random_node(self, name):
        spec = CORDONED if self.rng.random() < 0.15 else {}
        return k8s.node(name, spec, cpu=self.rng.choice([2, 3, 4, 6, 8]))

    def job_of(self, uid):
        return self.jobs.get(uid.rstrip("0123456789"))

    def placed(self):
        sent = {uid: bind.node for uid, bind in self.unanswered.items() if uid in self.pods}
        return sent | {uid: each.node for uid, each in self.pods.items() if each.node}

    def running(self, job):
        placed = self.placed().items()
        return {u: n for u, n in placed if self.job_of(u) is job and not self.pods[u].terminating}

    def free(self):
        nodes = self.objects["nodes"]
        usable = (name for name in nodes if not nodes[name].get("spec"))
        free = Counter({name: int(nodes[name]["status"]["allocatable"]["cpu"]) for name in usable})
        for uid, node in self.placed().items():
            free[node] -= cpu_of(self.pods[uid]) * (node in free)
        return free

    def used(self, queue):
        ours = (self.pods[uid] for uid in self.placed() if self.pods[uid].claim)
        return sum(cpu_of(each) for each in ours if each.claim.queue == f"root.{queue}")

    def step(self, *things):
        gangs = self.engine.gangs.by_key.values()
        # Their founders are being tried again.
        retrying = {gang.key.name for gang in gangs if gang.founders}
        before = len(self.binds)
        answers = super().step(*things)
        binds = self.binds[before:]
        jobs = {job.name: job for bind in binds if (job := self.job_of(bind.pod.uid))}
        starting = [job for job in jobs.values() if not self.running(job)]
        for bind in binds:
            self._check_bind(bind)
        for job in starting:
            if job.name not in retrying:
                self._check_start(job)
        if not self.holds:
            self.highest_caps = dict(self.caps)
        return answers

    def _check_bind(self, bind):
        uid, queue = bind.pod.uid, bind.record.queue.removeprefix("root.")
        assert self.leading
        assert uid not in self.placed()
        assert self.free()[bind.node] >= cpu_of(bind.pod), f"{bind.node} has no room for {uid}"
        assert self.used(queue) + cpu_of(bind.pod) <= self.highest_caps[queue]
        if job := self.job_of(uid):
            fellows = self.running(job).values()
            assert not (job.one_per_node and bind.node in fellows)
            assert not job.one_zone or {node[0] for node in fellows} <= {bind.node[0]}, uid
        self.unanswered[uid] = bind

    def _check_start(self, job):
        (gang,) = (each for each in self.engine.gangs.by_key.values() if each.key.name == job.name)
        cores = sum(cpu_of(self.pods[uid]) for uid in self.running(job))
        holds = [hold.pod for each in gang.holds.values() for hold in each]
        if job.kind == "total":
            held = sum(dict(hold.shape.request)["cpu"] for hold in holds) / 1000
            # A member beyond the total may have spent holds already.
            assert gang.step or cores + held >= sum(job.sizes), f"{job} is split"
        elif gang.phase is Phase.LOOSE:
            assert job.kind == "Soft"
            assert self.now >= job.born + TIMEOUT
        else:
            assert len(self.running(job)) + len(holds) >= len(job.sizes), f"{job} is split"
        self.starts += 1

    def churn(self, rounds):
        for _ in range(rounds):
            things = self._something_happens()
            while self.rng.random() < 0.2:
                things += self._arrival()
            answers = self.step(*things)
            while answers:
                answers = self.step(*answers)
            self.now += self.rng.choice([0, 0, 0, 0.2, 0.2, 3, 15])

    def _something_happens(self):
        rng = self.rng
        some = rng.choice(sorted(self.pods)) if self.pods else None
        kinds = {"arrival": 30, "answer": 25, "end": 6, "job ends": 6, "delete": 2, "node": 6}
        kinds |= {"plain": 4, "foreign": 2, "reload": 2, "group": 2, "leader": 2, "restart": 2}
        name = f"p{rng.getrandbits(32)}x"
        match rng.choices(list(kinds), list(kinds.values()))[0]:
            case "answer":
                chosen = [uid for uid in list(self.unanswered) if rng.random() < 0.7]
                return [answer for uid in chosen for answer in self._answer(uid)]
            case "end" if some:
                return [gone("pods", some)]
            case "job ends" if some:
                job = self.job_of(some)
                return [gone("pods", uid) for uid in self.pods if self.job_of(uid) is job]
            case "delete" if some and self.pods[some].node:
                return [self.deletion(some)]
            case "node":
                node = rng.choice(NODES)
                return [self._random_node(node) if rng.random() < 0.8 else gone("nodes", node)]
            case "plain":
                return [pod(name, queue=rng.choice("ab"), cpu=rng.randint(1, 3))]
            case "foreign":
                return [k8s.pod(name, k8s.on(rng.choice(NODES)))]
            case "reload":
                self.caps = self._random_caps()
                self.highest_caps = {q: max(n, self.highest_caps[q]) for q, n in self.caps.items()}
                self.configure(self._queue_file())
                return []
            case "group" if some and (job := self.job_of(some)) and job.dialect:
                return [gone(job.dialect.source, job.name) if rng.random() < 0.3 else job.group()]
            case "leader":
                self._stand_down()
                self.leading = rng.random() < 0.7
                return [ev.LeadershipChanged(self.leading)]
            case "restart":
                self._stand_down()
                found = [body for kind in self.objects.values() for body in kind.values()]
                rng.shuffle(found)
                self.engine, self.leading = Engine(), True
                return [self.config, *found, ev.ViewChanged(True), ev.LeadershipChanged(True)]
        return self._arrival()

    def _arrival(self):
        rng = self.rng
        recent = list(self.jobs.values())[-3:]
        if recent and rng.random() < 0.75:
            job = rng.choice(recent)
            return [job.next_pod() for _ in range(rng.choice([1, 1, 2]))]
        kind = rng.choice(["Soft", "Hard", "volcano", "coscheduling", "total"])
        name, sizes = f"j{len(self.jobs)}x", [rng.randint(1, 3) for _ in range(3)]
        rules = (rng.random() < 0.25, rng.random() < 0.2 and kind != "total")
        job = self.jobs[name] = Job(name, kind, rng.choice("ab"), *sizes, *rules, self.now)
        declared = [job.group()] if job.dialect and rng.random() < 0.9 else []
        return [*declared, *(job.next_pod() for _ in range(rng.choice([1, len(job.sizes)])))]

    def _answer(self, uid):
        luck = self.rng.random()
        if luck < 0.1:
            return [ev.BindDelayed(uid, "timeout")]
        if luck < 0.25 or uid not in self.pods:
            del self.unanswered[uid]
            return [ev.BindRefused(uid, "denied")]
        return self.accept(self.unanswered.pop(uid))

    def _stand_down(self):
        """Of the binds in flight, some have landed."""
        landed = [bind for bind in self.unanswered.values() if self.rng.random() < 0.5]
        self.unanswered, self.leading = {}, False
        edits = [self.accept(bind)[1] for bind in landed]
        self.step(ev.LeadershipChanged(False), *edits)

    def calm_down(self):
        self.leading = True
        self.send(ev.LeadershipChanged(True))
        for _ in range(200):
            binds, self.unanswered = self.unanswered.values(), {}
            self.send(*(answer for bind in binds for answer in self.accept(bind)))
            self.let_victims_go()
            if self.is_idle and not self.unanswered:
                return
            self.wait(50)
        raise AssertionError("the engine never goes idle")
