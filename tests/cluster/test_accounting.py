"""What nodes and queues count, as pods and nodes come, change and go."""

import json

from tests.cluster.waiting import eventually, stays
from tests.cluster.world import NODES, queue, queue_file


def test_a_node_that_returns_is_not_empty(world):
    world.node(cpu=8)
    world.pod("foreign", 2, scheduler="default-scheduler", nodeName="n1")
    world.pod("ours", 3)
    replica = world.start()
    world.binds("ours")

    world.api.delete(f"{NODES}/n1")
    replica.wait_for("nodes", 0)
    world.node(cpu=8)
    replica.wait_for("nodes", 1)

    world.pod("four", 4)
    assert "at most 3 free" in world.waits("four", "Unschedulable")
    assert replica.cores() == 3
    world.delete("four")
    world.pod("three", 3)
    world.binds("three")


def resize(world, name, cpu):
    container = {"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}
    world.api.patch(
        f"{world.pods}/{name}/resize", {"spec": {"containers": [container]}}, "strategic"
    )


def report_size(world, name, cpu):
    held = {"cpu": str(cpu)}
    container = {"name": "main", "resources": {"requests": held}, "allocatedResources": held}
    world.set_status(name, phase="Running", containerStatuses=[container])


def test_charges_follow_a_resize(world):
    world.configure(queue_file(queue("a", max=6)))
    world.node(cpu=16)
    world.pod("elastic", 4, queue="root.a")
    replica = world.start()
    world.binds("elastic")
    report_size(world, "elastic", 4)

    resize(world, "elastic", 8)
    replica.wait_for_cores(8, "root.a")
    report_size(world, "elastic", 8)
    world.pod("new", 2, queue="root.a")
    world.waits("new", "QueueMax")

    resize(world, "elastic", 3)
    stays(world.states, {"elastic": "bound", "new": "QueueMax"})
    report_size(world, "elastic", 3)
    world.binds("new")
    assert replica.cores("root.a") == 5
    assert "deletionTimestamp" not in world.get("elastic")["metadata"]


def test_a_terminating_pod_holds_its_room(world):
    world.node(cpu=4)
    world.pod("old", 3)
    replica = world.start()
    world.binds("old")

    assert world.delete("old", grace=40)["metadata"]["deletionTimestamp"]
    world.pod("new", 2)
    assert "at most 1 free" in world.waits("new", "Unschedulable")
    assert replica.cores() == 3

    world.delete("old")
    world.binds("new")
    assert replica.cores() == 2


def test_succeeded_and_failed_pods_give_their_room_back(world):
    world.node(cpu=1)
    for name in ("first", "second", "third"):
        world.pod(name)
    replica = world.start()
    eventually(
        world.states, {"first": "bound", "second": "Unschedulable", "third": "Unschedulable"}
    )

    world.finish("first", "Succeeded")
    world.binds("second")
    world.finish("second", "Failed")
    world.binds("third")
    assert replica.cores() == 1


def test_running_pods_outlive_their_queue(world):
    world.configure(queue_file(queue("old"), queue("new")))
    world.node(cpu=8)
    world.many_pods("old", 2, 2, queue="root.old")
    replica = world.start()
    eventually(world.tally, {"bound": 2})
    replica.stop()

    world.configure(queue_file(queue("new")))
    world.many_pods("new", 3, 2, queue="root.new")
    replica = world.start()
    eventually(world.tally, {"bound": 4, "Unschedulable": 1})
    assert (replica.cores("root.new"), replica.cores()) == (4, 8)


def test_label_edits_and_restarts_do_not_move_a_charge(world):
    limit = {"limit": "analyst", "users": ["analyst"], "maxresources": {"vcore": 3}}
    world.configure(queue_file(queue("a", limits=[limit]), queue("b")))
    world.node(cpu=16)
    world.pod("p", 3, queue="root.a", app="job", user="analyst", groups=["lab"])
    replica = world.start()
    world.binds("p")
    record = world.get("p")["metadata"]["annotations"]
    assert (record["fairlead/queue"], record["fairlead/app"]) == ("root.a", "job")
    assert json.loads(record["fairlead/user"]) == {"user": "analyst", "groups": ["lab"]}

    moved = world.manifest("p", queue="root.b", app="other", user="intern")
    world.api.patch(f"{world.pods}/p", {"metadata": moved["metadata"]})
    world.pod("before", queue="root.a", user="analyst")
    world.waits("before", "UserLimit")
    assert (replica.cores("root.a"), replica.cores("root.b")) == (3, 0)

    replica.stop()
    replica = world.start()
    world.pod("after", queue="root.a", user="analyst")
    world.waits("after", "UserLimit")
    assert (replica.cores("root.a"), replica.cores("root.b")) == (3, 0)


def test_other_schedulers_pods_take_node_room_but_no_quota(world):
    world.node(cpu=4)
    replica = world.start()
    world.pod("theirs-waiting", 1, scheduler="default-scheduler")
    world.pod("theirs-running", 3, scheduler="default-scheduler", nodeName="n1")
    world.pod("ours", 2)
    assert "at most 1 free" in world.waits("ours", "Unschedulable")
    assert replica.cores() == 0

    world.finish("theirs-running")
    world.binds("ours")
    assert world.states()["theirs-waiting"] is None


def test_a_pod_that_names_its_own_node_is_charged_to_its_queue(world):
    world.configure(queue_file(queue("a", max=4)))
    world.node(cpu=16)
    replica = world.start()
    world.pod("pinned", 5, queue="root.a", nodeName="n1")
    world.pod("next", 1, queue="root.a")
    assert "with 0 left" in world.waits("next", "QueueMax")
    assert replica.cores("root.a") == 5
