"""The engine alone: no API server, no JSON. Prints one JSON object."""

import argparse
import json
import random
import time
from collections.abc import Iterator

from msgspec.structs import replace

from scheduler.cli.tuning import tune_interpreter
from scheduler.config.loader import load_queue_file
from scheduler.config.settings import Settings
from scheduler.engine.audit import audit
from scheduler.engine.engine import Configured, Engine
from scheduler.model import events as ev
from scheduler.model.effects import Bind
from scheduler.model.objects import Claim, Identity, Namespace, Node, Pod
from scheduler.model.shape import Shape

GI = 2**30
PARENTS, LEAVES_PER_PARENT, USERS = 25, 40, 200


def queue_file(pods: int, node_order: str) -> str:
    """Every leaf has a guarantee, a max and a user limit. All are checked; none is reached."""
    room = {"vcore": 4 * pods, "memory": f"{16 * pods}Gi"}
    leaf = {
        "resources": {"max": room, "guaranteed": {"vcore": max(1, pods // 1000)}},
        "limits": [{"users": ["*"], "maxresources": room}],
    }
    leaves = [{"name": f"q{index}", **leaf} for index in range(LEAVES_PER_PARENT)]
    parents = [
        {"name": f"p{index}", "resources": {"max": room}, "queues": leaves}
        for index in range(PARENTS)
    ]
    root = {"name": "root", "submitacl": "*", "queues": parents}
    return json.dumps({"partitions": [{"queues": [root], "nodesortpolicy": {"type": node_order}}]})


def workload(pods: int, app_size: int) -> Iterator[Pod]:
    choose = random.Random(1)
    shapes = [
        Shape((("cpu", cpu), ("memory", memory * GI), ("pods", 1)))
        for cpu in (250, 500, 1000, 2000)
        for memory in (1, 2, 4)
    ]
    for first in range(0, pods, app_size):
        user = Identity(f"user{choose.randrange(USERS)}", ("staff",))
        queue = f"root.p{choose.randrange(PARENTS)}.q{choose.randrange(LEAVES_PER_PARENT)}"
        claim, shape = Claim(user, "", f"app{first}", queue, user), choose.choice(shapes)
        for index in range(first, min(pods, first + app_size)):
            name = f"pod{index}"
            yield Pod(name, "default", name, shape, claim=claim, created=index // 1000, priority=0)


def place_all(engine: Engine, arrivals: list[ev.Event]) -> list[Bind]:
    placed: list[Bind] = []
    events = [*arrivals, ev.LeadershipChanged(True)]
    while binds := [effect for effect in engine.step(events, now=0) if isinstance(effect, Bind)]:
        placed += binds
        events = [ev.BindAnswered(bind.pod.uid) for bind in binds]
    return placed


def measure(pods: int, nodes: int, app_size: int, node_order: str) -> dict[str, float]:
    # Nodes grow with the workload, so that it fills about three quarters of their cpu.
    each = -(-pods // nodes)
    room = {"cpu": 1250 * each + 2000, "memory": 4 * (each + 1) * GI, "pods": 4 * each + 10}
    engine = Engine()
    engine.step(
        [
            Configured(load_queue_file(queue_file(pods, node_order)).file, Settings()),
            ev.NamespaceSeen(Namespace("default")),
            *(ev.NodeSeen(Node(f"node{index}", room)) for index in range(nodes)),
            ev.ViewChanged(True),
        ],
        now=0,
    )
    arrivals = [ev.PodSeen(pod) for pod in workload(pods, app_size)]

    started = time.perf_counter()
    engine.step(arrivals, now=0)
    admitted = time.perf_counter()
    placed = place_all(engine, [])
    decided = time.perf_counter()

    bound = [ev.PodSeen(replace(bind.pod, node=bind.node, record=bind.record)) for bind in placed]
    confirming = time.perf_counter()
    engine.step(bound, now=0)
    total = decided - started + time.perf_counter() - confirming

    overfilled = [
        host.name
        for host in engine.nodes.hosts.values()
        if any(amount > room[name] for name, amount in host.used.items())
    ]
    if problems := [*audit(engine), *overfilled] or len(placed) != pods:
        raise SystemExit(f"Placed {len(placed)} of {pods} pods. Problems: {problems}")
    return {
        "placements_per_second": pods / (decided - admitted),
        "end_to_end_per_second": pods / total,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=100_000)
    parser.add_argument("--nodes", type=int, default=5_000)
    parser.add_argument("--app-size", type=int, default=50)
    parser.add_argument("--node-order", choices=["fair", "binpacking"], default="fair")
    tune_interpreter()
    print(json.dumps(measure(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
