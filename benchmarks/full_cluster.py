"""An engine on a full cluster, with a virtual clock and an API server that answers at once."""

import json
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from benchmarks.rule_workloads import HOSTNAME, PODS_PER_APP
from scheduler.config.loader import load_queue_file
from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured, Engine
from scheduler.kube.schema import PodJson
from scheduler.kube.translate_pod import translate_pod
from scheduler.model import effects as fx
from scheduler.model import events as ev
from scheduler.model.objects import Claim, Identity, Namespace, Node, Pod, Record
from scheduler.model.shape import Shape
from scheduler.sandbox.api import Json

GI = 2**30
PODS_PER_NODE, RACKS, TEAMS = 20, 50, 50
RACK = "example.com/rack"
# Guaranteed the whole cluster, and empty at the start.
CLAIMANT = "root.claimant"
# Of virtual time. The default preemption delay takes half of it.
PATIENCE_SECONDS = 60
# Room is reserved only at the end, so that what cannot start stays hopeless until then.
_SETTINGS = Settings(reservation_delay=PATIENCE_SECONDS + 1)
_EPOCH = 1_800_000_000
_ROOM = {"cpu": 1000 * PODS_PER_NODE, "memory": 4 * PODS_PER_NODE * GI, "pods": 110}
_SHAPES = [Shape((("cpu", 1000), ("memory", size * GI), ("pods", 1))) for size in (1, 2, 3)]


class FullCluster:
    """Pods of one core fill every node. Each team is guaranteed all but `spare` of what it uses."""

    def __init__(
        self,
        node_count: int,
        spare: Callable[[int], int] = lambda millicores: millicores // 2,
        stopwatch: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.nodes = [f"node-{n}" for n in range(node_count)]
        self.rack_of = {name: n * RACKS // node_count for n, name in enumerate(self.nodes)}
        self.pods = {pod.uid: pod for pod in _running_pods(self.nodes)}
        self.binds: dict[str, str] = {}
        self.victims: list[Pod] = []
        self.problems: list[str] = []
        self.longest_step = 0.0
        self.engine = Engine()
        self._stopwatch = stopwatch
        self._now = float(_EPOCH)
        self._millicores = Counter(dict.fromkeys(self.nodes, _ROOM["cpu"]))
        self._inbox: list[ev.Event] = [
            Configured(load_queue_file(self._queue_file(spare)).file, _SETTINGS),
            ev.NamespaceSeen(Namespace("default")),
            *(
                ev.NodeSeen(Node(name, _ROOM, {HOSTNAME: name, RACK: f"rack-{rack}"}))
                for name, rack in self.rack_of.items()
            ),
            *map(ev.PodSeen, self.pods.values()),
            ev.ViewChanged(True),
            ev.LeadershipChanged(True),
        ]
        self.run(1)

    def submit(self, bodies: Iterable[Json]) -> None:
        for body in bodies:
            body["metadata"]["uid"] = body["metadata"]["name"]
            decoded = msgspec.json.decode(msgspec.json.encode(body), type=PodJson)
            self._see(replace(translate_pod(decoded, {"fairlead"}), created=int(self._now)))

    def free(self, cores_by_node: dict[str, int]) -> None:
        """Ends so many of the pods that filled each node."""
        left = Counter(cores_by_node)
        for pod in list(self.pods.values()):
            if left[pod.node] and pod.uid not in self.binds:
                left[pod.node] -= 1
                self._remove(pod)
        self.run(1)

    def churn(self) -> None:
        """A pod of the first node ends and its like arrives, so whatever waits looks again."""
        old = next(pod for pod in self.pods.values() if pod.node == self.nodes[0])
        self._remove(old)
        name = f"{old.name}-next"
        self._see(replace(old, uid=name, name=name, node="", record=None, created=int(self._now)))

    def run(self, seconds: float) -> None:
        """The clock advances by what each step took, and skips the time between steps."""
        end = self._now + seconds
        while self._now < end and (self._inbox or self.engine.next_due < end):
            events, self._inbox = self._inbox, []
            if not events:
                self._now = max(self._now, self.engine.next_due)
            started = self._stopwatch()
            effects = self.engine.step(events, self._now)
            took = self._stopwatch() - started
            self.longest_step = max(self.longest_step, took)
            self._now += max(took, 1e-4)
            for effect in effects:
                self._answer(effect)
        self._now = max(self._now, end)

    def _answer(self, effect: fx.Effect) -> None:
        match effect:
            case fx.Bind(pod=pod, node=node, record=record, progress=progress):
                self.binds[pod.uid] = node
                self._millicores[node] += _millicores(pod)
                if self._millicores[node] > _ROOM["cpu"]:
                    self.problems.append(f"{pod.name} overfills {node}")
                self._inbox.append(ev.BindAnswered(pod.uid))
                self._see(replace(pod, node=node, record=record, progress=progress))
            case fx.Evict(victims=victims):
                for victim in victims:
                    self.victims.append(victim.pod)
                    self._remove(victim.pod)

    def _see(self, pod: Pod) -> None:
        self.pods[pod.uid] = pod
        self._inbox.append(ev.PodSeen(pod))

    def _remove(self, pod: Pod) -> None:
        del self.pods[pod.uid]
        self._millicores[pod.node] -= _millicores(pod)
        self._inbox.append(ev.PodGone(pod.uid))

    def _queue_file(self, spare: Callable[[int], int]) -> str:
        sizes = Counter(pod.record.queue for pod in self.pods.values() if pod.record)
        guarantees = {queue: 1000 * n - spare(1000 * n) for queue, n in sizes.items()}
        guarantees[CLAIMANT] = _ROOM["cpu"] * len(self.nodes)
        queues = [
            {"name": path.removeprefix("root."), "resources": {"guaranteed": {"vcore": f"{n}m"}}}
            for path, n in guarantees.items()
        ]
        root = {"name": "root", "submitacl": "*", "queues": queues}
        return json.dumps({"partitions": [{"queues": [root]}]})


def _running_pods(nodes: list[str]) -> Iterable[Pod]:
    choose = random.Random(1)
    # In no order, so that victims of one age or team do not conveniently share a node.
    seats = choose.sample(nodes * PODS_PER_NODE, len(nodes) * PODS_PER_NODE)
    for first in range(0, len(seats), PODS_PER_APP):
        team, app, shape = choose.randrange(TEAMS), f"app-{first}", choose.choice(_SHAPES)
        user, queue, labels = Identity(f"user-{team}"), f"root.team-{team}", {"app": app}
        claim, record = Claim(user, "", app, queue, user), Record(queue, app, user)
        created = _EPOCH - len(seats) + first
        for n, node in enumerate(seats[first : first + PODS_PER_APP], first):
            name = f"running-{n}"
            yield Pod(name, "default", name, shape, node, claim, record, created, 0, labels=labels)


def _millicores(pod: Pod) -> int:
    return dict(pod.shape.request)["cpu"]
