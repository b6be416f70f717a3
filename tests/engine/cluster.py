"""A `Sim` that is fed Kubernetes' JSON through the real translation."""

from collections import defaultdict
from itertools import count
from typing import NamedTuple

import msgspec

from scheduler.kube.schema import NodeJson, Object
from scheduler.kube.translate_cluster import translate_namespace, translate_node
from scheduler.kube.translate_storage import STORAGE_KINDS
from scheduler.model import events as ev
from tests.engine import manifests as k8s
from tests.engine.sim import Sim
from tests.kube.pods import translate

CLAIMS, VOLUMES = "persistentvolumeclaims", "persistentvolumes"
_STORAGE = {kind.plural: kind for kind in STORAGE_KINDS}
_versions = count(1)


class Edit(NamedTuple):
    """A merge patch for the object with this name. None deletes it."""

    kind: str
    name: str
    patch: dict | None


def gone(kind, name):
    return Edit(kind, name, None)


def versioned(body):
    return k8s.merged(body, {"metadata": {"resourceVersion": str(next(_versions))}})


def decode(body, schema):
    return msgspec.json.decode(msgspec.json.encode(body), type=schema)


def _event(body, is_gone):
    kind, name = body["kind"], body["metadata"]["name"]
    if kind == "pods":
        pod = None if is_gone else translate(body)
        return pod or ev.PodGone(name)
    if kind == "nodes":
        return ev.NodeGone(name) if is_gone else translate_node(decode(body, NodeJson))
    if kind == "namespaces":
        return ev.NamespaceGone(name) if is_gone else translate_namespace(decode(body, Object))
    storage = _STORAGE[kind]
    value = storage.translate(decode(body, storage.schema))
    return ev.StorageChanged(storage.value_type, value.name, None if is_gone else value)


class Cluster(Sim):
    """Besides events, it takes manifests and `Edit`s. Names are unique across namespaces."""

    def __init__(self, *found, nodes="a1 a2 b1 b2", config=None, **options):
        # By kind and name: what the engine has been shown.
        self.objects = defaultdict(dict)
        start = [k8s.namespace("default"), *map(k8s.node, nodes.split()), *found]
        super().__init__(config, (), start, **options)

    def step(self, *things):
        return super().step(*[self._deliver(thing) for thing in things])

    def _deliver(self, thing):
        if isinstance(thing, Edit):
            old = self.objects[thing.kind].pop(thing.name)
            if thing.patch is None:
                return self.translate(old, is_gone=True)
            thing = versioned(k8s.merged(old, thing.patch))
        if not isinstance(thing, dict):
            return thing
        body = thing if "resourceVersion" in thing["metadata"] else versioned(thing)
        self.objects[body["kind"]][body["metadata"]["name"]] = body
        return self.translate(body, is_gone=False)

    def translate(self, body, is_gone):
        return _event(body, is_gone)

    def accept(self, bind):
        uid = bind.pod.uid
        if not bind.volumes:
            return [ev.BindAnswered(uid), Edit("pods", uid, {"spec": {"nodeName": bind.node}})]
        return [ev.BindAnswered(uid), *(write_of(plan, bind.node) for plan in bind.volumes)]

    def stop_answering(self):
        self.answer = lambda bind: []

    def restarted(self):
        return Cluster(
            *(body for kind in self.objects.values() for body in kind.values()), nodes=""
        )

    def attempts_for(self, *things):
        before = self.engine.attempts
        self.send(*things)
        self.wait(1)
        return self.engine.attempts - before

    def node_of(self, uid):
        """Where its last bind goes, answered or not. The writes for claims are no bind."""
        binds = [bind for bind in self.binds if bind.pod.uid == uid and not bind.volumes]
        return binds[-1].node if binds else None

    def nodes_of(self, pods):
        """In one string, with a dash for a pod that waits."""
        return " ".join(self.node_of(pod["metadata"]["name"]) or "-" for pod in pods)


def write_of(plan, node):
    name = plan.claim.name.partition("/")[2]
    if plan.volume:
        return Edit(VOLUMES, plan.volume.name, k8s.reserved_for(name, plan.claim.uid))
    return Edit(CLAIMS, name, k8s.selecting(node))


def leftovers(engine):
    """The paths of all containers in the engine's placement state that are not empty."""
    fit, blockers = engine.fit, engine.blockers
    parts = [fit.neighbours, fit.storage, engine.volume_waits, blockers._shapes]
    found, seen = [], {id(fit), id(fit.table), id(engine.timers)}

    def visit(value, path):
        if id(value) in seen:
            return
        seen.add(id(value))
        if isinstance(value, dict | set):
            # This one only sorts the storage objects by kind.
            found.extend([path] if value and not path.endswith("._objects") else [])
        elif type(value).__module__.startswith("scheduler."):
            for name, field in vars(value).items():
                visit(field, f"{path}.{name}")

    for part in parts:
        visit(part, type(part).__name__)
    return found + ["blockers"] * bool(blockers.by_causes)
