"""The commands work as installed, without the checkout or the development tools."""

import re
import socket
import subprocess
from importlib.metadata import distributions

import pytest
from packaging.utils import canonicalize_name

from scheduler.sandbox import objects
from scheduler.sandbox.binaries import binary
from scheduler.sandbox.control_plane import ControlPlane
from tests.chart.cluster import Scheduler
from tests.chart.tools import ROOT
from tests.chart.workloads import PODS


def test_image_has_a_numeric_user_other_than_root(image):
    assert re.fullmatch(r"[1-9]\d*:[1-9]\d*", image.user)


def test_image_holds_only_pinned_packages(image):
    (folder,) = image.root.glob("opt/fairlead/lib/*/site-packages")
    installed = {
        canonicalize_name(package.name): package.version
        for package in distributions(path=[str(folder)])
    }
    pins = re.findall(r"^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    del installed["fairlead-scheduler"]
    assert installed.items() <= {(canonicalize_name(name), version) for name, version in pins}


def test_image_holds_the_whole_dashboard(image):
    def files(package):
        folder = package / "web" / "dashboard"
        return {path.relative_to(folder) for path in folder.rglob("*.*")}

    (package,) = image.root.glob("opt/fairlead/lib/*/site-packages/scheduler")
    assert files(package) == files(ROOT / "scheduler") != set()


@pytest.mark.parametrize("installation", ["from_image", "from_git_with_extra"])
def test_run_binds_a_pod(request, installation):
    fairlead = request.getfixturevalue(installation)
    with ControlPlane() as plane:
        plane.api.create("/api/v1/nodes", objects.node("only"))
        plane.api.create(PODS, objects.pod("first", cpu=1))
        scheduler = Scheduler(plane, [*fairlead, "run", "--namespace=default"], plane.kubeconfig)
        node = scheduler.until(lambda: plane.api.get(f"{PODS}/first")["spec"].get("nodeName"))
    assert node == "only"


@pytest.mark.parametrize("installation", ["from_wheel_with_extra", "from_git_with_extra"])
def test_demo_runs_with_the_extra(request, installation):
    fairlead = request.getfixturevalue(installation)
    demo = subprocess.run([*fairlead, "demo"], capture_output=True, text=True, timeout=600)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "root." in demo.stdout


def test_kubectl_finds_the_plugin_and_its_completion(from_wheel_with_extra, tmp_path):
    def kubectl(*arguments):
        path = str(from_wheel_with_extra[0].parent)
        variables = {"PATH": path, "HOME": str(tmp_path), "KUBECONFIG": str(tmp_path / "none")}
        command = [binary("kubectl"), *arguments]
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        why = kubectl("fairlead", "why", "job/nightly", "-n", "team", "--server", url)
    assert (why.returncode, why.stderr) == (1, f"error: Cannot reach {url}: Connection refused.\n")
    assert kubectl("__complete", "fairlead", "qu").stdout.splitlines()[0] == "queues"


def test_demo_names_the_missing_extra(from_image):
    demo = subprocess.run([*from_image, "demo"], capture_output=True, text=True, timeout=60)
    assert demo.returncode == 1
    assert "[sandbox]" in demo.stderr
    assert "Traceback" not in demo.stderr
