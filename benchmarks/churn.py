"""Whether Fairlead's memory stays flat and its buffers bounded while work comes and goes."""

import argparse
import itertools
import math
import os
import sched
import sys
import time
from collections import Counter
from collections.abc import Callable
from statistics import median

import psutil

from benchmarks.churn_jobs import PODS_PER_JOB, Stories, Story, define_pod_groups, queues
from benchmarks.cluster import CONFIG_MAPS, NAMESPACE, NODES, install_config
from benchmarks.limits import Limit, conclude
from benchmarks.probe import Replica, Scrape
from scheduler.sandbox import kubelet, objects
from scheduler.sandbox.control_plane import ControlPlane
from scheduler.sandbox.errors import SandboxError

Sample = dict[str, float]

SAMPLE_SECONDS, KUBELET_SECONDS, RELOAD_SECONDS, NEW_NODE_SECONDS = 3, 2, 10, 3
SAMPLES_PER_LINE = 20
LASTING_NODES = 20
BUFFERS = ("inbox_depth", "writes_queued", "binds_in_flight")
# A buffer may hold the pods of so many seconds.
BUFFER_SECONDS = 10
MEMORY_GROWTH_PERCENT = 3
# An app lingers for 30 s after its last pod.
DRAIN_SECONDS = 45
EMPTY_AT_END = (
    *("queue_allocated", "queue_pending", "queue_apps", "waiting_pods", "gangs", "holds"),
    *BUFFERS,
)


class Churn:
    def __init__(self, plane: ControlPlane, replica: Replica, rate: float) -> None:
        self.samples: list[Sample] = []
        self._api, self._replica, self._rate = plane.api, replica, rate
        self._process = psutil.Process(replica.process.pid)
        self._stories = Stories(plane.api)
        self._agenda = sched.scheduler()
        self._started = self._end = time.monotonic()

    def run(self, seconds: float) -> None:
        """Returns once every story has ended."""
        stories, nodes = self._stories, (f"spot-{n}" for n in itertools.count())
        cores = math.ceil(self._rate)
        for n in range(LASTING_NODES):
            self._api.create(NODES, objects.node(f"node-{n}", cores, f"{4 * cores}Gi"))
        self._end = time.monotonic() + seconds
        self._every(PODS_PER_JOB / self._rate, lambda: self._tell(stories.job()))
        self._every(NEW_NODE_SECONDS, lambda: self._tell(stories.node(next(nodes), cores)))
        self._every(KUBELET_SECONDS, lambda: kubelet.sync_pods(self._api))
        self._every(RELOAD_SECONDS, stories.reload)
        self._every(SAMPLE_SECONDS, self._sample)
        self._agenda.run()
        for node in self._api.get(NODES)["items"]:
            self._api.delete(f"{NODES}/{node['metadata']['name']}")

    def leftovers(self) -> Sample:
        """What Fairlead still shows once everything is deleted, and it has had time to notice."""
        deadline = time.monotonic() + DRAIN_SECONDS
        while True:
            left = _leftovers(self._replica.scrape())
            # Only Fairlead's stand-ins could remain.
            left["pods"] = len(self._api.get("/api/v1/pods")["items"])
            if not any(left.values()) or time.monotonic() > deadline:
                return left
            time.sleep(1)

    def _every(self, seconds: float, act: Callable[[], None]) -> None:
        def repeat(due: float) -> None:
            if time.monotonic() < self._end:
                act()
                self._agenda.enterabs(due + seconds, 0, repeat, (due + seconds,))

        self._agenda.enter(0, 0, repeat, (time.monotonic(),))

    def _tell(self, story: Story) -> None:
        if (pause := next(story, None)) is not None:
            self._agenda.enter(pause, 0, self._tell, (story,))

    def _sample(self) -> None:
        scrape = self._replica.scrape()
        sample = {
            "seconds": time.monotonic() - self._started,
            "created": self._stories.pods_created,
            "bound": scrape.total("binds_total", outcome="bound"),
            "evicted": scrape.total("evictions_total"),
            "reloads": scrape.total("config_loads_total", result="loaded"),
            "mib": self._process.memory_info().rss / 2**20,
            "files": self._process.num_fds(),
            "series": len(scrape.series),
            **{name: scrape.total(name) for name in (*BUFFERS, "gangs", "holds", "waiting_pods")},
        }
        if len(self.samples) % SAMPLES_PER_LINE == 0:
            print(", ".join(f"{key} {round(n, 1):g}" for key, n in sample.items()), flush=True)
        self.samples.append(sample)


