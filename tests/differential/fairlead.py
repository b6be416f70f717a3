"""Asks a real engine about the objects that the API server listed."""

import random
from functools import partial

import msgspec
from msgspec.structs import replace

from scheduler.config.loader import load_queue_file
from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured, Engine
from scheduler.kube.schema import NodeJson, Object, PodJson
from scheduler.kube.translate_cluster import translate_namespace, translate_node
from scheduler.kube.translate_pod import translate_pod
from scheduler.kube.translate_storage import STORAGE_KINDS
from scheduler.model import events as ev
from scheduler.model.effects import Bind
from tests.differential.random_cluster import seat
from tests.differential.verdict import Verdict, causes_in

_QUEUES = """
partitions:
  - placementrules: [{name: fixed, value: root.all}]
    queues: [{name: root, submitacl: "*", queues: [{name: all}]}]
"""
_CONFIGURED = Configured(load_queue_file(_QUEUES).file, Settings())


class Fairlead:
    """Hears of the objects in a random order, as watches of different kinds allow."""

    def __init__(self, listed, seed=0):
        self._random = random.Random(seed)
        self._engine, self._now = Engine(), 0.0
        self._changes = list(_changes(listed))
        self._random.shuffle(self._changes)
        pods = (seen.pod for seen, _ in self._changes if isinstance(seen, ev.PodSeen))
        self.waiting = {pod.name: pod for pod in pods if not pod.node}
        self._step(_CONFIGURED, ev.ViewChanged(True), *(seen for seen, _ in self._changes))

    def churn(self):
        """Objects leave and return while the caches are warm, which must change no verdict."""
        for kinds in (ev.Event, (ev.PodSeen, ev.StorageChanged, ev.NamespaceSeen)):
            changes = [change for change in self._changes if isinstance(change[0], kinds)]
            chosen = self._random.sample(changes, len(changes) // 3)
            self._step(*(gone for _, gone in chosen))
            for name, pod in self.waiting.items():
                if pod.uid in self._engine.pods.asks:
                    self.verdict(name)
            self._step(*(seen for seen, _ in chosen))

    def verdict(self, name):
        """By the path that explains a refusal and decides what wakes the pod."""
        fit, table, pod = self._engine.fit, self._engine.nodes, self.waiting[name]
        shape, _ = fit.with_stances(pod, pod.shape)
        mask = table.with_room(shape, fit.prospects(shape)[0])
        nodes = frozenset(
            node for node, host in table.hosts.items() if host.node and mask[host.row]
        )
        causes = causes_in(fit.explain(shape).message)
        # Only said when no node is barred, which is never a refusal.
        causes.pop("the cluster has no nodes", None)
        return Verdict(nodes, causes)

    def choices(self, name):
        """The nodes that the path which places pods would accept."""
        fit, pod = self._engine.fit, self.waiting[name]
        shape, stances = fit.with_stances(pod, pod.shape)
        pinned = (
            replace(shape, request=tuple(sorted([*shape.request, (seat(node), 1)])))
            for node in self._engine.nodes.hosts
        )
        choices = [fit.choose(pod, each, stances) for each in pinned]
        return frozenset(choice.host.name for choice in choices if choice)

    def placements(self):
        """Where the whole cycle puts each pod, or None. Each pod is gone before the next comes."""
        self._step(*(ev.PodGone(pod.uid) for pod in self.waiting.values()))
        self._step(ev.LeadershipChanged(True))
        placed = {}
        for name, pod in self.waiting.items():
            binds = (each for each in self._step(ev.PodSeen(pod)) if isinstance(each, Bind))
            placed[name] = next((bind.node for bind in binds), None)
            self._step(ev.PodGone(pod.uid))
        return placed

    def _step(self, *events):
        self._now += 0.001
        return self._engine.step(events, self._now)


def _changes(listed):
    """For each object, the event that brings it and the one that removes it."""

    def read(plural, schema, translate):
        bodies = msgspec.json.decode(msgspec.json.encode(listed.get(plural, ())), type=list[schema])
        return filter(None, map(translate, bodies))

    for namespace in read("namespaces", Object, translate_namespace):
        yield ev.NamespaceSeen(namespace), ev.NamespaceGone(namespace.name)
    for node in read("nodes", NodeJson, translate_node):
        yield ev.NodeSeen(node), ev.NodeGone(node.name)
    for pod in read("pods", PodJson, partial(translate_pod, scheduler_names={"fairlead"})):
        yield ev.PodSeen(pod), ev.PodGone(pod.uid)
    for kind in STORAGE_KINDS:
        for value in read(kind.plural, kind.schema, kind.translate):
            changed = partial(ev.StorageChanged, kind.value_type, value.name)
            yield changed(value), changed(None)
