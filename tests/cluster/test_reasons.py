"""Conditions and events on waiting pods, and the signal that they give to autoscalers."""

import threading

from tests.cluster.proxy import after, fail
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import queue, queue_file, scheduled_condition


def test_a_waiting_pod_names_its_blocker_with_numbers(world):
    world.configure(queue_file(queue("org", queue("a", max=6), queue("b", max=6), max=8)))
    world.node(cpu=64)
    world.pod("running", 6, queue="root.org.a")
    replica = world.start()
    world.binds("running")

    uid = world.pod("p", 3, queue="root.org.b")["metadata"]["uid"]
    message = world.waits("p", "QueueMax")
    assert "root.org " in message and "3 cpu, with 2 left" in message
    (event,) = eventually(lambda: world.events("FailedScheduling", "p"))
    assert (event["type"], event["note"], event["regarding"]["uid"]) == ("Warning", message, uid)
    assert replica.metric("waiting_pods", reason="QueueMax") == replica.metric("waiting_pods") == 1


def test_an_unchanged_reason_is_not_written_again_even_after_a_restart(world, proxy):
    def wait_until_written(replica):
        replica.wait_for("waiting_pods", pods, reason="Unschedulable")
        replica.wait_for("writes_queued", 0)

    def versions():
        return {name: pod["metadata"]["resourceVersion"] for name, pod in world.all_pods().items()}

    pods = 100
    for number in range(10):
        world.node(f"n{number}", 8)
    world.many_pods("p", pods, 16)
    replica = world.start()
    wait_until_written(replica)
    eventually(world.tally, {"Unschedulable": pods})
    before = versions()

    world.node("n10", 8)
    replica.wait_for("nodes", 11)
    stays(lambda: replica.metric("writes_queued"), 0, seconds=1)
    replica.stop()
    wait_until_written(world.start(proxy=proxy))
    stays(lambda: proxy.seen("condition", "event"), [])
    assert versions() == before
    assert len(world.events("FailedScheduling")) == pods


def test_only_pods_that_the_quota_covers_ask_for_nodes(world):
    world.configure(queue_file(queue("q", max=4)))
    world.many_pods("p", 5, 2, queue="root.q")
    world.start()
    eventually(world.tally, {"Unschedulable": 2, "QuotaSpokenFor": 3})

    world.configure(queue_file(queue("q", max=8)))
    eventually(world.tally, {"Unschedulable": 4, "QuotaSpokenFor": 1})
    world.configure(queue_file(queue("q", max=3)))
    eventually(world.tally, {"Unschedulable": 1, "QuotaSpokenFor": 4})

    (asking,) = [name for name, state in world.states().items() if state == "Unschedulable"]
    world.delete(asking)
    eventually(world.tally, {"Unschedulable": 1, "QuotaSpokenFor": 3})
    world.node(cpu=2)
    eventually(world.tally, {"bound": 1, "QueueMax": 3})


def test_a_request_for_nodes_is_withdrawn_when_others_take_the_quota(world):
    gpu = "nvidia.com/gpu"
    world.configure(queue_file(queue("q", max={"vcore": 4, gpu: 1})))
    world.node(cpu=64)
    world.pod("trainer", 2, queue="root.q", requests={gpu: "1"})
    world.start()
    assert f"Insufficient {gpu}" in world.waits("trainer", "Unschedulable")
    since = scheduled_condition(world.get("trainer"))["lastTransitionTime"]

    world.pod("other", 3, queue="root.q")
    world.waits("trainer", "QueueMax")
    world.finish("other")
    world.waits("trainer", "Unschedulable")
    assert scheduled_condition(world.get("trainer"))["lastTransitionTime"] == since


def test_a_condition_is_written_despite_errors_and_edits_and_spares_others(world, proxy):
    def edit():
        world.set_status("p", conditions=[{"type": "example.com/Checked", "status": "True"}])

    world.start(proxy=proxy)
    proxy.on("condition", after(edit), times=1)
    proxy.on("condition", fail(503), times=1)
    proxy.on("event", fail(429, retry_after=1), times=1)
    world.pod("p")
    assert "no nodes" in world.waits("p", "Unschedulable")
    types = {condition["type"] for condition in world.get("p")["status"]["conditions"]}
    assert types == {"example.com/Checked", "PodScheduled"}
    eventually(lambda: len(world.events("FailedScheduling", "p")), 1)


def test_a_late_condition_does_not_undo_a_bind(world, proxy):
    replica = world.start(proxy=proxy)
    go_on = threading.Event()
    write = proxy.on("condition", after(lambda: go_on.wait(60)))
    world.pod("p")
    eventually(lambda: write.hits)
    world.node()
    world.binds("p")

    go_on.set()
    replica.wait_for("writes_queued", 0)
    assert scheduled_condition(world.get("p"))["status"] == "True"
    assert not world.events("FailedScheduling")


def test_events_fit_the_longest_names_and_messages(world):
    name, path = "p" * 229 + "." + "p" * 23, "root." + "é" * 2000
    world.configure(queue_file(queue("q")))
    world.pod(name, annotations={"yunikorn.apache.org/queue": path})
    world.start()
    world.waits(name, "NoQueue")
    eventually(lambda: world.events("FailedScheduling", name))
