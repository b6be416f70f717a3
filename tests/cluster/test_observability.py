"""Metrics, probes and logs."""

import json
import re

from scheduler.sandbox.control_plane import free_port
from tests.cluster.waiting import eventually
from tests.cluster.world import queue, queue_file


def test_metrics_tell_the_state_by_prometheus_conventions(world):
    amounts = {"max": {"vcore": 2, "memory": "4Gi"}, "guaranteed": "500m"}
    world.configure(queue_file(queue("org", queue("q", maxapplications=5, **amounts))))
    world.node(cpu=4, memory="16Gi")
    world.pod("running", "1500m", "1Gi", queue="root.org.q")
    world.pod("waiting", 1, queue="root.org.q")
    replica = world.start()
    eventually(world.states, {"running": "bound", "waiting": "QueueMax"})
    eventually(lambda: world.events("Scheduled"))

    leaf, parent = {"queue": "root.org.q"}, {"queue": "root.org"}
    for name, labels, value in [
        ("queue_allocated", {**leaf, "resource": "cpu"}, 1.5),
        ("queue_allocated", {**parent, "resource": "memory"}, 2**30),
        ("queue_pending", {**parent, "resource": "pods"}, 1),
        ("queue_guaranteed", leaf, 0.5),
        ("queue_max", {**leaf, "resource": "memory"}, 4 * 2**30),
        ("queue_max_apps", leaf, 5),
        ("queue_apps", {**parent, "state": "running"}, 1),
        ("queue_apps", {**parent, "state": "accepted"}, 1),
        ("waiting_pods", {"reason": "QueueMax"}, 1),
        ("cluster_allocatable", {"resource": "cpu"}, 4),
        ("arrival_to_bind_seconds_count", {}, 1),
        ("bind_duration_seconds_count", {}, 1),
        ("inbox_depth", {}, 0),
        ("config_valid", {}, 1),
        ("leader", {}, 1),
        ("deciding", {}, 1),
        ("synced", {}, 1),
        ("api_errors_total", {}, None),
    ]:
        replica.wait_for(name, value, **labels)

    assert replica.get("/metrics").headers["Content-Type"].startswith("text/plain; version=0.0.4")
    families = replica.families()
    assert len({family.name for family in families}) == len(families)
    for family in families:
        assert re.fullmatch("(fairlead|process)(_[a-z]+)+", family.name)
        assert family.documentation and family.type in ("counter", "gauge", "histogram")
        assert not family.name.endswith(("_total", "_count", "_sum", "_bucket", "_created"))
        assert family.type != "histogram" or family.name.endswith("_seconds")
        series = {(sample.name, *sorted(sample.labels.items())) for sample in family.samples}
        assert len(series) == len(family.samples)
    # The parser would add a missing suffix by itself.
    counters = re.findall("# TYPE (.*) counter", replica.get("/metrics").data.decode())
    assert counters and all(name.endswith("_total") for name in counters)


def test_withdrawn_work_and_removed_queues_leave_no_series(world):
    def series():
        samples = replica.samples()
        return {(each.name, *each.labels.items()) for each in samples if "queue" in each.labels}

    rules = [{"name": "user", "create": True}]
    world.configure(queue_file(rules=rules))
    # With no node, no app runs. One that has run would linger for 30 seconds.
    replica = world.start()
    idle = series()

    world.configure(queue_file(queue("user-0", max=1), queue("unused"), rules=rules))
    replica.wait_for("queue_max", 1, queue="root.user-0")
    names = [f"user-{number}" for number in range(50)]
    world.api.create_many(world.pods, [world.manifest(name, user=name) for name in names])
    eventually(world.tally, {"Unschedulable": len(names)})
    assert replica.metric("queue_pending", queue="root.user-49", resource="cpu") == 1

    world.configure(queue_file(rules=rules))
    for name in names:
        world.delete(name)
    eventually(series, idle)
    assert replica.metric("queue_pending") == replica.metric("queue_apps") == 0


def test_a_second_address_serves_probes_and_metrics(world):
    port = free_port()
    replica = world.start(f"--metrics-listen=127.0.0.1:{port}")
    assert [replica.get(path, port).status for path in ("/healthz", "/readyz")] == [200, 200]
    assert b"\nfairlead_leader 1.0\n" in replica.get("/metrics", port).data


def test_json_logs_are_one_object_a_line_and_quiet_about_pods(world):
    world.node(cpu=10)
    replica = world.start("--log-format=json")
    at_start = replica.logged()
    world.many_pods("p", 20)
    eventually(world.tally, {"bound": 10, "Unschedulable": 10})
    assert replica.logged() == at_start

    world.configure('"two\\nlines": {')
    replica.wait_for("config_valid", 0)
    replica.stop()
    records = [json.loads(line) for line in replica.logged()]
    assert all({"timestamp", "level", "logger", "message"} <= record.keys() for record in records)
    (problem,) = [record for record in records if record["level"] != "INFO"]
    assert problem["level"] == "ERROR" and "Config refused" in problem["message"]
