"""The API while the cluster, the config and the leader change."""

from itertools import islice

from tests.cluster.waiting import eventually
from tests.cluster.world import NAMESPACES, queue, queue_file
from tests.web.client import V1, Client, P

QUEUES = queue_file(queue("a"), queue("b"))


def test_paging_loses_and_repeats_nothing(world):
    world.configure(QUEUES)
    world.node()
    lasting = [f"m{number:02}" for number in range(30)]
    bodies = [world.manifest(name, 0, app=name, queue="root.a") for name in lasting]
    world.api.create_many(world.pods, bodies)
    client = Client(world.start().port)

    def count():
        return int(client.send(f"{P}/applications/active?limit=1").headers["X-Total-Count"])

    eventually(count, 30)
    seen, total = [], 30
    for turn, page in enumerate(client.pages(f"{P}/applications/active?limit=7&pods=false")):
        seen += [app["applicationID"] for app in page]
        assert len(page) <= 7 and not any("allocations" in app for app in page)
        # Apps come and go before the cursor, which would shift every offset.
        for name in (f"a{turn}", f"b{turn}"):
            world.pod(name, 99, app=name, queue="root.a")
        eventually(count, total + 2)
        world.delete(f"a{turn}")
        eventually(count, total := total + 1)
    assert seen == lasting

    other = world.namespace()
    world.pod("twin", 0, app="m00", queue="root.a", namespace=other)
    eventually(lambda: client.status(f"{P}/application/m00"), 400)
    assert client.get(f"{P}/application/m00?namespace={other}")["namespace"] == other

    # Another queue under the same id ends the completing app without the usual wait.
    for _ in range(2):
        for path in ("root.a", "root.b"):
            world.pod("again", 1, app="again", queue=path, user="ann", groups=["dev"])
            world.binds("again")
            world.delete("again")
    ended = [app for page in client.pages(f"{P}/applications/completed?limit=1") for app in page]
    assert [app["queueName"] for app in ended] == ["root.a", "root.b", "root.a"]
    first = ended[0]
    states = [each["applicationState"] for each in first["stateLog"]]
    assert states == ["Accepted", "Running", "Completing", "Completed"]
    assert first["finishedTime"] == first["stateLog"][-1]["time"] > first["startTime"] * 10**6
    assert (first["user"], first["groups"]) == ("ann", ["dev"])
    assert first["maxUsedResource"] == {"vcore": 1000, "pods": 1}
    assert set(first["resourceHistory"]["resourceUsage"]["UNKNOWN"]) == {"vcore", "pods"}
    assert client.get(f"{P}/applications/completed?queue=root.b") == [ended[1]]


def test_streams_follow_the_settings(world):
    world.configure(QUEUES, keys={"event.maxStreamsPerHost": "2"})
    client = Client(world.start().port)
    batch = client.get(f"{V1}/events/batch")
    first, live = client.stream()
    _, with_past = client.stream("?count=2")
    assert next(live) == next(with_past) == {"InstanceUUID": batch["InstanceUUID"]}
    assert list(islice(with_past, 2)) == batch["EventRecords"][-2:]
    assert client.error(f"{V1}/events/stream")[0] == 503

    world.node()
    world.pod("p", queue="root.a")
    world.binds("p")
    events = list(islice(live, 8))
    assert events == list(islice(with_past, 8))
    since = client.get(f"{V1}/events/batch?start={batch['HighestID'] + 1}&count=8")
    assert (events, events[0]["objectID"]) == (since["EventRecords"], "n1")

    (bound,) = client.get(f"{P}/node/n1")["allocations"]
    assert bound["allocationTime"] - bound["requestTime"] == bound["allocationDelay"] > 0

    first.close()
    eventually(lambda: len(client.get("/debug/fullstatedump")["eventStreams"]), 1)
    small = {"event.ringBufferCapacity": "5", "event.RESTResponseSize": "3"}
    world.configure(QUEUES, keys=small | {"event.maxStreams": "1"})
    eventually(lambda: client.get(f"{V1}/events/batch")["LowestID"] > 0)
    batch = client.get(f"{V1}/events/batch?count=100")
    assert (batch["HighestID"] - batch["LowestID"], len(batch["EventRecords"])) == (4, 3)
    assert client.get(f"{V1}/events/batch?start=0")["EventRecords"] == []
    assert client.error(f"{V1}/events/stream")[0] == 503

    world.configure(QUEUES, keys={"event.trackingEnabled": "false"})
    eventually(lambda: client.status(f"{V1}/events/batch"), 500)
    assert client.error(f"{V1}/events/stream") == (500, "Event tracking is disabled")
    world.node("n2")
    assert "n2" not in [event["objectID"] for event in with_past]

    world.configure("partitions: 5")
    eventually(lambda: client.get(f"{V1}/scheduler/healthcheck")["Healthy"], False)
    checks = client.get(f"{V1}/scheduler/healthcheck")["HealthChecks"]
    (failed,) = (check for check in checks if not check["Succeeded"])
    assert failed["Name"] == "Config" and "partitions" in failed["DiagnosisMessage"]
    assert b"trackingEnabled: 'false'" in client.send(f"{V1}/config").data


def test_a_client_that_never_reads_holds_up_nothing(world):
    world.configure(QUEUES)
    world.node()
    # Replies of about 10 MB, which no socket's buffers hold.
    labels = {f"{'k' * 60}.example.com/label-{number}": "v" * 63 for number in range(1000)}
    bodies = [world.manifest(f"fat-{n}", 0, queue="root.a", labels=labels) for n in range(60)]
    world.api.create_many(world.pods, bodies)
    replica = world.start()
    replica.wait_for("queue_allocated", 60, queue="root", resource="pods")
    client = Client(replica.port)
    paths = (f"{P}/applications/active", f"{P}/node/n1", "/debug/fullstatedump")
    deaf = [client.never_read(path) for path in (*paths, f"{V1}/events/stream?count=9999")]
    apps = client.send(paths[0])
    assert len(apps.json()) == 60 and len(apps.data) > 8e6
    world.pod("late", queue="root.b")
    world.binds("late")
    assert client.get(f"{P}/queue/root.b")["runningApps"] == 1
    for each in deaf:
        each.close()
    eventually(lambda: client.get("/debug/fullstatedump")["eventStreams"], [])
    replica.stop()


def test_a_standby_says_who_leads_and_the_label_follows(world):
    pods = f"{NAMESPACES}/{world.home}/pods"
    world.pod("one", namespace=world.home, scheduler="other")
    # As an earlier container of the pod may have left it.
    world.pod("two", namespace=world.home, scheduler="other", labels={"fairlead/leader": "true"})

    def labelled():
        found = world.api.get(pods, labelSelector="fairlead/leader=true")["items"]
        return [pod["metadata"]["name"] for pod in found]

    leader = world.start("--pod=one")
    eventually(world.holder)
    standby = Client(world.start("--pod=two").port)
    eventually(labelled, ["one"])
    holder = world.holder()
    assert standby.error(f"{P}/queues") == (503, f"This replica stands by, and {holder} leads.")
    status = standby.get(f"{V1}/fairlead/status")
    assert (status["isLeader"], status["leader"]) == (False, holder)
    assert standby.get(f"{V1}/scheduler/healthcheck")["Healthy"]

    leader.stop()
    assert "one" not in labelled()
    eventually(labelled, ["two"])
    assert standby.get(f"{P}/queues")["queuename"] == "root"

    _, lines = standby.stream()
    world.api.patch(world.lease, {"spec": {"holderIdentity": "third"}})
    eventually(labelled, [])
    assert len(list(lines)) == 1
