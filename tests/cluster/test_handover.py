"""What a new leader waits for before it binds, and how an old one's writes are fenced."""

import threading

from tests.cluster.proxy import after, fail
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import UNRESERVED

POD_VERSION = "fairlead/pod-version"


def notes_on_lease(world):
    return world.api.get(world.lease)["metadata"].get("annotations", {})


def stop_unseen(world, leader, standby_link):
    """Returns the released Lease's annotations, and only then lets the standby take it."""
    unreachable = standby_link.on("lease", fail(503))
    eventually(lambda: unreachable.hits)
    leader.stop()
    notes = notes_on_lease(world)
    assert not world.holder()
    unreachable.lift()
    return notes


def pair_with_a_bind_that_the_standby_has_missed(world, link):
    """The standby knows of pod b alone, and of room for it."""
    world.configure(keys=UNRESERVED)
    old, new = world.start(), world.start(proxy=link)
    world.pod("b", 3, nodeSelector={"ready": "yes"})
    world.waits("b", "Unschedulable")
    new.wait_for("queue_pending", 3, queue="root", resource="cpu")
    link.hold("pods")
    world.node(cpu=4)
    world.pod("a", 3)
    world.binds("a")
    world.api.patch("/api/v1/nodes/n1", {"metadata": {"labels": {"ready": "yes"}}})
    return old, new


def test_on_a_quiet_cluster_the_standby_binds_without_a_new_list(world, proxy):
    world.node()
    old, _ = world.start(), world.start(proxy=proxy)
    world.pod("first")
    world.binds("first")
    # Other kinds move the cluster's version past anything that a watch of pods will show.
    world.node("n2")
    notes = stop_unseen(world, old, proxy)
    assert notes[POD_VERSION] == world.get("first")["metadata"]["resourceVersion"]

    world.pod("second")
    world.binds("second")
    assert len(proxy.seen("list pods")) == 1
    assert POD_VERSION not in notes_on_lease(world)


def test_a_lagging_standby_waits_for_the_last_bind(world, proxy):
    old, new = pair_with_a_bind_that_the_standby_has_missed(world, proxy)
    old.stop()
    new.wait_for("leader", 1)
    stays(lambda: proxy.seen("bind"), [])
    proxy.release("pods")
    world.pod("small")
    world.binds("small")
    assert (world.node_of("b"), new.cores()) == (None, 4)


def test_a_watch_that_never_catches_up_is_replaced_by_a_list(world, proxy):
    old, new = pair_with_a_bind_that_the_standby_has_missed(world, proxy)
    world.pod("small", nodeSelector={"pool": "late"})
    old.stop()
    world.node("n2", 1, labels={"pool": "late"})
    assert world.binds("small") == "n2"
    assert (world.node_of("b"), new.cores(), len(proxy.seen("list pods"))) == (None, 4, 2)


def test_a_leader_that_has_not_caught_up_vouches_for_nothing(world, proxy):
    old, new = pair_with_a_bind_that_the_standby_has_missed(world, proxy)
    proxy.on("list pods", fail(503))
    old.stop()
    new.wait_for("leader", 1)
    new.stop()
    assert (world.holder(), POD_VERSION in notes_on_lease(world)) == ("", False)


def test_a_leader_that_has_not_seen_its_own_bind_vouches_for_nothing(world, proxy):
    world.node()
    replica = world.start(proxy=proxy)
    proxy.on("bind", after(lambda: proxy.hold("pods")))
    world.pod("p")
    world.binds("p")
    replica.stop()
    assert (world.holder(), POD_VERSION in notes_on_lease(world)) == ("", False)


def test_after_a_kill_the_standby_lists_once_and_counts_the_last_bind(world, proxy):
    old, new = pair_with_a_bind_that_the_standby_has_missed(world, proxy)
    old.process.kill()
    old.exit_status()
    world.pod("small")
    world.binds("small")
    assert (world.node_of("b"), new.cores(), len(proxy.seen("list pods"))) == (None, 4, 2)


def test_no_write_may_take_until_the_lease_could_change_hands(world, proxy):
    world.node()
    replica = world.start(proxy=proxy)
    world.wait_until_saved()
    gone = threading.Event()
    proxy.on("lease", after(lambda: gone.wait(30)))
    proxy.on("bind", fail(429, retry_after=1))
    # Every renewal that has succeeded began before this one.
    since = len(proxy.seen("lease"))
    stuck_at = eventually(lambda: proxy.seen("lease")[since:])[0].at
    world.pod("p")
    replica.wait_for("leader", 0)
    gone.set()
    binds = proxy.seen("bind")
    ends = [bind.at + int(bind.query["timeout"].removesuffix("s")) for bind in binds]
    assert len(binds) > 2
    assert max(ends) < stuck_at + 15


def test_a_second_instance_in_the_same_namespace_is_told_why_it_stands_by(world):
    world.start()
    other = world.start("--scheduler-name=gpu")
    eventually(lambda: other.logged("each need a --namespace of their own"))


def test_a_leader_whose_view_stays_stale_makes_way(world, proxy):
    world.node()
    proxy.on("list nodes", fail(503))
    stuck = world.launch(proxy=proxy, program=("tests.cluster.planted", "impatience"))
    eventually(lambda: stuck.logged("Leading as"))
    world.start()
    world.pod("p")
    world.binds("p")
    assert (stuck.metric("leader"), proxy.seen("bind")) == (0, [])
    assert len(stuck.logged("Leaving the Lease")) == 1


def test_a_start_outlasts_a_lost_request(world, proxy):
    lost = proxy.on("access check", fail(503), times=2)
    world.start(proxy=proxy)
    assert lost.hits == 2
