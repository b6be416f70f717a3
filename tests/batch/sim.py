"""The engine on a virtual clock, with an API server that also evicts and knows pod groups."""

import json
import math
from datetime import UTC, datetime

from scheduler.kube.gangs.membership import progress_annotation
from scheduler.kube.gangs.pod_groups import COSCHEDULING, VOLCANO, PodGroupJson, translate_group
from scheduler.kube.identities import record_annotations
from scheduler.kube.schema import BudgetJson
from scheduler.kube.translate_cluster import translate_budget
from scheduler.model import effects as fx
from scheduler.model import events as ev
from tests.engine import manifests as k8s
from tests.engine.cluster import Cluster, Edit, decode, gone
from tests.engine.sim import configured, tree

Y = "yunikorn.apache.org/"
EPOCH = 1_800_000_000
# Longer than the default preemption delay.
DELAY = 32


def timestamp(seconds):
    return datetime.fromtimestamp(math.floor(seconds), UTC).isoformat()


def queues(root="", partition="", **specs):
    """Each value is a guarantee in cores, or a queue's fields in YAML's flow style."""

    def fields(spec):
        return spec if isinstance(spec, str) else f"resources: {{guaranteed: {{vcore: {spec}}}}}"

    entries = (f"{{name: {name}, {fields(spec or '')}}}" for name, spec in specs.items())
    return tree(", ".join(entries), root, partition)


def capped(cores):
    return f"resources: {{max: {{vcore: {cores}}}}}"


def noted(**annotations):
    return {"metadata": {"annotations": annotations}}


def pod(name, *patches, queue="a", cpu=1):
    """The name, less its digits, is its app."""
    return k8s.pod(name, noted(**{f"{Y}queue": f"root.{queue}"}), *patches, cpu=cpu)


def pods(prefix, number, *patches, **fields):
    return [pod(f"{prefix}{index}", *patches, **fields) for index in range(number)]


def role(name):
    return noted(**{f"{Y}task-group-name": name})


def task_groups(parameters="", **groups):
    """Each group is (members, cores) or (members, cores, further fields)."""
    items = [
        {"name": name, "minMember": size, "minResource": {"cpu": str(cpu)}, **dict(*more)}
        for name, (size, cpu, *more) in groups.items()
    ]
    notes = {f"{Y}task-groups": json.dumps(items), f"{Y}schedulingPolicyParameters": parameters}
    return noted(**notes)


def gang(name, size, *patches, cpu=1, queue="a", parameters=""):
    """Equal members, in YuniKorn's dialect."""
    declared = task_groups(parameters, workers=(size, cpu))
    return pods(name, size, declared, role("workers"), *patches, cpu=cpu, queue=queue)


def group(name, members, dialect=COSCHEDULING, **spec):
    body = {"spec": {"minMember": members, **spec}}
    return k8s.manifest(dialect.source, name, body, namespace="default")


def in_group(name, dialect=COSCHEDULING):
    if dialect is VOLCANO:
        return noted(**{"scheduling.k8s.io/group-name": name})
    return k8s.labelled(**{"scheduling.x-k8s.io/pod-group": name})


def budget(name, allowed, **labels):
    body = {
        "spec": {"selector": {"matchLabels": labels}},
        "status": {"disruptionsAllowed": allowed},
    }
    return k8s.manifest("budgets", name, body, namespace="default")


class Batch(Cluster):
    """`cores` are those of the nodes a0, a1 and so on. Evicted pods stay until `finish`."""

    def __init__(self, config=None, cores=(4,), found=(), now=EPOCH, **options):
        self._start = now
        self.config = config or tree()
        self.evictions = []
        self.failed = {}
        self.stand_ins = {}
        self.succeeded = []
        # By name, when each Job's deadline is up.
        self.jobs = {}
        # UIDs whose eviction the API server refuses.
        self.protected = set()
        nodes = [k8s.node(f"a{index}", cpu=cpu) for index, cpu in enumerate(cores)]
        super().__init__(*nodes, *found, nodes="", config=self.config, **options)

    def step(self, *things):
        self.now = max(self.now, self._start)
        return super().step(*things)

    def configure(self, config=None, **settings):
        self.config = configured(config, **settings) if config else self.config
        self.send(self.config)

    def _deliver(self, thing):
        if isinstance(thing, dict) and "creationTimestamp" not in thing["metadata"]:
            thing = k8s.merged(thing, {"metadata": {"creationTimestamp": timestamp(self.now)}})
        if isinstance(thing, Edit) and thing.name not in self.objects[thing.kind]:
            return ev.PodGone(thing.name)
        return super()._deliver(thing)

    def translate(self, body, is_gone):
        if body["kind"] == "budgets":
            value = translate_budget(decode(body, BudgetJson))
            return ev.BudgetChanged(value.namespace, value.name, None if is_gone else value)
        if body["kind"] in (COSCHEDULING.source, VOLCANO.source):
            value = translate_group(body["kind"], decode(body, PodGroupJson))
            return ev.GroupChanged(value.key, None if is_gone else value)
        return super().translate(body, is_gone)

    def accept(self, bind):
        if bind.volumes:
            return super().accept(bind)
        notes = record_annotations(bind.record)
        notes |= progress_annotation(bind.progress) if bind.progress else {}
        patch = k8s.merged(noted(**notes), {"spec": {"nodeName": bind.node}})
        patch["spec"] |= {"activeDeadlineSeconds": bind.deadline} if bind.deadline else {}
        return [ev.BindAnswered(bind.pod.uid), Edit("pods", bind.pod.uid, patch)]

    def receive(self, effect):
        match effect:
            case fx.Evict(victims):
                return self.evict(victims)
            case fx.Fail(failed, message):
                self.failed[failed.uid] = message
                return [gone("pods", failed.uid)]
            case fx.RecordProgress(member, progress):
                return [Edit("pods", member.uid, noted(**progress_annotation(progress)))]
            case fx.StandIns(key, _, wanted):
                self.stand_ins[key.name] = sum(number for _, number in wanted)
                return []
            case fx.ReadJob(job):
                return [ev.JobRead(job, self.jobs[job.name])] if job.name in self.jobs else []
            case fx.CountSucceeded(key):
                return [ev.SucceededCounted(key, self.succeeded.count(key.name))]
        return super().receive(effect)

    def evict(self, victims):
        uids = [victim.pod.uid for victim in victims]
        if refused := tuple(uid for uid in uids if uid in self.protected):
            return [ev.EvictionsStopped(refused, tuple(u for u in uids if u not in refused))]
        self.evictions += victims
        return [self.deletion(uid) for uid in uids]

    def deletion(self, uid, grace=60):
        return Edit("pods", uid, {"metadata": {"deletionTimestamp": timestamp(self.now + grace)}})

    @property
    def evicted(self):
        return {victim.pod.uid for victim in self.evictions}

    def finish(self, *uids):
        self.send(*(gone("pods", uid) for uid in uids))

    def let_victims_go(self):
        self.finish(*(uid for uid in sorted(self.evicted) if uid in self.pods))

    def bound_cores(self):
        requests = (dict(self.pods[uid].shape.request) for uid in self.bound())
        return sum(request.get("cpu", 0) for request in requests) / 1000

    @property
    def holds(self):
        return len(self.engine.holds.roles)

    def restarted(self):
        found = [body for kind in self.objects.values() for body in kind.values()]
        return Batch(self.config, (), found, self.now)
