"""Snapshots and plans, held against what the real scheduler does."""

import json

import yaml

from scheduler.cli.client.lister import PAGE_SIZE
from scheduler.sandbox.kubelet import sync_pods
from tests.cluster.victims import QUIET_SECONDS, A, B, evicted, run, wait_for_victims
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import queue, queue_file
from tests.simulator.commands import as_json, by_pod, fairlead

SECRET = "hunter2"


def through_kubeconfig(world):
    return "--kubeconfig", world.plane.kubeconfig, "--scheduler-namespace", world.home


def test_a_simulated_snapshot_equals_the_live_state_and_holds_no_secret(world, tmp_path):
    config = queue_file(queue("a", max=2), queue("b"))
    world.configure(config, keys={"password": SECRET})
    world.node(labels={"zone": "x"})
    run(world, "b-0", cpu=1)
    run(world, "foreign", cpu=1, scheduler="default-scheduler")
    notes = {"note": SECRET, "kubectl.kubernetes.io/last-applied-configuration": SECRET}
    groups = [{"name": "w", "minMember": 2, "minResource": {"cpu": 9}, "annotations": notes}]
    gang = {"task-groups": json.dumps(groups), "task-group-name": "w"}
    notes |= {f"yunikorn.apache.org/{key}": text for key, text in gang.items()}
    body = world.manifest("gang", 9, app="g", annotations=notes, **B)
    container = body["spec"]["containers"][0]
    container |= {"env": [{"name": "A", "value": SECRET}], "command": [SECRET], "args": [SECRET]}
    container["image"] = SECRET
    body["spec"]["volumes"] = [{"name": "v", "hostPath": {"path": f"/{SECRET}"}}]
    world.api.create(world.pods, body)
    world.pod("a-0", 1, **A)
    world.pod("quota", 3, **A)
    world.pod("picky", 1, nodeSelector={"zone": "y"}, **B)
    world.pod("lost", 1, queue="root.absent")
    world.many_pods("gated", PAGE_SIZE, schedulingGates=[{"name": "example.com/x"}])
    replica = world.start()
    live = {
        "quota": "QueueMax",
        "picky": "Unschedulable",
        "lost": "NoQueue",
        "gang": "Unschedulable",
    }
    for name, reason in live.items():
        world.waits(name, reason)
    # The snapshot must fall back to the last good config, as the scheduler does.
    world.wait_until_saved()
    world.configure("partitions: 5", keys={"password": SECRET})

    file = tmp_path / "snapshot.json"
    assert fairlead("snapshot", file, *through_kubeconfig(world)).returncode == 0
    assert SECRET not in file.read_text()
    found = as_json("simulate", "-f", file, "--until", 300)
    assert (found["placements"], found["evictions"]) == ([], [])
    reasons = by_pod(found["pending"], "reason")
    assert {name: reasons[name] for name in live} == live
    assert sum(reason == "SchedulingGated" for reason in reasons.values()) == PAGE_SIZE
    for name, message in by_pod(found["pending"], "message").items():
        assert name not in live or message == world.waits(name, live[name])
    cores = {each["queue"]: each["used"]["cpu"] / 1000 for each in found["queues"]}
    assert cores == {path: replica.cores(path) for path in ("root", "root.a", "root.b")}


def test_a_plan_agrees_with_what_then_happens(world, tmp_path):
    world.configure(queue_file(queue("a", max=1), queue("b"), queue("old")))
    world.node("n1")
    world.node("n2", cpu=2)
    run(world, "b-0", "b-1", cpu=2)
    run(world, "old-0", cpu=1, node="n2", queue="root.old")
    replica = world.start()
    world.pod("a-large", 3, priorityClassName="", **A)
    world.waits("a-large", "QueueMax")
    world.pod("a-huge", 9, **A)
    world.waits("a-huge", "QueueMax")
    soon = {"preemption.delay": "100ms"}
    new = queue_file(queue("a", guaranteed=3, properties=soon), queue("b", max=3))
    (queues := tmp_path / "queues.yaml").write_text(new)
    template = world.manifest("job", 1, nodeSelector={"kubernetes.io/hostname": "n2"}, **B)
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": template["metadata"]}
    job["spec"] = {"parallelism": 2, "template": template}
    (jobs := tmp_path / "job.yaml").write_text(yaml.safe_dump(job))

    before = world.all_pods()
    ways = through_kubeconfig(world), ("--server", f"http://127.0.0.1:{replica.port}")
    plan, from_server = (as_json("plan", "-f", queues, *way) for way in ways)
    for part, field in (("placements", "node"), ("evictions", "cause"), ("pending", "message")):
        assert by_pod(plan[part], field) == by_pod(from_server[part], field)
    assert plan["queues"] == from_server["queues"]
    assert plan["withoutChange"]["placements"] == []
    table = fairlead("plan", "-f", queues, *ways[1]).stdout
    for words in ("Would start:", "Would be preempted:", "over its max: 4 of 3 cpu", "draining"):
        assert words in table
    for way in ways:
        workload = as_json("plan", "-f", jobs, *way)
        assert by_pod(workload["placements"], "node") == {"job-0": "n2"}
        assert by_pod(workload["pending"], "reason")["job-1"] == "Unschedulable"
    assert world.all_pods() == before

    world.configure(new)
    victims = set(by_pod(plan["evictions"], "node"))
    assert wait_for_victims(world, 2) == victims
    stays(lambda: evicted(world), victims, QUIET_SECONDS)
    sync_pods(world.api)
    assert {"a-large": world.binds("a-large")} == by_pod(plan["placements"], "node")
    expected = by_pod(plan["pending"], "reason") | {"a-large": "bound", "old-0": "bound"}
    eventually(world.states, expected)
    assert [each["queue"] for each in plan["queues"] if each["draining"]] == ["root.old"]
