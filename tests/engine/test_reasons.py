"""What waiting pods are told, and which of them make autoscalers add nodes."""

import pytest

from scheduler.model import events as ev
from scheduler.model.refusal import Why
from scheduler.model.shape import Constraints, Taint
from tests.engine.sim import Sim, foreign, node, pod, pods, tree

MAX_4 = "{name: a, resources: {max: {vcore: 4}}}"


def asking_for_nodes(sim):
    return [uid for uid, p in sim.pods.items() if not p.node and sim.why(uid) is Why.NO_NODE]


def test_a_pod_names_the_queue_that_blocks_it_with_numbers():
    leaves = ", ".join(f"{{name: {name}, resources: {{max: {{vcore: 6}}}}}}" for name in "ab")
    config = tree(f"{{name: org, resources: {{max: {{vcore: 8}}}}, queues: [{leaves}]}}")
    sim = Sim(config, found=[pod("first", "root.org.a", 6)])
    sim.send(pod("p", "root.org.b", 3), pod("never", "root.org.b", 7))
    assert sim.refusal("p").message == (
        "Queue root.org has too little left of its max of 8 cpu. "
        "The pod asks for 3 cpu, with 2 left."
    )
    assert "Queue root.org.b can never hold this pod" in sim.refusal("never").message


def test_a_pod_counts_nodes_by_what_bars_it():
    nodes = [
        node("small", 2, {"pool": "x"}),
        node("other", 8),
        node("cordoned", 8, cordoned=True),
        node("tainted", 8, taints=(Taint("spot", "NoSchedule"),)),
    ]
    sim = Sim(nodes=nodes, found=[pod("p", cpu=3, constraints=Constraints((("pool", "x"),)))])
    assert sim.refusal("p").message == (
        "0/4 nodes are available: 1 Insufficient cpu, "
        "1 node(s) didn't match Pod's node affinity/selector, "
        "1 node(s) had untolerated taint {spot}, 1 node(s) were unschedulable. "
        "The pod asks for 3 cpu, with at most 2 free on a node."
    )


def test_an_unchanged_cause_is_not_reported_again():
    sim = Sim(nodes=[8] * 10, found=pods("p", 1000, cpu=16), audited=False)
    sim.wait(1)
    assert len(sim.reports) == 1000
    sim.send(node("n10", 8), foreign("theirs", "n0", 1))
    sim.wait(300)
    assert (len(sim.reports), sim.is_idle) == (1000, True)


def test_a_pod_that_is_placed_within_a_moment_is_told_nothing():
    sim = Sim(nodes=[], found=[pod("p")])
    sim.send(node("n0", 1))
    sim.wait(1)
    assert (sim.bound(), sim.reports) == ({"p"}, [])


@pytest.mark.parametrize(
    ("queue", "covered"),
    [
        ("{name: a}", 6),
        (MAX_4, 4),
        ("{name: a, maxapplications: 2}", 2),
        ("{name: a, limits: [{users: ['*'], maxresources: {vcore: 3}}]}", 3),
        ("{name: a, limits: [{groups: [analyst], maxapplications: 1}]}", 1),
    ],
)
def test_with_no_nodes_only_pods_that_quota_covers_together_ask_for_them(queue, covered):
    sim = Sim(tree(queue), [], pods("p", 6))
    whys = [sim.why(uid) for uid in sim.pods]
    assert whys == [Why.NO_NODE] * covered + [Why.QUOTA_SPOKEN_FOR] * (6 - covered)


def test_pods_ask_for_gpu_nodes_that_the_cluster_has_never_had():
    config = tree("{name: a, resources: {max: {nvidia.com/gpu: 2}}}")
    sim = Sim(config, found=pods("p", 3, app="job", needs={"nvidia.com/gpu": 1}))
    assert asking_for_nodes(sim) == ["p0", "p1"]
    assert "Insufficient nvidia.com/gpu" in sim.refusal("p0").message


def test_siblings_share_their_parents_budget_and_urgent_pods_come_first():
    config = tree("{name: p, resources: {max: {vcore: 2}}, queues: [{name: a}, {name: b}]}")
    sim = Sim(config, [], [*pods("a", 2, "root.p.a"), pod("urgent", "root.p.b", priority=5)])
    assert asking_for_nodes(sim) == ["a0", "urgent"]


@pytest.mark.parametrize(
    ("change", "asking"),
    [
        pytest.param(tree(MAX_4.replace("4", "2")), ["p0"], id="max lowered"),
        pytest.param(tree(MAX_4.replace("4", "6")), ["p0", "p1", "p2"], id="max raised"),
        pytest.param(pod("small"), ["p0"], id="quota taken"),
        pytest.param(pod("found", cpu=4, node="n0"), [], id="quota used up"),
        pytest.param(ev.PodGone("p0"), ["p1", "p2"], id="pod ahead deleted"),
    ],
)
def test_the_request_for_nodes_follows_the_quota(change, asking):
    sim = Sim(tree(MAX_4), [1], pods("p", 3, cpu=2))
    assert asking_for_nodes(sim) == ["p0", "p1"]
    sim.send(change)
    assert asking_for_nodes(sim) == asking
