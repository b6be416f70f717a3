"""Reservations and backfill under the chart's account, and all that it may change in a pod."""

import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from scheduler.sandbox.control_plane import ControlPlane
from tests.chart.cluster import Requester, wait_for_policy
from tests.chart.tools import account_token, install
from tests.cluster.waiting import eventually
from tests.cluster.world import World, queue, queue_file

ACCOUNT = "system:serviceaccount:fairlead:fairlead"
QUEUES = queue_file(queue("a"), queue("short", properties={"pod.maxruntime": "5m"}))
A = {"queue": "root.a"}


@pytest.fixture(scope="module")
def release():
    with ControlPlane() as plane:
        install(plane, queues=QUEUES, settings={"service.reservationDelay": "100ms"})
        wait_for_policy(plane)
        with closing(World(plane)) as world:
            kubeconfig = plane.kubeconfig_for(account_token(plane))
            replica = world.launch(kubeconfig=kubeconfig, namespace="fairlead")
            replica.wait_until_ready()
            yield world, replica
            print(*replica.logged(), sep="\n")


def started_job(world, name, deadline):
    """Returns the metadata of its pods."""
    template = {"spec": world.manifest(name, restartPolicy="Never")["spec"]}
    body = {
        "metadata": {"name": name},
        "spec": {"activeDeadlineSeconds": deadline, "template": template},
    }
    jobs = f"/apis/batch/v1/namespaces/{world.work}/jobs"
    uid = world.api.create(jobs, body)["metadata"]["uid"]
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    world.api.patch(f"{jobs}/{name}/status", {"status": {"startTime": now}})
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": True}
    return {"ownerReferences": [owner]}


def test_a_large_pod_gets_its_turn_while_short_ones_fill_the_gap(release):
    def deadline(name):
        return world.get(name)["spec"].get("activeDeadlineSeconds")

    world, replica = release
    world.node(cpu=4)
    world.pod("old", activeDeadlineSeconds=3600, **A)
    world.binds("old")
    uid = world.pod("large", 4, **A)["metadata"]["uid"]
    eventually(lambda: replica.metric("reserved_nodes"), 1)
    assert "reserved" not in world.waits("large", "Unschedulable")
    (told,) = replica.get(f"/ws/v1/fairlead/why/{world.work}/large").json()["explanations"]
    start = told["start"]
    assert (start["kind"], start["at"]) == ("reserved", pytest.approx(time.time() + 3630, abs=120))
    assert replica.get("/ws/v1/partition/default/node/n1").json()["reservations"] == [uid]

    world.pod("endless", **A)
    world.pod("long-job", metadata=started_job(world, "long", 7200), **A)
    world.pod("brief-job", metadata=started_job(world, "brief", 600), **A)
    world.pod("capped", queue="root.short", activeDeadlineSeconds=9999)
    world.pod("brief", activeDeadlineSeconds=60, **A)
    for name in ("brief-job", "capped", "brief"):
        world.binds(name)
    assert (deadline("capped"), deadline("brief")) == (300, 60)
    assert 480 < deadline("brief-job") <= 600

    for name in ("brief-job", "capped", "brief"):
        world.finish(name)
    world.shows("endless", "1 node(s) were reserved")
    world.finish("old")
    world.binds("large")
    assert (world.node_of("endless"), world.node_of("long-job")) == (None, None)
    world.finish("large")
    world.binds("long-job")
    assert deadline("long-job") is None
    assert replica.logged("WARNING") == replica.logged("Traceback") == []


def test_the_account_may_change_only_the_deadline_of_a_waiting_pod(release):
    def denial(name, **patch):
        return Requester(world.plane, ACCOUNT).denial("PATCH", f"{world.pods}/{name}", patch)

    world, _ = release
    gates, deadline = [{"name": "gate"}], {"activeDeadlineSeconds": 5}
    spec = world.pod("waiting", 99, schedulingGates=gates, **A)["spec"]
    (container,) = spec["containers"]
    world.pod("foreign", scheduler="other")
    world.node("n2")
    world.pod("running", **A)
    world.binds("running")
    assert denial("waiting", spec=deadline) is None
    for name in ("foreign", "running"):
        assert "only on its own pods, before they have a node" in denial(name, spec=deadline)
    owner = {"apiVersion": "v1", "kind": "Service", "name": "other", "uid": "other"}
    for patch in (
        {"spec": deadline | {"containers": [container | {"image": "busybox"}]}},
        {"spec": {"tolerations": [*spec["tolerations"], {"operator": "Exists"}]}},
        {"spec": {"schedulingGates": None}},
        {"spec": {"nodeSelector": {"pool": "other"}}},
        {"metadata": {"labels": {"role": "other"}}},
        {"metadata": {"annotations": {"note": "other"}}},
        {"metadata": {"finalizers": ["example.org/keep"]}},
        {"metadata": {"ownerReferences": [owner]}},
    ):
        assert "nothing in a pod but" in (denial("waiting", **patch) or ""), patch
