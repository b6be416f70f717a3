"""How fast a large cluster's scheduler answers questions, and what they cost its binds."""

import argparse
import itertools
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median

from benchmarks import large_cluster as large
from benchmarks.cluster import CONFIG_MAPS, config_map, pods_in
from benchmarks.large_store import API_SERVER_GIB, saved_store
from benchmarks.limits import Limit, conclude
from benchmarks.probe import Replica
from benchmarks.timeline import API_SERVER_FLAGS, Timeline
from benchmarks.usage import Usage, memory_guard
from scheduler.sandbox import objects
from scheduler.sandbox.control_plane import ControlPlane

NAMESPACE = large.NAMESPACE_NAMES[0]
OURS, PARTITION = "/ws/v1/fairlead", "/ws/v1/partition/default"
TREE, APPS = f"{PARTITION}/queues", f"{PARTITION}/applications/active"
ANSWER_MS, SCRAPE_MS, TRIES = 100, 200, 7
PODS_PER_APP = 10
# The dashboard's shortest rest. It rests longer after a slow reply, and these callers do not.
DASHBOARD_SECONDS, SCRAPE_SECONDS = 3, 5
VIEWS = (
    (TREE, f"{OURS}/waiting?limit=3", f"{OURS}/history/root"),
    (TREE,),
    (f"{OURS}/waiting",),
    (f"{APPS}?limit=50&pods=false",),
    (f"{OURS}/node-map",),
)


class Bench:
    """Each round's pods wait in a queue of their own, until its max is lifted."""

    def __init__(self, plane: ControlPlane, rounds: int, size: int) -> None:
        self._plane, self._rounds, self._size = plane, rounds, size
        self._timeline = Timeline(plane.directory)
        self._open_queues(0)
        pods = (self._pod(number, n) for number in range(rounds) for n in range(size))
        plane.api.create_many(pods_in(NAMESPACE), pods)
        self._replica = Replica(plane)
        self._replica.wait_until_ready()
        self._replica.wait_until(
            lambda: self._replica.scrape().total("waiting_pods") == rounds * size,
            "explain every pod",
        )
        self._settle()

    def latencies(self, nodes: int) -> list[Limit]:
        why, last = f"{OURS}/why/{NAMESPACE}", self._size - 1
        running = large.marks_of(0, nodes)
        paths = {
            "why, first in line": f"{why}/r0-0",
            "why, 150th in line": f"{why}/r0-{min(149, last)}",
            "why, last in line": f"{why}/r0-{last}",
            "why, an app": f"{why}/r0-app-0?kind=app",
            "why, a bound pod": f"{why}/{running.name}",
            "the queue tree": TREE,
            "waiting work": f"{OURS}/waiting",
            "the node map": f"{OURS}/node-map",
            "100 apps with their pods": f"{APPS}?limit=100",
            "100 apps of a search": f"{APPS}?limit=100&pods=false&q=job",
            "100 nodes": f"{PARTITION}/nodes?limit=100&pods=false",
            "50 nodes with their pods": f"{PARTITION}/nodes?limit=50",
            "100 users": f"{PARTITION}/usage/users?limit=100",
        }
        limits = [Limit(f"{name}, ms", self._time(path), ANSWER_MS) for name, path in paths.items()]
        return [*limits, Limit("a scrape, ms", self._time("/metrics"), SCRAPE_MS)]

    def cost(self) -> Limit:
        rates: dict[bool, list[float]] = {False: [], True: []}
        # In this order, a drift in the machine's speed hits both alike.
        turns = itertools.cycle([False, True, True, False])
        for number, is_observed in zip(range(self._rounds), turns, strict=False):
            with self._observed() if is_observed else nullcontext():
                rates[is_observed].append(self._bind_rate(number))
            print(f"observed: {is_observed}, {rates[is_observed][-1]:,.0f} binds/s", flush=True)
            self._settle()
        alone, observed = median(rates[False]), median(rates[True])
        name = f"binds/s with five dashboards and a scraper: {observed:,.0f} over {alone:,.0f}"
        return Limit(name, observed / alone, at_least=0.9)

    def _pod(self, number: int, n: int) -> dict[str, object]:
        app, queue = f"r{number}-app-{n // PODS_PER_APP}", f"root.round-{number}"
        return objects.pod(f"r{number}-{n}", "100m", namespace=NAMESPACE, queue=queue, app=app)

    def _open_queues(self, how_many: int) -> None:
        file = large.queues()
        file["partitions"][0]["queues"][0]["queues"] += [
            {"name": f"round-{n}", "resources": {"max": {"pods": self._size * (n < how_many)}}}
            for n in range(self._rounds)
        ]
        self._plane.api.replace(f"{CONFIG_MAPS}/fairlead-configs", config_map(file))

    def _bind_rate(self, number: int) -> float:
        wanted = self._timeline.count_binds() + self._size
        self._open_queues(number + 1)
        self._replica.wait_until(lambda: self._timeline.count_binds() >= wanted, "bind a round")
        bound = self._timeline.read()[1]
        times = [at for name, at in bound.items() if name.startswith(f"r{number}-")]
        return (len(times) - 1) / (max(times) - min(times))

    def _settle(self) -> None:
        self._replica.wait_until(self._has_written_all, "write its conditions and events")
        Usage(self._plane.pid_of("kube-apiserver")).wait_until_quiet(cores=0.2)

    def _has_written_all(self) -> bool:
        time.sleep(2)
        return not self._replica.scrape().total("writes_queued")

    def _time(self, path: str) -> float:
        def once() -> float:
            started = time.perf_counter()
            self._replica.get(path)
            return 1000 * (time.perf_counter() - started)

        return median(once() for _ in range(TRIES))

    @contextmanager
    def _observed(self) -> Iterator[None]:
        stop, failures = threading.Event(), []

        def poll(paths: tuple[str, ...], delay: float, rest: float) -> None:
            try:
                while not stop.wait(delay):
                    delay = rest
                    for path in paths:
                        self._replica.get(path)
            except Exception as error:
                failures.append(error)

        callers = [
            ((f"{OURS}/status", *view), n * DASHBOARD_SECONDS / len(VIEWS), DASHBOARD_SECONDS)
            for n, view in enumerate(VIEWS)
        ]
        callers.append((("/metrics",), SCRAPE_SECONDS / 2, SCRAPE_SECONDS))
        threads = [threading.Thread(target=poll, args=each) for each in callers]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
        if failures:
            raise failures[0]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.observing", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5_000)
    parser.add_argument("--running", type=int, default=68_000, help="realistic pods")
    parser.add_argument("--rounds", type=int, default=8, help="half of them are observed")
    parser.add_argument("--size", type=int, default=4_000, help="waiting pods for each round")
    parser.add_argument("--state", type=Path, metavar="DIR", help="save or reuse the filled store")
    options = parser.parse_args()
    if min(options.rounds, options.size, options.running) < 2:
        parser.error("--rounds, --size and --running must be at least 2")
    with memory_guard(1.5), tempfile.TemporaryDirectory(prefix="fairlead-benchmark-") as folder:
        store = saved_store(options.state or Path(folder), options.nodes, options.running)
        with ControlPlane(store, API_SERVER_FLAGS, api_server_gib=API_SERVER_GIB) as plane:
            bench = Bench(plane, options.rounds, options.size)
            return conclude([*bench.latencies(options.nodes), bench.cost()])


if __name__ == "__main__":
    sys.exit(main())
