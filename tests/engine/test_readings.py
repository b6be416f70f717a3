"""The amount that a refusal shows as free is always less than the amount asked."""

from tests.engine import manifests as k8s
from tests.engine.cluster import Cluster
from tests.engine.sim import Sim, node, pod


def test_the_reading_leaves_out_nodes_that_a_later_rule_bars():
    running = [k8s.pod("db", k8s.on("a1")), k8s.pod("big", k8s.on("a2"), cpu=3)]
    sim = Cluster(*running, k8s.pod("p", k8s.apart(k8s.term("db")), cpu=2), nodes="a1 a2")
    assert sim.refusal("p").message == (
        "0/2 nodes are available: 1 Insufficient cpu, "
        "1 node(s) didn't match pod anti-affinity rules. "
        "The pod asks for 2 cpu, with at most 1 free on a node."
    )


def test_there_is_no_reading_for_a_resource_that_some_node_has_enough_of():
    nodes = [node("a", 1, memory="8Gi"), node("b", 8, memory="1Gi")]
    sim = Sim(nodes=nodes, found=[pod("p", cpu=2, needs={"memory": "2Gi"})])
    assert sim.refusal("p").message == (
        "0/2 nodes are available: 1 Insufficient cpu, 1 Insufficient memory."
    )
