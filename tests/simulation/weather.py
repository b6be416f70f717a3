"""All that users, controllers and administrators do to the cluster."""

from tests.simulation.objects import (
    DIALECTS,
    TASK_GROUPS,
    Budget,
    Config,
    Group,
    Job,
    Namespace,
    Node,
    Pod,
)
from tests.simulation.policy import GPU, GROUPS_OF, GROUPS_QUEUE, LEAVES, NAMESPACES, Policy

NODES = ("a1", "b1", "a2", "b2", "c1")
_KINDS = (*["plain"] * 3, *["app"] * 4, *TASK_GROUPS, *DIALECTS, "daemon")
_DEADLINES = (10, 30, 60, 150, 300, 1000, 3000)
_TRAITS = {"apart": 0.12, "tolerant": 0.3, "guarded": 0.4, "zonal": 0.2}


class Weather:
    def __init__(self, rng, api, trace, irregular):
        self._rng = rng
        self._api = api
        self._trace = trace
        self._irregular = irregular
        self._jobs = []
        # Where many limits apply, most pods just wait, and few gangs start or are preempted.
        self._strictness = rng.choice([0.3, 0.8, 1])
        self._kinds = rng.choice([_KINDS, (*_KINDS, *[*TASK_GROUPS, *DIALECTS] * 3)])
        self._max_pods = rng.choice([12, 24, 40])
        self._timed_share = rng.choice([0, 0.5, 0.9, 1])
        self._priorities = rng.choice([1, 3])
        self.odds = {
            self.job_arrives: 22,
            self.pod_arrives: 10,
            self.pods_show_their_start: 6,
            self.pod_succeeds: 4,
            self.pod_is_deleted: 3,
            self.job_ends: 2,
            self.terminating_pods_go: 14,
            self.foreign_pod_arrives: 3,
            self.pod_is_resized: 2,
            self.node_changes: 6,
            self.good_reload: 2,
            self.bad_reload: 0.3,
            self.namespace_quota_changes: 1.5,
            self.budget_changes: 3,
            self.group_changes: 1,
        }

    def begin(self):
        for name in NAMESPACES:
            self._api.put(self._namespace(name))
        for name in NODES[: self._rng.randint(2, 4)]:
            self._api.put(self._node(name))
        (self.good_reload if self._rng.random() < 0.97 else self.bad_reload)()

    def job_arrives(self):
        if len(self._api.pods) > self._max_pods:
            self.job_ends()
        rng, kind = self._rng, self._rng.choice(self._kinds)
        only_in = rng.choice(NODES if kind == "daemon" else [*[""] * 10, "a", "b"])
        traits = [trait for trait, chance in _TRAITS.items() if rng.random() < chance]
        job = Job(
            f"j{len(self._jobs)}",
            kind,
            rng.choice(NAMESPACES),
            rng.choice([*LEAVES, *LEAVES, "", ""]),
            rng.choice(list(GROUPS_OF)),
            rng.randrange(self._priorities),
            leader_cpu=rng.randint(1, 3),
            worker_cpu=rng.choice([1, 1, 2]),
            worker_gpu=int(rng.random() < 0.15),
            workers=0 if kind in ("plain", "daemon") else rng.randint(1, 3),
            only_in=only_in,
            traits=tuple(t for t in traits if t != "zonal" or kind in (*TASK_GROUPS, *DIALECTS)),
            **self._lifetime(kind),
            born=self._trace.now,
        )
        self._trace.note("", job)
        self._jobs.append(job)
        self._api.jobs[job.name] = job
        if self._gangs_were_ignored():
            self._irregular.update([job] * job.is_gang)
        if kind in DIALECTS and rng.random() < 0.95:
            self._api.put(Group(job.name, job))
        for _ in range(rng.choice([1, job.size, job.size, job.size + 1])):
            self._add_pod(job)

    def pod_arrives(self):
        """A late member, a replacement, or one beyond the minimum."""
        for job in self._some(self._jobs[-4:]):
            for _ in range(self._rng.randint(1, 2)):
                self._add_pod(job)

    def pods_show_their_start(self):
        for pod in list(self._api.pods.values()):
            if pod.node and pod.deadline and not pod.shows_start:
                self._api.put(pod._replace(shows_start=True))

    def pod_succeeds(self):
        for pod in self._some(pod for pod in self._api.pods.values() if pod.node):
            self._api.succeeded[pod.job and pod.job.name] += 1
            self._api.remove(pod)

    def pod_is_deleted(self):
        for pod in self._some(self._api.pods.values()):
            self._api.delete(pod, grace=self._rng.choice([1, 30]))

    def job_ends(self):
        for job in self._some(pod.job for pod in self._api.pods.values()):
            for pod in [pod for pod in self._api.pods.values() if pod.job is job]:
                self._api.delete(pod, grace=5)

    def terminating_pods_go(self, chance=0.7):
        for pod in list(self._api.pods.values()):
            if pod.grace_ends and self._rng.random() < chance:
                self._api.remove(pod)

    def foreign_pod_arrives(self, node=""):
        cpu, node = self._rng.randint(1, 4), node or self._rng.choice(NODES)
        self._api.put(Pod(f"x{len(self._trace)}", None, cpu, node=node))

    def pod_is_resized(self):
        pods = (pod for pod in self._api.pods.values() if pod.node or not pod.job.is_gang)
        for pod in self._some(pods):
            self._api.put(pod._replace(cpu=self._rng.randint(1, 4)))

    def node_changes(self):
        name = self._rng.choice(NODES)
        node = self._api.objects[Node].get(name)
        how = self._rng.choice(["removed", "cordon", "taint", "resized"]) if node else "added"
        self._trace.count(f"node {how}")
        if how == "removed":
            self._api.remove(node)
        elif how == "cordon":
            self._api.put(node._replace(is_cordoned=not node.is_cordoned))
        elif how == "taint":
            self._api.put(node._replace(is_tainted=not node.is_tainted))
        else:
            self._api.put(self._node(name))

    def good_reload(self, is_sound=False):
        policy = Policy(self._rng, self._strictness, is_sound)
        self._api.put(Config("queues", policy))
        assert self._api.logs[Config][-1].event.file, "a good queue file is refused"
        if policy.ignores_gangs:
            self._irregular.update(job for job in self._jobs if job.is_gang)

    def bad_reload(self):
        """The edge keeps the last good file, also across restarts, so the engine hears nothing."""
        policy = Policy(self._rng, self._strictness)
        policy.spoil()
        assert policy.loaded().file is None, "a bad queue file is accepted"

    def namespace_quota_changes(self):
        self._api.put(self._namespace(self._rng.choice(NAMESPACES)))

    def budget_changes(self):
        self._api.put(Budget(self._rng.choice(NAMESPACES), self._rng.choice([0, 0, 1, 2])))

    def group_changes(self):
        rng, groups = self._rng, self._api.objects[Group]
        for job in self._some(job for job in self._jobs[-5:] if job.kind in DIALECTS):
            if job.name not in groups:
                self._api.put(Group(job.name, job))
                continue
            self._irregular.add(job)
            edits = [{"minMember": rng.randrange(5)}, {"minResources": {"cpu": rng.randint(1, 8)}}]
            edits += [{"minResources": {"cpu": "much"}}, {"queue": GROUPS_QUEUE}]
            if changes := rng.choice([*edits, None]):
                self._api.put(Group(job.name, job, changes))
            else:
                self._api.remove(groups[job.name])

    def _gangs_were_ignored(self):
        """A replica may lag, and still go by an earlier setting."""
        return any(change.value.policy.ignores_gangs for change in self._api.logs[Config])

    def _lifetime(self, kind):
        rng, grace = self._rng, self._rng.choice([0, 5, 30])
        if rng.random() >= self._timed_share or kind == "daemon":
            return {"deadlines": (0,), "grace": grace, "expires": 0}
        seconds = rng.choice(_DEADLINES)
        if rng.random() < 0.25:
            return {"deadlines": (0,), "grace": grace, "expires": int(self._trace.now) + seconds}
        others = [0, rng.choice(_DEADLINES)] * (kind == "app" and rng.random() < 0.4)
        return {"deadlines": (seconds, *others), "grace": grace, "expires": 0}

    def _some(self, things):
        """One at random, if there is any."""
        things = list(things)
        return [self._rng.choice(things)] if things else []

    def _add_pod(self, job):
        rng = self._rng
        has_leader = any(pod.job is job and pod.is_leader for pod in self._api.pods.values())
        pod = job.member(not has_leader, f"{job.name}-{job.made}", int(self._trace.now))
        job.made += 1
        if rng.random() < (0.02 if job.is_gang else 0.1):
            self._irregular.update([job] * job.is_gang)
            pod = pod._replace(user=rng.choice(list(GROUPS_OF)))
        pod = pod._replace(deadline=rng.choice(job.deadlines))
        self._api.put(pod._replace(never_preempts=rng.random() < 0.05))

    def _node(self, name):
        rng = self._rng
        room = {"cpu": rng.choice([2, 3, 4, 6, 8]), GPU: rng.choice([0, 2])}
        return Node(name, room | {"pods": rng.choice([3, 110, 110])})

    def _namespace(self, name):
        return Namespace(name, self._rng.choice([0, 0, 3, 6]), self._rng.choice([0, 0, 0, 1, 2]))
