"""Where gangs and their holds go, and priority within one queue."""

import json

from tests.cluster.waiting import eventually
from tests.cluster.world import queue, queue_file

Y = "yunikorn.apache.org/"


def member(world, name, size, **annotations):
    groups = [{"name": "workers", "minMember": size, "minResource": {"cpu": "2"}}]
    notes = {f"{Y}app-id": "job", f"{Y}task-group-name": "workers"}
    notes[f"{Y}task-groups"] = json.dumps(groups)
    world.pod(name, 2, queue="root.q", annotations=notes | annotations)


def test_a_gang_takes_the_tightest_rack_and_its_hold_outlives_a_node(world):
    for rack, nodes in {"small": 1, "tight": 2, "wide": 3}.items():
        for index in range(nodes):
            world.node(f"{rack}-{index}", 2, labels={"rack": rack})
    world.configure(queue_file(queue("q")))
    replica = world.start()
    member(world, "first", 2, **{"fairlead/required-topology": "rack"})
    (held,) = {"tight-0", "tight-1"} - {world.binds("first")}

    world.api.delete(f"/api/v1/nodes/{held}")
    replica.wait_for("nodes", 5)
    world.node("tight-2", 2, labels={"rack": "tight"})
    replica.wait_for("nodes", 6)
    world.pod("other", 2, queue="root.q", nodeSelector={"rack": "tight"})
    world.waits("other", "Unschedulable")
    member(world, "second", 2)
    assert world.binds("second") == "tight-2"


def test_a_higher_priority_preempts_within_a_queue_that_allows_it(world):
    urgent = {"metadata": {"name": f"urgent-{world.work}"}, "value": 10}
    world.create("/apis/scheduling.k8s.io/v1/priorityclasses", urgent)
    world.node("n1", 2)
    properties = {"preemption.withinqueue": "enabled", "preemption.delay": "100ms"}
    world.configure(queue_file(queue("q", properties=properties)))
    replica = world.start()
    world.pod("low", 2, queue="root.q", terminationGracePeriodSeconds=0)
    world.binds("low")
    world.pod("high", 2, queue="root.q", priorityClassName=urgent["metadata"]["name"])
    assert world.binds("high") == "n1"
    eventually(lambda: list(world.all_pods()), ["high"])
    replica.wait_for("evictions_total", 1, cause="priority")
