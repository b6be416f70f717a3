"""One run of one contender, measured from outside in the same way for all."""

import gc
import json
import os
import random
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from benchmarks.batch_checks import find_needless_victims, find_split_gangs, find_victims
from benchmarks.cases import Arrival, Case, EngineTrial
from benchmarks.checks import count_within_quota, find_problems
from benchmarks.cluster import NODES, PODS, SavedCluster
from benchmarks.contenders import Contender
from benchmarks.rule_checks import find_broken_rules
from benchmarks.timeline import API_SERVER_FLAGS, Timeline
from benchmarks.usage import Usage
from benchmarks.workloads import ONLY_QUEUE
from scheduler.sandbox import objects
from scheduler.sandbox.api import CONNECTIONS, Json
from scheduler.sandbox.control_plane import ControlPlane

STEADY_PODS_PER_SECOND = 200
IDLE_PAUSE_SECONDS = (0.01, 0.03)
STALL_SECONDS = 60
WARM_UP_POD = objects.pod("warm-up", 1, "1Gi", queue=ONLY_QUEUE)
# It asks for nothing, so a full cluster has room for it.
WEIGHTLESS_POD = objects.pod("warm-up", queue=ONLY_QUEUE)


@dataclass(frozen=True)
class Run:
    case: str
    contender: str
    figures: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def run_on_cluster(case: Case, cluster: SavedCluster, contender: Contender) -> Run:
    with ControlPlane(cluster.state, API_SERVER_FLAGS) as plane:
        trial = _Trial(plane, cluster, contender)
        try:
            figures = trial.measure(case.arrival)
        except (TimeoutError, ChildProcessError) as error:
            log = plane.log_tail(contender.name)
            return Run(case.name, contender.name, problems=[f"{error}. Its log ends:\n{log}"])
        outcome, problems = trial.check()
        return Run(case.name, contender.name, figures | outcome, problems)


def run_engine(trial: EngineTrial, scale: float) -> Run:
    sizes = (f"--{option}={round(size * scale)}" for option, size in trial.sizes.items())
    command = [sys.executable, "-m", trial.module, *sizes, *trial.options]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        return Run(trial.case, trial.name, problems=[process.stderr])
    return Run(trial.case, trial.name, json.loads(process.stdout))


