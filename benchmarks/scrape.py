"""The CPU time of a scrape, with 1,000 queues, 5,000 nodes and 100,000 pods."""

import time
from statistics import median

from msgspec.structs import replace

from benchmarks.engine import GI, queue_file, workload
from scheduler.cli.tuning import tune_interpreter
from scheduler.config.loader import load_queue_file
from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured, Engine
from scheduler.engine.views import overview
from scheduler.model import events as ev
from scheduler.model.objects import Namespace, Node
from scheduler.web.metrics import render

PODS, NODES = 100_000, 5_000


def filled(app_size: int, waiting: bool) -> Engine:
    room = {"cpu": 100 if waiting else 40_000, "memory": 80 * GI, "pods": 110}
    events: list[ev.Event | Configured] = [
        Configured(load_queue_file(queue_file(PODS, "fair")).file, Settings()),
        ev.NamespaceSeen(Namespace("default")),
        *(ev.NodeSeen(Node(f"node{index}", room)) for index in range(NODES)),
        *(
            ev.PodSeen(pod if waiting else replace(pod, node=f"node{index % NODES}"))
            for index, pod in enumerate(workload(PODS, app_size))
        ),
        ev.ViewChanged(True),
        ev.LeadershipChanged(True),
    ]
    engine = Engine()
    engine.step(events, now=0)
    # Waiting pods get their reasons a moment later.
    for now in range(3):
        while engine.next_due <= now:
            engine.step([], now)
    return engine


def measure(engine: Engine) -> str:
    held, whole = [], []
    for _ in range(5):
        started = time.thread_time()
        view = overview(engine)
        held.append(time.thread_time() - started)
        lines = len(render(view).splitlines())
        whole.append(time.thread_time() - started)
    return (
        f"{sum(view.waiting.values())} pods wait, {lines} lines, {median(whole) * 1000:.0f} ms, "
        f"{median(held) * 1000:.0f} ms of them on the scheduling thread"
    )


if __name__ == "__main__":
    tune_interpreter()
    for size, wait in ((50, False), (1, False), (1, True)):
        print(f"Apps of {size}: {measure(filled(size, wait))}")
