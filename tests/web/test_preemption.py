"""What the API shows of a preemption, from the eviction to the bind."""

from tests.cluster.waiting import eventually
from tests.cluster.world import queue, queue_file
from tests.web.client import V1, Client, P


def test_reservations_and_victims(world):
    eager = queue("a", guaranteed=2, properties={"preemption.delay": "1s"})
    world.configure(queue_file(eager, queue("b")))
    world.node(cpu=2)
    client = Client(world.start().port)
    victim = world.pod("victim", 2, queue="root.b", app="low")["metadata"]["uid"]
    world.binds("victim")
    world.set_status("victim", phase="Running")
    urgent = world.pod("urgent", 2, queue="root.a", app="high")["metadata"]["uid"]
    (evicted,) = eventually(lambda: client.get(f"{V1}/fairlead/preemptions"))
    world.waits("urgent", "WaitingForVictims")

    app, node = client.get(f"{P}/application/high"), client.get(f"{P}/node/n1")
    assert (evicted["pod"], app["hasReserved"], node["isReserved"]) == ("victim", True, True)
    assert app["reservations"] == node["reservations"] == [urgent]
    assert "usedResource" not in app and app["requests"][0]["triggeredPreemption"]
    assert [(each["allocationKey"], each["preempted"]) for each in node["allocations"]] == [
        (victim, True)
    ]
    assert client.get(f"{P}/queue/root.b")["preemptingResource"]["vcore"] == 2000
    assert client.get(f"{V1}/partitions")[0]["totalContainers"] == 1

    world.delete("victim")
    world.binds("urgent")
    history = client.get(f"{P}/application/low")["resourceHistory"]
    assert history["preemptedResource"] == history["resourceUsage"]
    assert history["resourceUsage"]["UNKNOWN"]["vcore"] > 0
    events = client.get(f"{V1}/events/batch")["EventRecords"]
    assert [e["referenceID"] for e in events if e.get("eventChangeDetail") == 501] == [victim]