class _Trial:
    def __init__(self, plane: ControlPlane, cluster: SavedCluster, contender: Contender) -> None:
        self._plane = plane
        self._name = contender.name
        self._command = contender.command(plane, cluster)
        self._timeline = Timeline(plane.directory)
        self._pods = cluster.workload.pods
        self._workload = cluster.workload
        self._queue_file = cluster.workload.queue_file if contender.knows_quotas else None
        placeable = self._without_excused(self._pods)
        self._expected_binds = (
            count_within_quota(placeable, self._queue_file) if self._queue_file else len(placeable)
        )

    def measure(self, arrival: Arrival) -> dict[str, float]:
        self._let_machine_settle()
        started = time.time()
        self._process = self._plane.spawn(self._name, self._command)
        with Usage(self._process.pid) as usage:
            if arrival is Arrival.BACKLOG:
                figures = self._measure_backlog(usage, started)
            elif arrival is Arrival.BURST:
                figures = self._measure_burst(usage)
            else:
                figures = self._measure_arrivals(usage, arrival)
        self._require_alive()
        self._process.kill()
        return figures | {"peak_mib": usage.peak_bytes / 2**20, "events": self._count_events()}

    def check(self) -> tuple[dict[str, float], list[str]]:
        """The figures that only the final state shows, and its faults."""
        nodes, pods = (self._plane.api.get(path)["items"] for path in (NODES, PODS))
        victims = find_victims(self._workload.running, pods)
        problems = [
            *find_problems(nodes, self._without_excused(pods), self._queue_file),
            *find_broken_rules(nodes, pods, self._workload.storage),
            *find_split_gangs(pods),
            # Only Fairlead promises this. A rival's waste shows in its figure.
            *(find_needless_victims(nodes, pods, victims) if self._queue_file else ()),
        ]
        return {"victims": len(victims)} if self._workload.running else {}, problems

    def _without_excused(self, pods: list[Json]) -> list[Json]:
        excused = self._workload.unplaceable
        return [
            p for p in pods if p["spec"].get("nodeName") or p["metadata"]["name"] not in excused
        ]

    def _let_machine_settle(self) -> None:
        gc.collect()
        os.sync()  # Or the copy of the saved state would be flushed during etcd's own writes.
        Usage(os.getpid()).wait_until_quiet(window=0.5, cores=0.1)

    def _measure_backlog(self, usage: Usage, started: float) -> dict[str, float]:
        self._wait_for_binds(self._expected_binds)
        usage.wait_until_quiet()
        _, bound = self._timeline.read()
        return {
            "bound": len(bound),
            "binds_per_second": _rate(bound),
            "first_bind_seconds": min(bound.values()) - started,
            "last_bind_seconds": max(bound.values()) - started,
            "cpu_ms_per_pod": 1000 * usage.cpu_seconds() / len(bound),
        }

    def _warm_up(self, usage: Usage, pod: Json) -> float:
        """A first bind proves readiness in the same way for all. Returns the CPU time so far."""
        self._plane.api.create(PODS, pod)
        self._wait_for_binds(1)
        usage.wait_until_quiet()
        return usage.cpu_seconds()

    def _measure_burst(self, usage: Usage) -> dict[str, float]:
        cpu_before = self._warm_up(usage, WEIGHTLESS_POD)
        self._plane.api.create_many(PODS, self._pods)
        self._wait_for_binds(1 + self._expected_binds)
        usage.wait_until_quiet()

        created, bound = self._timeline.read()
        del bound[WEIGHTLESS_POD["metadata"]["name"]]
        return {
            "bound": len(bound),
            "all_bound_seconds": max(bound.values()) - min(created[name] for name in bound),
            "cpu_ms_per_pod": 1000 * (usage.cpu_seconds() - cpu_before) / len(bound),
        }

    def _measure_arrivals(self, usage: Usage, arrival: Arrival) -> dict[str, float]:
        cpu_before = self._warm_up(usage, WARM_UP_POD)
        if arrival is Arrival.STEADY:
            self._submit_steadily()
        else:
            self._submit_one_at_a_time()
        self._wait_for_binds(1 + self._expected_binds)
        usage.wait_until_quiet()

        created, bound = self._timeline.read()
        del bound[WARM_UP_POD["metadata"]["name"]]
        waits = [1000 * (bound[name] - created[name]) for name in bound]
        percentiles = statistics.quantiles(waits, n=100, method="inclusive")
        return {
            "bound": len(bound),
            "binds_per_second": _rate(bound),
            "p50_ms": percentiles[49],
            "p99_ms": percentiles[98],
            "cpu_ms_per_pod": 1000 * (usage.cpu_seconds() - cpu_before) / len(bound),
        }

    def _submit_steadily(self) -> None:
        start, replies = time.monotonic(), []
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            for n, pod in enumerate(self._pods):
                time.sleep(max(0, start + n / STEADY_PODS_PER_SECOND - time.monotonic()))
                replies.append(threads.submit(self._plane.api.create, PODS, pod))
        for reply in replies:
            reply.result()

    def _submit_one_at_a_time(self) -> None:
        # Uneven pauses cannot fall into step with a contender's timers.
        pauses = random.Random(0)
        for binds, pod in enumerate(self._pods, start=2):
            self._plane.api.create(PODS, pod)
            self._wait_for_binds(binds, poll_seconds=0.005)
            time.sleep(pauses.uniform(*IDLE_PAUSE_SECONDS))

    def _wait_for_binds(self, wanted: int, poll_seconds: float = 0.25) -> None:
        seen, progress_at = 0, time.monotonic()
        while (binds := self._timeline.count_binds()) < wanted:
            self._require_alive()
            if binds > seen:
                seen, progress_at = binds, time.monotonic()
            elif time.monotonic() - progress_at > STALL_SECONDS:
                raise TimeoutError(f"bound {binds} of {wanted}, then none for {STALL_SECONDS} s")
            time.sleep(poll_seconds)

    def _require_alive(self) -> None:
        if self._process.poll() is not None:
            raise ChildProcessError(f"exited with status {self._process.returncode}")

    def _count_events(self) -> int:
        page = self._plane.api.get("/api/v1/namespaces/default/events", limit=1)
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)


def _rate(bound: dict[str, float]) -> float:
    return (len(bound) - 1) / (max(bound.values()) - min(bound.values()))
