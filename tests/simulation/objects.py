"""The cluster's objects. The oracle reads their fields, and the engine their translated JSON."""

import json
import math
from dataclasses import dataclass, field
from typing import NamedTuple

from scheduler.kube import keys
from scheduler.kube.gangs.membership import progress_annotation
from scheduler.kube.gangs.pod_groups import COSCHEDULING, VOLCANO, PodGroupJson, translate_group
from scheduler.kube.identities import record_annotations
from scheduler.kube.schema import BudgetJson, NodeJson, Object
from scheduler.kube.translate_cluster import translate_budget, translate_namespace, translate_node
from scheduler.model import events as ev
from scheduler.model.gang import GangKey
from tests.batch import preempt_support as p
from tests.batch.gang_support import requiring
from tests.batch.sim import Y, budget, group, in_group, noted, role, task_groups, timestamp
from tests.engine import manifests as k8s
from tests.engine.cluster import decode
from tests.kube.pods import translate
from tests.simulation.policy import DYNAMIC, GPU, GROUPS_OF, UNLABELLED, Policy

TIMEOUT = 40
TASK_GROUPS = ("Soft", "Hard")
# The last two are Volcano's with a minimum for each role, and with only a total.
DIALECTS = {"coscheduling": COSCHEDULING, "volcano": VOLCANO, "roles": VOLCANO, "total": VOLCANO}


@dataclass(eq=False)
class Job:
    """One app. As a gang, it needs a leader and `workers` workers."""

    name: str
    kind: str
    namespace: str
    # Empty for its namespace's dynamic queue.
    label: str
    user: str
    priority: int
    leader_cpu: int
    worker_cpu: int
    worker_gpu: int
    workers: int
    # A zone, or the node of a DaemonSet's pod.
    only_in: str
    traits: tuple[str, ...]
    # Its pods' `activeDeadlineSeconds`, one of which each takes, and their grace period.
    deadlines: tuple[int, ...]
    grace: int
    # When the deadline of the Job that owns its pods is up, or 0.
    expires: int
    born: float = field(repr=False)
    made: int = field(default=0, repr=False)

    @property
    def is_gang(self):
        return self.kind in TASK_GROUPS or self.kind in DIALECTS

    @property
    def queue(self):
        return self.label or f"{DYNAMIC}.{self.namespace}"

    @property
    def size(self):
        return 1 + self.workers

    def member(self, is_leader, name="", created=0):
        cpu, gpu = (self.leader_cpu, 0) if is_leader else (self.worker_cpu, self.worker_gpu)
        return Pod(name, self, cpu, gpu, self.user, is_leader, created)

    def whole(self):
        return [self.member(index == 0) for index in range(self.size)]

    def placement(self):
        patches = [k8s.apart(k8s.term(self.name))] * ("apart" in self.traits)
        patches += [k8s.tolerating("spot")] * ("tolerant" in self.traits)
        if self.kind == "daemon":
            patches.append(p.daemon(self.only_in, self.namespace))
        elif self.only_in:
            patches.append(k8s.only_in(self.only_in))
        return k8s.merged({"spec": {}}, *patches)

    def membership(self, is_leader):
        name, patches = "driver" if is_leader else "w", [requiring()] * ("zonal" in self.traits)
        if self.kind in DIALECTS:
            patches += [noted(**{"volcano.sh/task-spec": name})] * (self.kind == "roles")
            return [in_group(self.name, DIALECTS[self.kind]), *patches]
        more = {"labels": {"app": self.name}, **self.placement()["spec"]}
        worker = more | {"minResource": {"cpu": str(self.worker_cpu), GPU: str(self.worker_gpu)}}
        declared = task_groups(
            f"placeholderTimeoutInSeconds={TIMEOUT} gangSchedulingStyle={self.kind}",
            driver=(1, self.leader_cpu, more),
            w=(self.workers, self.worker_cpu, worker),
        )
        return [declared, role(name), *patches]


