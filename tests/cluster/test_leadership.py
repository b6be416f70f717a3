"""The Lease: one binder at a time, through handovers, partitions and pauses."""

import signal
import threading
import time

from tests.cluster.proxy import after, fail, lose_request
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import UNRESERVED

RENEW_DEADLINE_SECONDS = 10
WRITES = ("bind", "condition", "event", "state")


def test_a_standby_is_ready_and_silent_until_the_leader_hands_over(world, proxy):
    world.node(cpu=20)
    leader = world.start()
    first_holder = world.holder()
    standby = world.start(proxy=proxy)
    world.many_pods("p", 20)
    world.pod("waiting")
    eventually(world.tally, {"bound": 20, "Unschedulable": 1})
    standby.wait_for_cores(20)
    assert (leader.metric("leader"), standby.metric("leader")) == (1, 0)
    assert {request.method for request in proxy.requests} == {"GET"}

    # The standby cannot reach the Lease for a moment, so that its released state can be read.
    unreachable = proxy.on("lease", fail(503))
    eventually(lambda: unreachable.hits)
    leader.stop()
    assert not world.holder()
    unreachable.lift()
    standby.wait_for("leader", 1)
    lease = world.api.get(world.lease)["spec"]
    assert lease["holderIdentity"] not in ("", first_holder)
    assert (lease["leaseDurationSeconds"], lease["leaseTransitions"]) == (15, 1)

    world.finish("p-0")
    world.binds("waiting")
    assert len(proxy.seen("bind")) == 1


def test_a_standby_that_stops_leaves_the_lease_alone(world):
    world.start()
    holder = world.holder()
    standby = world.start()
    standby.process.send_signal(signal.SIGINT)
    assert standby.exit_status() == 0
    assert world.holder() == holder


def test_the_lease_is_released_only_after_the_binds_in_flight(world, proxy):
    world.node()
    replica = world.start(proxy=proxy)
    go_on = threading.Event()
    bind = proxy.on("bind", after(lambda: go_on.wait(60)))
    world.pod("in-flight")
    eventually(lambda: bind.hits)

    replica.process.terminate()
    eventually(lambda: replica.logged("Stopping"))
    world.pod("too-late")
    stays(lambda: bool(world.holder()), True)
    go_on.set()
    assert replica.exit_status() == 0
    assert world.states() == {"in-flight": "bound", "too-late": None}
    assert not world.holder()


def test_the_lease_is_kept_at_exit_while_a_bind_may_still_land(world, proxy):
    world.node()
    replica = world.start(proxy=proxy)
    proxy.on("bind", lose_request)
    world.pod("p")
    world.waits("p", "BindDelayed")
    replica.stop()
    assert world.holder()


def test_a_leader_that_is_cut_off_stops_and_its_successor_catches_up(world):
    world.configure(keys=UNRESERVED)
    old_link, new_link = world.proxy(), world.proxy()
    old = world.start(proxy=old_link)
    new = world.start(proxy=new_link)
    # The standby will know of this pod alone, and of room for it.
    world.pod("b", 3, nodeSelector={"ready": "yes"})
    new.wait_for("queue_pending", 3, queue="root", resource="cpu")
    new_link.hold("pods")
    world.node(cpu=4)
    world.pod("a", 3)
    world.binds("a")
    world.api.patch("/api/v1/nodes/n1", {"metadata": {"labels": {"ready": "yes"}}})

    # This bind is resent every second for as long as the old leader thinks that it leads.
    throttle = old_link.on("bind", fail(429, retry_after=1))
    world.pod("small", "500m")
    eventually(lambda: throttle.hits)
    mend = old_link.black_hole()
    cut_at = time.monotonic()

    old.wait_for("leader", 0)
    new.wait_for("leader", 1)
    world.binds("small")
    assert new.cores() == 3.5
    stays(lambda: world.node_of("b"), None)
    # The margin allows for a request that was under way at the deadline.
    last_write = max(request.at for request in old_link.seen(*WRITES))
    assert last_write < cut_at + RENEW_DEADLINE_SECONDS + 2
    assert last_write < new_link.seen("bind")[0].at

    mend()
    throttle.lift()
    new.stop()
    world.finish("a")
    world.binds("b")
    assert (old.metric("leader"), old.cores()) == (1, 3.5)


def test_a_paused_leader_wakes_as_a_standby(world, proxy):
    world.node(cpu=4)
    old = world.start(proxy=proxy)
    new = world.start()
    world.wait_until_saved()
    old.process.send_signal(signal.SIGSTOP)
    # On waking it finds these in its watch, and an empty node.
    world.pod("a", 3)
    world.pod("b", 3)
    world.pod("invalid", annotations={"yunikorn.apache.org/user.info": "?"})
    eventually(world.states, {"a": "bound", "b": "Unschedulable", "invalid": "InvalidAnnotation"})
    holder, writes = world.holder(), proxy.seen(*WRITES)

    old.process.send_signal(signal.SIGCONT)
    old.wait_for("leader", 0)
    old.wait_for_cores(3)
    stays(lambda: (world.holder(), proxy.seen(*WRITES)), (holder, writes))

    new.stop()
    world.finish("a")
    world.binds("b")


def test_a_leader_steps_down_when_another_holds_the_lease(world):
    world.node()
    replica = world.start()
    world.api.patch(world.lease, {"spec": {"holderIdentity": "someone-else"}})
    replica.wait_for("leader", 0)
    world.pod("p")
    replica.wait_for("queue_pending", 1, queue="root", resource="cpu")
    stays(world.states, {"p": None})

    world.api.patch(world.lease, {"spec": {"holderIdentity": ""}})
    world.binds("p")


def test_a_leader_rides_out_failed_renewals_and_a_deleted_lease(world, proxy):
    replica = world.start(proxy=proxy)
    holder = world.holder()
    proxy.on("lease", fail(500), times=2)
    world.api.delete(world.lease)
    leases = world.lease.rpartition("/")[0]
    eventually(lambda: world.api.get(leases)["items"])
    assert world.holder() == holder
    assert replica.metric("leader") == 1
    assert not replica.logged("Lost the Lease")


def test_without_election_no_lease_is_touched(world, proxy):
    world.node()
    world.pod("p")
    replica = world.start("--no-leader-election", proxy=proxy)
    world.binds("p")
    replica.stop()
    assert not proxy.seen("lease")
