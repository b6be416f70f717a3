"""A large cluster through the real translation and the engine, with no API server.

Prints one JSON object. The pods are those of `benchmarks.largest`, without managedFields.
Seconds are CPU time.
"""

import argparse
import json
import resource
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
import psutil

from benchmarks import large_cluster as large
from benchmarks.engine import place_all
from benchmarks.usage import memory_guard
from scheduler.cli.tuning import tune_interpreter
from scheduler.config.loader import load_queue_file
from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured, Engine
from scheduler.kube.mirror import Hooks, Mirror
from scheduler.kube.schema import NodeJson, PodJson
from scheduler.kube.translate_cluster import translate_node
from scheduler.kube.translate_pod import translate_pod
from scheduler.model import events as ev
from scheduler.model.objects import Namespace

PAGE_SIZE = 1000


def pod_bodies(numbers: Iterable[int], nodes: int, *, running: bool) -> Iterator[bytes]:
    stamps = [_pod_stamp(kind, nodes, running) for kind in range(large.KINDS)]
    return (stamps[large.kind_of(n)](large.marks_of(n, nodes)) for n in numbers)


def _pod_stamp(kind: int, nodes: int, running: bool) -> Callable[[large.Marks], bytes]:
    marks = large.marks_of(0, nodes)
    pod = large.submitted_pod(kind, marks)
    metadata = pod["metadata"]
    metadata |= {"uid": marks.uid, "resourceVersion": "1"}
    metadata["creationTimestamp"] = "2025-01-06T08:00:00Z"
    pod["spec"]["priority"] = 0
    if running:
        metadata["annotations"] |= large.record(kind, marks)
        pod["spec"]["nodeName"] = marks.node
        pod["status"] = large.running_status(pod, marks)
    return large.stamp(msgspec.json.encode(pod), marks)


def node_bodies(nodes: int) -> Iterator[bytes]:
    for node in map(large.node, range(nodes)):
        node["metadata"]["resourceVersion"] = "1"
        yield msgspec.json.encode(node)


class Loader:
    """Keeps its mirrors, as the scheduler does. Making the JSON is not timed."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._mirrors: list[Mirror[Any, Any]] = []

    def nodes(self, bodies: Iterator[bytes]) -> list[ev.Event]:
        return self._list("nodes", NodeJson, translate_node, ev.NodeSeen, bodies)

    def pods(self, bodies: Iterator[bytes]) -> list[ev.Event]:
        names = {"fairlead"}
        return self._list("pods", PodJson, lambda b: translate_pod(b, names), ev.PodSeen, bodies)

    def _list(
        self, plural: str, schema: Any, translate: Any, seen: Any, bodies: Iterator[bytes]
    ) -> list[ev.Event]:
        events: list[ev.Event] = []
        hooks = Hooks(lambda: None, print)
        mirror = Mirror(plural, schema, translate, lambda v: events.append(seen(v)), print, hooks)
        self._mirrors.append(mirror)
        while page := [msgspec.Raw(body) for body in islice(bodies, PAGE_SIZE)]:
            self.seconds += _timed(mirror.add_page, page)
        self.seconds += _timed(mirror.end_list, "1", True)
        return events


def _timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def measure(nodes: int, pods: int, pending: int) -> dict[str, float]:
    running, process = pods - pending, psutil.Process()
    engine, loader = Engine(), Loader()
    file = load_queue_file(json.dumps(large.queues())).file
    namespaces = (ev.NamespaceSeen(Namespace(name)) for name in large.NAMESPACE_NAMES)
    engine.step([Configured(file, Settings()), *namespaces], now=0)

    empty = process.memory_info().rss
    charging = _load(engine, loader.nodes(node_bodies(nodes)))
    with_nodes = process.memory_info().rss
    charging += _load(engine, loader.pods(pod_bodies(range(running), nodes, running=True)))
    charging += _load(engine, [ev.ViewChanged(True)])
    loaded, translating = process.memory_info().rss, loader.seconds

    ours = (n for n in range(running, 2 * pods + 100) if large.is_ours(large.kind_of(n)))
    _load(engine, loader.pods(pod_bodies(islice(ours, pending), nodes, running=False)))
    started = time.process_time()
    placed = len(place_all(engine, []))
    placing = time.process_time() - started
    if (charged := len(engine.ledger.grants)) != pods:
        raise SystemExit(f"Placed {placed} of {pending} pods, and charged {charged} of {pods}.")
    return {
        "translate_seconds": translating,
        "charge_seconds": charging,
        "placements_per_second": pending / placing,
        "bytes_per_node": (with_nodes - empty) / nodes,
        "bytes_per_pod": (loaded - with_nodes) / running,
        "settled_mib": process.memory_info().rss / 2**20,
        "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10,
    }


def _load(engine: Engine, events: list[ev.Event]) -> float:
    seconds = _timed(engine.step, events, 0)
    events.clear()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.large_engine", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5_000)
    parser.add_argument("--pods", type=int, default=150_000, help="running and pending")
    parser.add_argument("--pending", type=int, default=20_000)
    options = parser.parse_args()
    if options.nodes < 1 or not 0 < options.pending < options.pods:
        parser.error("--nodes must be at least 1, and --pending above 0 and below --pods")
    tune_interpreter()
    with memory_guard(reserve_gib=1):
        print(json.dumps({key: round(n, 2) for key, n in measure(**vars(options)).items()}))


if __name__ == "__main__":
    main()
