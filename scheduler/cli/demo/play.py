"""`fairlead demo`: the real scheduler on a sandbox, where three teams compete for room."""

import signal
import socket
import sys
import time
from importlib.util import find_spec

import urllib3

from scheduler.cli.demo import scenario
from scheduler.cli.demo.screen import Screen
from scheduler.cli.demo.snapshot import Cluster, DemoPod, millicores_in_use, read_cluster, read_pods
from scheduler.sandbox import kubelet, objects
from scheduler.sandbox.api import ApiError
from scheduler.sandbox.binaries import binary
from scheduler.sandbox.control_plane import ControlPlane, free_port
from scheduler.sandbox.errors import SandboxError

USUAL_PORT = 9080
SETTLE_SECONDS = 60.0
# Longer than the scheduler takes to revise the reasons after a burst of binds.
_QUIET_SECONDS = 0.7
_CONTROLLERS = ("job", "cronjob", "deployment", "replicaset", "garbagecollector", "namespace")


def run_demo(keep: bool) -> int:
    """Returns the exit status."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    screen, is_staying = Screen(), False
    try:
        for module in ("cryptography", "rattler"):
            if not find_spec(module):
                raise SandboxError.missing_extra(module)
        screen.say("Starting a real etcd and kube-apiserver on this machine, then Fairlead.")
        with ControlPlane() as plane:
            scenario.fill(plane.api)
            demo = Demo(plane, screen, _usual_port_if_free() if keep else free_port())
            demo.play()
            if keep:
                is_staying = True
                demo.stay()
        screen.heading("To explore this cluster with kubectl, run the demo with --keep.")
    except KeyboardInterrupt:
        print("\nStopped. The sandbox is removed.", file=sys.stderr)
        return 0 if is_staying else 130
    except SandboxError as error:
        print(error, file=sys.stderr)
        return 1
    except (ApiError, urllib3.exceptions.HTTPError) as error:
        print(f"A request to the sandbox's API server failed: {error}", file=sys.stderr)
        return 1
    return 0


class Demo:
    def __init__(self, plane: ControlPlane, screen: Screen, port: int) -> None:
        self._plane = plane
        self._screen = screen
        self._address = f"127.0.0.1:{port}"
        # With -P, a scheduler.py in the user's folder cannot stand in for the package.
        command = [sys.executable, "-P", "-m", "scheduler", "run", f"--listen={self._address}"]
        self._scheduler = plane.spawn("fairlead", [*command, f"--kubeconfig={plane.kubeconfig}"])

    def play(self) -> None:
        api, screen = self._plane.api, self._screen
        cluster = read_cluster(api)
        first = self._settle(cluster)
        screen.heading(
            f"1. {len(cluster.queues)} teams ask for {sum(p.millicores for p in first) // 1000} "
            f"cores, and the {cluster.nodes} nodes have {cluster.millicores // 1000}"
        )
        screen.say("Each gets its guarantee, then spare cores in proportion to it, up to its max.")
        screen.shares(cluster, first)
        screen.jobs(cluster, first, None)
        screen.heading("2. Every waiting pod says why, in its PodScheduled condition")
        screen.reasons(first)

        job = scenario.FINISHING_JOB
        for pod in api.get(scenario.PODS, labelSelector=f"{objects.APP_LABEL}={job}")["items"]:
            kubelet.finish_pod(api, pod)
        freed = millicores_in_use([pod for pod in first if pod.job == job])
        second = self._settle(cluster)
        screen.heading(f"3. The job {job} finishes, and its {freed // 1000} cores are shared out")
        screen.shares(cluster, second)
        screen.jobs(cluster, second, first)

    def stay(self) -> None:
        kubectl = binary("kubectl")
        self._plane.start_controller_manager(*_CONTROLLERS)
        self._screen.invitation(self._plane.kubeconfig, kubectl, f"http://{self._address}/")
        while True:
            self._tend(pause=0.5)

    def _settle(self, cluster: Cluster) -> list[DemoPod]:
        """Wait until the cluster is full, every other pod has a reason, and nothing changes."""
        deadline = time.monotonic() + SETTLE_SECONDS
        pods: list[DemoPod] = []
        changed_at = 0.0
        while (now := time.monotonic()) < deadline:
            self._tend(pause=0.1)
            if (latest := read_pods(self._plane.api)) != pods:
                pods, changed_at = latest, time.monotonic()
            elif (
                now - changed_at > _QUIET_SECONDS
                and millicores_in_use(pods) == cluster.millicores
                and all(pod.is_running or pod.reason for pod in pods)
            ):
                return pods
        raise self._failure(f"has not placed or explained every pod after {SETTLE_SECONDS:.0f} s")

    def _tend(self, pause: float) -> None:
        time.sleep(pause)
        if (status := self._scheduler.poll()) is not None:
            raise self._failure(f"exited with status {status}")
        kubelet.sync_pods(self._plane.api)

    def _failure(self, what: str) -> SandboxError:
        return SandboxError(f"Fairlead {what}. Its log ends:\n{self._plane.log_tail('fairlead')}")


def _usual_port_if_free() -> int:
    try:
        socket.create_server(("127.0.0.1", USUAL_PORT)).close()
    except OSError:
        return free_port()
    return USUAL_PORT
