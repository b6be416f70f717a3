"""Start-up time, memory and failover at Kubernetes' limit of 5,000 nodes and 150,000 pods."""

import argparse
import itertools
import signal
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import large_cluster as large
from benchmarks.cluster import NAMESPACE, pods_in
from benchmarks.contenders import FAIRLEAD, KUBE_SCHEDULER, kube_scheduler_command
from benchmarks.large_store import API_SERVER_GIB, saved_store, server_memory
from benchmarks.limits import Limit, conclude
from benchmarks.probe import Child, Replica
from benchmarks.timeline import API_SERVER_FLAGS, Timeline
from benchmarks.usage import PATIENCE_SECONDS, Usage, memory_guard
from scheduler.sandbox.api import ApiError, Json
from scheduler.sandbox.control_plane import ControlPlane
from scheduler.sandbox.errors import SandboxError

LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/fairlead"
HANDOVER_SECONDS = 2
TAKEOVER_SECONDS_BEFORE_LIST = 15 + 3


class Start(NamedTuple):
    first_bind_seconds: float
    peak_mib: float
    settled_mib: float


class Failover(NamedTuple):
    seconds: float
    list_seconds: float
    peak_mib: float


class Bench:
    def __init__(self, plane: ControlPlane, nodes: int, running: int, pending: int) -> None:
        self._plane, self._nodes, self._pending = plane, nodes, pending
        self._timeline = Timeline(plane.directory)
        self._ours = sum(large.is_ours(large.kind_of(n)) for n in range(running))
        # Beyond the running pods' apps, so that every name is new.
        numbers = itertools.count(running + large.PODS_PER_APP)
        self._numbers = (n for n in numbers if large.is_ours(large.kind_of(n)))
        self._submitted: list[Json] = []
        self._leader: Replica | None = None

    def start(self, contender: str) -> Start:
        """One cold start. Fairlead stays on as the leader for a failover."""
        self._reset()
        wanted = self._timeline.count_binds() + self._pending
        for _ in range(self._pending):
            self._submit()
        self._let_servers_settle()
        if contender == FAIRLEAD.name:
            child = self._leader = Replica(self._plane)
        else:
            child = Child(self._plane, contender, kube_scheduler_command(self._plane))
        with Usage(child.process.pid) as usage:
            child.wait_until(lambda: self._timeline.count_binds() >= wanted, "bind every pod")
            usage.wait_until_quiet()
            settled = usage.resident_bytes()
        if self._leader:
            self._require_all_charged(self._leader)
        else:
            child.kill()
        seconds = self._first_bind_after(child.started) - child.started
        return Start(seconds, max(settled, usage.peak_bytes) / 2**20, settled / 2**20)

    def fail_over(self, how: signal.Signals) -> Failover:
        """Ends the leader while pods arrive, once a new standby is warm."""
        assert self._leader
        standby = Replica(self._plane)
        with Usage(standby.process.pid) as usage:
            list_seconds = standby.wait_until_ready()
            usage.wait_until_quiet()
            old_term = self._term_start()
            for _ in range(5):
                self._submit()
            signalled = time.time()
            self._leader.process.send_signal(how)

            def has_bound() -> bool:
                self._submit()
                term = self._term_start()
                return term > old_term and self._first_bind_after(term) > 0

            standby.wait_until(has_bound, "take over")
            seconds = self._first_bind_after(self._term_start()) - signalled
            standby.wait_until(self._is_all_bound, "bind every pod")
            usage.wait_until_quiet()
        self._leader.kill()
        self._leader = standby
        self._require_all_charged(standby)
        return Failover(seconds, list_seconds, usage.peak_bytes / 2**20)

    def _submit(self) -> None:
        n = next(self._numbers)
        marks = large.marks_of(n, self._nodes)
        pod = large.submitted_pod(large.kind_of(n), marks)
        self._submitted.append(self._plane.api.create(pods_in(marks.namespace), pod)["metadata"])

    def _reset(self) -> None:
        if self._leader:
            self._leader.kill()
            self._leader = None
            self._plane.api.delete(LEASE)
        while self._submitted:
            pod = self._submitted.pop()
            self._plane.api.delete(f"{pods_in(pod['namespace'])}/{pod['name']}")

    def _let_servers_settle(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._is_watch_cache_full():
            if time.monotonic() > deadline:
                raise TimeoutError(f"the API server has not read the pods in {PATIENCE_SECONDS} s")
            time.sleep(1)
        Usage(self._plane.pid_of("kube-apiserver")).wait_until_quiet(cores=0.15)

    def _is_watch_cache_full(self) -> bool:
        try:
            self._plane.api.get("/api/v1/pods", resourceVersion=0, labelSelector="absent")
        except ApiError as error:
            if error.status != 429:
                raise
            return False
        return True

    def _term_start(self) -> float:
        return datetime.fromisoformat(self._plane.api.get(LEASE)["spec"]["acquireTime"]).timestamp()

    def _first_bind_after(self, moment: float) -> float:
        """0 if there is none."""
        return min((at for at in self._timeline.read()[1].values() if at > moment), default=0)

    def _is_all_bound(self) -> bool:
        return {pod["name"] for pod in self._submitted} <= self._timeline.read()[1].keys()

    def _require_all_charged(self, replica: Replica) -> None:
        """A scheduler that skipped pods would be quick and small."""
        charged = replica.scrape().total("queue_allocated", queue="root", resource="pods")
        if charged != (expected := self._ours + len(self._submitted)):
            raise SystemExit(f"Fairlead has charged {charged:.0f} pods, not {expected}.")


def judge(
    ours: list[Start], theirs: list[Start], handover: Failover, takeover: Failover
) -> list[Limit]:
    def against_theirs(figure: str, factor: float) -> Limit:
        own, other = (median(getattr(run, figure) for run in runs) for runs in (ours, theirs))
        return Limit(
            f"{figure}: {own:,.1f} over kube-scheduler's {other:,.1f}", own / other, factor
        )

    return [
        against_theirs("first_bind_seconds", 2),
        against_theirs("peak_mib", 0.5),
        against_theirs("settled_mib", 0.5),
        Limit("handover seconds", handover.seconds, HANDOVER_SECONDS),
        Limit(
            "takeover seconds",
            takeover.seconds,
            TAKEOVER_SECONDS_BEFORE_LIST + takeover.list_seconds,
        ),
    ]


def measure(options: argparse.Namespace, folder: Path) -> list[Limit]:
    running = options.pods - options.pending
    store = saved_store(folder, options.nodes, running)
    # kube-scheduler lists all pods in one request, which may outlast the default minute.
    flags = (*API_SERVER_FLAGS, "--request-timeout=5m")
    with ControlPlane(store, flags, api_server_gib=API_SERVER_GIB) as plane:

        def show(name: str, result: Start | Failover) -> None:
            figures = ", ".join(f"{key} {value:,.2f}" for key, value in result._asdict().items())
            print(f"{name}: {figures} ({server_memory(plane)})", flush=True)

        bench = Bench(plane, options.nodes, running, options.pending)
        starts: dict[str, list[Start]] = {KUBE_SCHEDULER.name: [], FAIRLEAD.name: []}
        for name in [*starts] * options.runs:
            starts[name].append(bench.start(name))
            show(name, starts[name][-1])
        show("handover", handover := bench.fail_over(signal.SIGTERM))
        show("takeover", takeover := bench.fail_over(signal.SIGKILL))
    return judge(starts[FAIRLEAD.name], starts[KUBE_SCHEDULER.name], handover, takeover)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.largest", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5_000)
    parser.add_argument("--pods", type=int, default=150_000, help="running and pending")
    parser.add_argument("--pending", type=int, default=100)
    parser.add_argument("--runs", type=int, default=3, help="starts of each scheduler")
    parser.add_argument("--state", type=Path, metavar="DIR", help="save or reuse the filled store")
    parser.add_argument("--reserve-gib", type=float, default=1.5, help="memory to leave free")
    options = parser.parse_args()
    if options.runs < 1 or not 0 < options.pending < options.pods:
        parser.error("--runs must be at least 1, and --pending above 0 and below --pods")
    # The rest of the nodes' room is for the pods that arrive during a failover.
    if options.nodes < 10 or options.pods > large.MAX_PODS_PER_NODE * options.nodes:
        parser.error(f"--nodes must be at least 10, and 1 for every {large.MAX_PODS_PER_NODE} pods")
    return options


def main() -> int:
    options = parse_options()
    with (
        memory_guard(options.reserve_gib),
        tempfile.TemporaryDirectory(prefix="fairlead-benchmark-") as folder,
    ):
        try:
            return conclude(measure(options, options.state or Path(folder)))
        except (SandboxError, TimeoutError) as error:
            raise SystemExit(str(error)) from None


if __name__ == "__main__":
    sys.exit(main())
