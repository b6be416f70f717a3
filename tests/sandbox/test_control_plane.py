import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from scheduler.sandbox.api import Api, ApiError
from scheduler.sandbox.control_plane import ControlPlane, free_port
from scheduler.sandbox.objects import config_map, node, pod

OWNER = """
import time
from scheduler.sandbox.control_plane import ControlPlane
with ControlPlane() as plane:
    plane.spawn("shell", ["sh", "-c", "sleep 600 & wait"])
    print(plane.directory, flush=True)
    time.sleep(600)
"""


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_objects_can_be_created_changed_and_deleted(plane):
    pods = "/api/v1/namespaces/default/pods"
    created = plane.api.create_many(
        pods, [pod(f"trip-{n}", "1", queue="root.trip", scheduler="nobody") for n in range(3)]
    )
    assert [item["metadata"]["name"] for item in created] == ["trip-0", "trip-1", "trip-2"]

    plane.api.patch(f"{pods}/trip-1", {"metadata": {"labels": {"trip": "yes"}}}, kind="strategic")
    listed = plane.api.get(pods, labelSelector="trip=yes")["items"]
    assert [item["metadata"]["labels"] for item in listed] == [
        {"trip": "yes", "yunikorn.apache.org/queue": "root.trip"}
    ]

    for n in range(3):
        plane.api.delete(f"{pods}/trip-{n}")
    with pytest.raises(ApiError, match='pods "trip-1" not found') as refusal:
        plane.api.get(f"{pods}/trip-1")
    assert refusal.value.status == 404


def test_a_service_account_without_roles_is_refused(plane):
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    plane.api.create(accounts, {"metadata": {"name": "roleless"}})
    token = plane.api.create(f"{accounts}/roleless/token", {"spec": {}})["status"]["token"]
    with pytest.raises(ApiError) as refusal:
        Api(plane.url, plane.ca_file, token).get("/api/v1/nodes")
    plane.api.delete(f"{accounts}/roleless")
    assert refusal.value.status == 403


def test_only_the_api_server_has_a_port_and_the_folder_is_private(plane):
    listening = [
        (child.name(), f"https://{connection.laddr.ip}:{connection.laddr.port}")
        for child in psutil.Process().children()
        if child.name() in ("etcd", "kube-apiserver") and Path(child.cwd()) == plane.directory
        for connection in child.net_connections("tcp")
        if connection.status == psutil.CONN_LISTEN
    ]
    assert listening == [("kube-apiserver", plane.url)]
    assert plane.directory.stat().st_mode & 0o777 == 0o700


def test_a_free_port_is_not_handed_out_twice():
    # Among this many ports picked at random, some would almost surely be equal.
    ports = [free_port() for _ in range(400)]
    assert len(set(ports)) == len(ports)
    socket.create_server(("127.0.0.1", ports[0])).close()


def test_children_see_the_plane_and_no_proxy(plane, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "unusable")
    plane.spawn("env", ["sh", "-c", "echo $KUBECONFIG ${HTTPS_PROXY-none}"]).wait()
    assert plane.log_tail("env") == f"{plane.kubeconfig} none"


def test_controllers_run_and_an_exception_cleans_up():
    with pytest.raises(ZeroDivisionError), ControlPlane() as own:
        manager = own.start_controller_manager("job")
        template = {"spec": pod("any", restartPolicy="Never")["spec"]}
        job = {"metadata": {"name": "work"}, "spec": {"parallelism": 2, "template": template}}
        own.api.create("/apis/batch/v1/namespaces/default/jobs", job)
        eventually(lambda: len(own.api.get("/api/v1/pods")["items"]) == 2)
        raise ZeroDivisionError
    assert (manager.returncode, own.directory.exists()) == (-signal.SIGKILL, False)


def test_a_plane_starts_from_saved_state(tmp_path):
    with ControlPlane() as first:
        first.api.create("/api/v1/nodes", node("kept", cpu=8))
        first.api.create("/api/v1/namespaces/default/configmaps", config_map("a", "default", {}))
        first.stop_and_save(tmp_path / "state")
    with ControlPlane(tmp_path / "state") as second:
        assert second.api.get("/api/v1/nodes/kept")["status"]["allocatable"]["cpu"] == "8"


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_nothing_outlives_the_owner(name):
    # A test run in the background inherits ignored signals, which a terminal's would not.
    defaults = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", defaults + OWNER], stdout=subprocess.PIPE
    ) as owner:
        directory = Path(os.fsdecode(owner.stdout.readline().strip()))
        children = psutil.Process(owner.pid).children(recursive=True)
        names = {child.name() for child in children}
        owner.send_signal(getattr(signal, name))
    assert {"etcd", "kube-apiserver"} <= names
    eventually(lambda: not any(map(is_running, children)) and not directory.exists())