class Pod(NamedTuple):
    name: str
    # None if it is another scheduler's.
    job: Job | None
    cpu: int
    gpu: int = 0
    user: str = ""
    is_leader: bool = False
    created: int = 0
    never_preempts: bool = False
    node: str = ""
    # What Fairlead has written on it.
    notes: dict = {}  # noqa: RUF012
    grace_ends: int = 0
    deadline: int = 0
    # From when the kubelet counts the deadline, and whether the pod's status says so yet.
    started: float = 0
    shows_start: bool = False

    def __str__(self):
        where = f" on {self.node}" * bool(self.node) + " terminating" * bool(self.grace_ends)
        record = self.notes.get(keys.RECORDED_GANG, "")
        lasts = f" for {self.deadline} s" * bool(self.deadline)
        return f"{self.cpu} cpu {self.gpu} gpu {self.user}{where}{lasts} {record}"

    @property
    def end(self):
        """By when a placed pod is sure to have gone."""
        timed = self.started + self.deadline + self.job.grace if self.deadline else math.inf
        return min(timed, self.grace_ends or math.inf)

    @property
    def queue(self):
        return self.notes.get(keys.RECORDED_QUEUE, self.job.queue)

    def placed_by(self, bind, now):
        notes = record_annotations(bind.record)
        notes |= progress_annotation(bind.progress) if bind.progress else {}
        deadline = bind.deadline or self.deadline
        return self._replace(node=bind.node, notes=notes, deadline=deadline, started=now)

    @property
    def request(self):
        return (
            {"cpu": self.cpu, "pods": 1, GPU: self.gpu}
            if self.gpu
            else {"cpu": self.cpu, "pods": 1}
        )

    def event(self):
        job, meta = self.job, {"creationTimestamp": timestamp(self.created)}
        if self.grace_ends:
            meta["deletionTimestamp"] = timestamp(self.grace_ends)
        patches = [p.asking(self.cpu, self.gpu), p.at(self.node)]
        if job is None:
            patches.append(k8s.on(self.node))
        else:
            meta["labels"] = {"app": job.name, "guarded": str("guarded" in job.traits)}
            meta["annotations"] = {f"{Y}app-id": job.name, f"{Y}queue": job.label, **self.notes}
            patches += [{"spec": {"schedulerName": "fairlead"}}, p.priority(job.priority)]
            groups = [*GROUPS_OF[self.user], *[UNLABELLED] * (not job.label)]
            patches += [p.user(self.user, *groups), job.placement()]
            patches += [p.NEVER] * self.never_preempts
            patches += self._lifetime()
            patches += job.membership(self.is_leader) if job.is_gang else []
        namespace = job.namespace if job else "n1"
        body = k8s.manifest("pods", self.name, *patches, namespace=namespace, **meta)
        return ev.PodSeen(translate(body))

    def gone(self):
        return ev.PodGone(self.name)

    def _lifetime(self):
        job = self.job
        owner = {"kind": "Job", "name": job.name, "uid": job.name, "controller": True}
        patches = [{"spec": {"terminationGracePeriodSeconds": job.grace}}]
        patches += [{"spec": {"activeDeadlineSeconds": self.deadline}}] * bool(self.deadline)
        patches += [{"status": {"startTime": timestamp(self.started)}}] * self.shows_start
        return patches + [{"metadata": {"ownerReferences": [owner]}}] * bool(job.expires)


class Node(NamedTuple):
    """Its name begins with its zone."""

    name: str
    room: dict
    is_cordoned: bool = False
    is_tainted: bool = False

    def event(self):
        room = {"status": {"allocatable": {name: str(n) for name, n in self.room.items()}}}
        spec = [{"spec": {"unschedulable": self.is_cordoned}}]
        spec += [k8s.tainted("spot")] * self.is_tainted
        return ev.NodeSeen(translate_node(decode(k8s.node(self.name, room, *spec), NodeJson)))

    def gone(self):
        return ev.NodeGone(self.name)


class Namespace(NamedTuple):
    name: str
    cpu: int = 0
    apps: int = 0

    def event(self):
        notes = {f"{Y}namespace.quota": json.dumps({"cpu": self.cpu}) if self.cpu else ""}
        notes[f"{Y}namespace.maxApps"] = str(self.apps or "")
        body = k8s.manifest("namespaces", self.name, annotations=notes)
        return ev.NamespaceSeen(translate_namespace(decode(body, Object)))


class Group(NamedTuple):
    name: str
    job: Job
    # What an edit has changed.
    changes: dict = {}  # noqa: RUF012

    def __str__(self):
        return str(self.changes or "as its job says")

    def event(self):
        job = self.job
        spec = {"minMember": job.size, "scheduleTimeoutSeconds": TIMEOUT}
        if job.kind == "roles":
            spec["minTaskMember"] = {"driver": 1, "w": job.workers}
        elif job.kind == "total":
            spec |= {"minMember": 1, "minResources": {"cpu": sum(pod.cpu for pod in job.whole())}}
        patch = {"metadata": {"namespace": job.namespace}, "spec": spec | self.changes}
        body = decode(k8s.merged(group(job.name, 0), patch), PodGroupJson)
        value = translate_group(DIALECTS[job.kind].source, body)
        return ev.GroupChanged(value.key, value)

    def gone(self):
        job = self.job
        return ev.GroupChanged(GangKey(job.namespace, DIALECTS[job.kind].source, job.name), None)


class Budget(NamedTuple):
    """It covers the guarded pods of the namespace with its name."""

    name: str
    allowed: int
    disrupted: tuple[str, ...] = ()

    def event(self):
        status = {"disruptedPods": dict.fromkeys(self.disrupted, timestamp(0))}
        patch = {"metadata": {"namespace": self.name}, "status": status}
        body = k8s.merged(budget(self.name, self.allowed, guarded="True"), patch)
        return ev.BudgetChanged(self.name, self.name, translate_budget(decode(body, BudgetJson)))

    def gone(self):
        return ev.BudgetChanged(self.name, self.name, None)


class Config(NamedTuple):
    name: str
    policy: Policy

    def __str__(self):
        return str(self.policy)

    def event(self):
        return self.policy.loaded()
