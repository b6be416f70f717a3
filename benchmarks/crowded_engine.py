"""The engine alone, placing constrained pods beside many that run. Prints one JSON object."""

import argparse
import json
import time

import msgspec
from msgspec.structs import replace

from benchmarks.checks import find_problems
from benchmarks.engine import place_all
from benchmarks.rule_checks import find_broken_rules
from benchmarks.rule_workloads import PODS_PER_APP, spread_and_anti_affinity
from benchmarks.workloads import Workload
from scheduler.cli.tuning import tune_interpreter
from scheduler.config.loader import load_queue_file
from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured, Engine
from scheduler.kube.schema import NodeJson, PodJson
from scheduler.kube.translate_cluster import translate_node
from scheduler.kube.translate_pod import translate_pod
from scheduler.model import events as ev
from scheduler.model.objects import Namespace
from scheduler.sandbox.api import Json


def start_engine(workload: Workload) -> Engine:
    engine = Engine()
    nodes = (translate_node(msgspec.convert(node, NodeJson)) for node in workload.nodes)
    engine.step(
        [
            Configured(load_queue_file(json.dumps(workload.queue_file)).file, Settings()),
            ev.NamespaceSeen(Namespace("default")),
            *map(ev.NodeSeen, nodes),
            ev.ViewChanged(True),
        ],
        now=0,
    )
    return engine


def schedule(engine: Engine, pods: list[Json]) -> float:
    """Writes each pod's node into it. Returns the seconds from admission to confirmation."""
    by_uid = {pod["metadata"].setdefault("uid", pod["metadata"]["name"]): pod for pod in pods}
    bodies = (msgspec.json.decode(msgspec.json.encode(pod), type=PodJson) for pod in pods)
    arrivals = [ev.PodSeen(translate_pod(body, {"fairlead"})) for body in bodies]

    started = time.perf_counter()
    binds = place_all(engine, arrivals)
    engine.step((ev.PodSeen(replace(b.pod, node=b.node, record=b.record)) for b in binds), now=0)
    seconds = time.perf_counter() - started

    for bind in binds:
        by_uid[bind.pod.uid]["spec"]["nodeName"] = bind.node
    return seconds


def measure(pods: int, running: int, nodes: int) -> dict[str, float]:
    running -= running % PODS_PER_APP
    workload = spread_and_anti_affinity(nodes, running + pods)
    engine = start_engine(workload)
    # The engine places these too, since it then keeps counting all their selectors.
    schedule(engine, workload.pods[:running])
    new_pods = workload.pods[running:]
    seconds = schedule(engine, new_pods)
    problems = find_problems(workload.nodes, workload.pods, None)
    if problems := problems + find_broken_rules(workload.nodes, new_pods, {}):
        raise SystemExit(f"{len(problems)} problems: {problems[:5]}")
    return {"end_to_end_per_second": pods / seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=10_000)
    parser.add_argument("--running", type=int, default=100_000)
    parser.add_argument("--nodes", type=int, default=5_000)
    tune_interpreter()
    print(json.dumps(measure(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
