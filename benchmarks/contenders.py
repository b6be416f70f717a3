"""How each contender is started. All of them hold the plane's administrator token."""

import compileall
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass

import scheduler
from benchmarks.cluster import NAMESPACE, SavedCluster
from scheduler.sandbox.binaries import binary
from scheduler.sandbox.control_plane import ControlPlane, free_port


@dataclass(frozen=True)
class Contender:
    name: str
    command: Callable[[ControlPlane, SavedCluster], list[str]]
    knows_quotas: bool = False


def kube_scheduler_command(plane: ControlPlane) -> list[str]:
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 10**6, "burst": 10**6},
        "leaderElection": {"leaderElect": False},
        # The default plugins under Fairlead's name, so that both get the very same pods.
        "profiles": [{"schedulerName": "fairlead"}],
    }
    path = plane.directory / "kube-scheduler.json"
    path.write_text(json.dumps(config))
    return [str(binary("kube-scheduler")), f"--config={path}", "--secure-port=0"]


def _bare_loop(plane: ControlPlane, cluster: SavedCluster) -> list[str]:
    orders = {
        "url": plane.url,
        "ca_file": str(plane.ca_file),
        "token": plane.token,
        "placement": cluster.placement,
    }
    path = plane.directory / "bare-loop.json"
    path.write_text(json.dumps(orders))
    return [sys.executable, "-m", "benchmarks.bare_loop", str(path)]


def fairlead_command(plane: ControlPlane, port: int) -> list[str]:
    # As pip does when it installs the package. A checkout may have no bytecode.
    compileall.compile_dir(scheduler.__path__[0], quiet=1)
    return [
        *(sys.executable, "-m", "scheduler", "run"),
        *("--kubeconfig", str(plane.kubeconfig)),
        *("--namespace", NAMESPACE),
        *("--listen", f"127.0.0.1:{port}"),
    ]


KUBE_SCHEDULER = Contender("kube-scheduler", lambda plane, _: kube_scheduler_command(plane))
BARE_LOOP = Contender("bare-loop", _bare_loop)
FAIRLEAD = Contender(
    "fairlead", lambda plane, _: fairlead_command(plane, free_port()), knows_quotas=True
)
CONTENDERS = (KUBE_SCHEDULER, BARE_LOOP, FAIRLEAD)