def _leftovers(scrape: Scrape) -> Sample:
    left = {name: sum(abs(each.value) for each in scrape.named(name)) for name in EMPTY_AT_END}
    paths = {each.labels["queue"] for each in scrape.named("queue_apps")}
    return left | {
        "nodes": scrape.total("nodes"),
        "dynamic queues": sum(path.startswith("root.dynamic.") for path in paths),
        "dropped queues": sum(path.startswith("root.edition-") for path in paths) - 1,
    }


def judge(samples: list[Sample], leftovers: Sample, rate: float) -> list[Limit]:
    """The first fifth of the run is warm-up. The second fifth is compared with the last."""
    fifth, last = max(1, len(samples) // 5), samples[-1]

    def growth(name: str) -> tuple[str, float]:
        windows = (samples[fifth : 2 * fifth], samples[-fifth:])
        early, late = (median(sample[name] for sample in window) for window in windows)
        return f"{name}: % growth from {early:,.1f} to {late:,.1f}", 100 * (late / early - 1)

    def highest(name: str) -> float:
        return max(sample[name] for sample in samples)

    return [
        Limit(*growth("mib"), MEMORY_GROWTH_PERCENT),
        # These two wander with the connection pool and with the queues of the moment.
        Limit(*growth("files"), 50),
        Limit(*growth("series"), 15),
        *(Limit(f"highest {name}", highest(name), BUFFER_SECONDS * rate) for name in BUFFERS),
        *(Limit(f"{name} at the end", value, 0) for name, value in leftovers.items()),
        # An idle scheduler would be flat too.
        Limit("pods created a second", last["created"] / last["seconds"], at_least=0.9 * rate),
        Limit("share of them bound", last["bound"] / last["created"], at_least=0.6),
        Limit("config loads", last["reloads"], at_least=3),
        *(
            Limit(f"highest {name}", highest(name), at_least=1)
            for name in ("evicted", "gangs", "holds", "waiting_pods")
        ),
    ]


def _cpu_seconds(pids: dict[str, int]) -> Counter[str]:
    return Counter({name: sum(psutil.Process(pid).cpu_times()[:2]) for name, pid in pids.items()})


def measure(minutes: float, rate: float) -> tuple[list[Sample], Sample]:
    with ControlPlane() as plane:
        install_config(plane.api, queues(0))
        # The ring of events must be full before memory is compared.
        small_ring = {"event.ringBufferCapacity": "1000"}
        plane.api.create(
            CONFIG_MAPS, objects.config_map("fairlead-defaults", NAMESPACE, small_ring)
        )
        define_pod_groups(plane.api)
        replica = Replica(plane)
        replica.wait_until_ready()
        churn = Churn(plane, replica, rate)
        pids = {name: plane.pid_of(name) for name in ("kube-apiserver", "etcd")}
        pids |= {"fairlead": replica.process.pid, "this driver": os.getpid()}
        before, started = _cpu_seconds(pids), time.monotonic()
        churn.run(60 * minutes)
        for name, seconds in (_cpu_seconds(pids) - before).items():
            print(f"{name} used {seconds / (time.monotonic() - started):.2f} cores", flush=True)
        return churn.samples, churn.leftovers()


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.churn", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=10, help="pods a second (default 10)")
    options = parser.parse_args()
    if options.minutes < 0.2 or options.rate < 5:
        parser.error("--minutes must be at least 0.2 and --rate at least 5")
    try:
        return conclude(judge(*measure(options.minutes, options.rate), options.rate))
    except SandboxError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    sys.exit(main())
