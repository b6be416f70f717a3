"""Gangs that their pods declare, with no PodGroup definition installed."""

import json

from tests.cluster.gangs import bound, create_gang, in_task_group, names, stand_ins, task_group
from tests.cluster.policies import MESSAGE, forbid
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import queue, queue_file


def test_two_gangs_never_split_the_cluster_and_a_large_one_waits_for_nodes(world):
    world.node("n1")
    world.node("n2")
    replica = world.start()
    for index in range(3):
        for app in "ab":
            world.pod(f"{app}-{index}", 2, **in_task_group(app, "all", task_group("all", 3, 2)))
    expected = dict.fromkeys(names("a", 3), "bound") | dict.fromkeys(names("b", 3), "Unschedulable")
    eventually(world.states, expected)
    assert replica.cores() == 6
    assert [replica.metric("gangs", state=state) for state in ("running", "waiting")] == [1, 1]
    for name in names("a", 3):
        world.finish(name)
    eventually(world.tally, {"bound": 6})
    for name in world.all_pods():
        world.delete(name)
    replica.wait_for("gangs", 0)

    create_gang(world, "large", 4, cpu=4)
    eventually(world.tally, {"Unschedulable": 4})
    world.node("n3")
    replica.wait_for("nodes", 3)
    stays(world.tally, {"Unschedulable": 4})
    world.node("n4")
    eventually(world.tally, {"bound": 4})


def test_drivers_leave_room_for_their_executors(world):
    world.configure(queue_file(queue("q", max=8)))
    world.node(cpu=100)
    replica = world.start()
    declared = task_group("driver", 1), task_group("executor", 3)
    for app in "wxyz":
        world.pod(app, queue="root.q", **in_task_group(app, "driver", *declared))
    eventually(world.states, {"w": "bound", "x": "bound", "y": "QueueMax", "z": "QueueMax"})
    assert (replica.metric("holds"), replica.cores("root.q")) == (6, 8)

    for app in "wx":
        world.many_pods(app, 3, **in_task_group(app, "executor"))
    eventually(world.tally, {"bound": 8, "QueueMax": 2})
    assert (replica.metric("holds"), replica.cores("root.q")) == (0, 8)
    for name in ("x", *names("x", 3)):
        world.finish(name)
    world.binds("y")
    world.waits("z", "QueueMax")
    assert stand_ins(world) == {}


def test_holds_outlive_a_restart_and_end_with_their_app_or_their_time(world):
    def launch(app, timeout):
        declared = task_group("driver", 1, 2), task_group("executor", 3, 2)
        world.pod(app, 2, **in_task_group(app, "driver", *declared, timeout=timeout))
        world.binds(app)
        world.pod(f"{app}-executor", 2, **in_task_group(app, "executor"))
        world.binds(f"{app}-executor")

    def recorded(name):
        return json.loads(world.get(name)["metadata"]["annotations"]["fairlead/gang"])

    world.node(cpu=8)
    replica = world.start()
    launch("long", timeout=600)
    eventually(lambda: recorded("long")["held"], {"executor": 2})
    replica.stop()
    # Its hold is spent, and now only the driver can tell so.
    world.delete("long-executor")
    world.pod("large", 4)
    replica = world.start()
    world.waits("large", "Unschedulable")
    assert (replica.metric("holds"), replica.cores()) == (2, 6)
    world.finish("long")
    world.binds("large")
    world.finish("large")

    launch("brief", timeout=2)
    world.pod("unrelated", 4)
    world.binds("unrelated")
    assert (replica.metric("holds"), replica.cores()) == (0, 8)


def test_at_its_timeout_a_hard_gang_fails_and_a_soft_one_goes_pod_by_pod(world):
    def failed():
        pods = world.all_pods().items()
        return {name for name, pod in pods if pod["status"]["phase"] == "Failed"}

    world.node()
    replica = world.start()
    create_gang(world, "hard", 3, cpu=2, timeout=1, style="Hard")
    eventually(failed, names("hard", 3))
    status = world.get("hard-0")["status"]
    assert status["reason"] == "ResourceReservationTimeout"
    assert "Gang hard found no room" in status["message"]
    eventually(lambda: len(world.events("ResourceReservationTimeout")), 3)
    replica.wait_for("gangs", 0)
    assert bound(world) == set()

    create_gang(world, "soft", 3, cpu=2, timeout=1)
    eventually(lambda: len(bound(world)), 2)
    assert (replica.metric("gangs", state="loose"), failed()) == (1, names("hard", 3))


def test_a_gang_is_not_left_half_started_by_a_bind_that_is_refused_for_good(world):
    world.node()
    forbid(world, "binding", "g-2")
    create_gang(world, "g", 3, timeout=2)
    replica = world.start()
    assert MESSAGE in world.waits("g-2", "BindRefused")

    eventually(
        lambda: {each["regarding"]["name"] for each in world.events("Preempted")}, names("g", 2)
    )
    assert "gang g lacks members" in world.events("Preempted")[0]["note"]
    assert replica.metric("evictions_total", cause="broken_gang") == 2
    for name in names("g", 2):
        assert "deletionTimestamp" in world.get(name)["metadata"]
        world.delete(name)
    # The member that is left must not keep room for the gang either.
    world.pod("next", 4)
    world.binds("next")
