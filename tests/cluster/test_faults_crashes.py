"""The API server, etcd and the scheduling thread each come to an end."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import urllib3

from scheduler.sandbox.api import ApiError
from scheduler.sandbox.control_plane import ControlPlane
from tests.cluster.faults import Site, warnings
from tests.cluster.waiting import eventually


@pytest.fixture(scope="module")
def plane():
    """Not the shared one, whose other users expect it to stay up."""
    with ControlPlane() as running:
        yield running


@pytest.fixture
def site(plane):
    with closing(Site(plane)) as site:
        yield site
    for replica in site.replicas:
        print("Log of a scheduler:", *replica.logged()[-60:], sep="\n")


def submit_through_the_outage(site, count):
    def exists(name):
        with suppress(urllib3.exceptions.HTTPError):
            try:
                return site.pod(name, "100m")
            except ApiError as error:
                return error.status == 409

    for number in range(count):
        eventually(lambda number=number: exists(f"p-{number}"))


@pytest.mark.parametrize(
    ("server", "ending", "has_standby"),
    [
        pytest.param("kube-apiserver", signal.SIGKILL, True, id="API server killed"),
        pytest.param("kube-apiserver", signal.SIGTERM, False, id="API server stopped"),
        pytest.param("etcd", signal.SIGKILL, True, id="etcd killed"),
    ],
)
def test_a_server_restarts_in_the_middle_of_a_burst(site, server, ending, has_standby):
    site.replica = leader = site.start()
    replicas = [leader, site.start(proxy=site.link)] if has_standby else [leader]
    site.pod("old", 1)
    site.binds("old")
    for replica in replicas:
        replica.wait_for_cores(1)
    # The standby can learn of this and of the burst only from the restarted server.
    site.link.hold("pods")
    site.delete("old")

    with ThreadPoolExecutor(1) as thread:
        burst = thread.submit(submit_through_the_outage, site, 60)
        eventually(lambda: leader.metric("binds_total") > 5)
        with site.plane.outage(server, ending):
            site.link.cut("pods")
            if server == "etcd":
                # The API server's cache keeps the watches alive, but the Lease cannot be renewed.
                leader.wait_for("leader", 0)
            else:
                site.halts("pods", "Cannot connect")
        burst.result()

    eventually(site.tally, {"bound": 40, "Unschedulable": 20})
    site.delete(next(name for name, state in site.states().items() if state == "bound"))
    eventually(site.tally, {"bound": 40, "Unschedulable": 19})
    for replica in replicas:
        replica.wait_until_ready()
        replica.wait_for_cores(4)
        replica.wait_for("queue_pending", 1.9, queue="root", resource="cpu")
        assert len(warnings(replica)) <= 15
        assert not replica.logged("Traceback")
    assert sum(replica.metric("leader") for replica in replicas) == 1


@pytest.mark.parametrize("bug", ["failure", "loop"])
def test_a_broken_scheduling_thread_ends_the_process_and_frees_the_lease(site, bug):
    replica = site.open(program=("tests.cluster.planted", bug))
    site.pod("poison")
    assert replica.exit_status() == 1
    assert not site.holder()
    assert replica.logged(f"in planted_{bug}")


def test_an_object_that_cannot_be_translated_is_skipped(site):
    site.pod("poison", 0)
    replica = site.open(program=("tests.cluster.planted", "translation"))
    skipped = replica.metric("unreadable_objects_total", kind="pods")
    site.set_status("poison", message="changed")
    replica.wait_for("unreadable_objects_total", skipped + 1, kind="pods")
    site.change()
    states = {"big": "bound", "new": "bound", "huge": "Unschedulable", "poison": None}
    eventually(site.states, states)
    assert (replica.probe("/readyz"), replica.cores()) == (200, 8)
    assert len(replica.logged(f"Skipping {site.work}/poison of the pods")) == 1
    assert replica.logged("in planted_failure")
