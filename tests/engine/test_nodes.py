"""Which node a pod goes to."""

import pytest

from scheduler.model import events as ev
from scheduler.model.labels import NodeTerm, Requirement
from scheduler.model.refusal import Why
from scheduler.model.shape import Constraints, Taint, Toleration
from tests.engine.sim import Sim, foreign, node, pod, pods, tree

NODES = [
    node("east", 1, {"zone": "east", "cores": "8"}),
    node("west", 1, {"zone": "west", "cores": "32"}),
    node("bare", 1, {"cores": "many"}),
    node("spot", 1, {"zone": "east"}, (Taint("spot", "NoSchedule", "yes"),)),
    node("cordoned", 1, cordoned=True),
]


def term(key, operator, *values):
    return NodeTerm((Requirement(key, operator, values),))


def any_of(*terms):
    return Constraints(node_terms=terms)


def named(name):
    return NodeTerm(match_fields=(Requirement("metadata.name", "In", (name,)),))


def tolerating(*fields):
    return Constraints(tolerations=(Toleration(*fields),))


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        (Constraints(), "east west bare"),
        (Constraints((("zone", "east"),)), "east"),
        (Constraints((("cores", "32"), ("zone", "east"))), ""),
        (Constraints((("zone", "east"),), (term("zone", "In", "west"),)), ""),
        (any_of(term("zone", "In", "east", "west")), "east west"),
        (any_of(term("zone", "NotIn", "east")), "west bare"),
        (any_of(term("zone", "Exists")), "east west"),
        (any_of(term("zone", "DoesNotExist")), "bare"),
        (any_of(term("cores", "Gt", "8")), "west"),
        (any_of(term("cores", "Lt", "32")), "east"),
        (any_of(term("cores", "Gt", "few")), ""),
        (any_of(term("zone", "In", "west"), named("bare")), "west bare"),
        (any_of(named("east"), term("zone", "DoesNotExist")), "east bare"),
        (any_of(NodeTerm()), ""),
        (any_of(), ""),
        (tolerating("spot", "Equal", "yes"), "east west bare spot"),
        (tolerating("spot", "Equal", "no"), "east west bare"),
        (tolerating("spot", "Exists", "", "NoExecute"), "east west bare"),
        (tolerating("", "Exists"), "east west bare spot cordoned"),
    ],
)
@pytest.mark.parametrize("nodes_come", ["first", "one by one", "full"])
def test_pods_fill_exactly_the_nodes_that_admit_them(constraints, expected, nodes_come):
    fillers = [foreign(each.name, each.name, 1) for each in NODES if nodes_come == "full"]
    waiting = pods("p", 6, constraints=constraints)
    sim = Sim(nodes=[] if nodes_come == "one by one" else NODES, found=[*fillers, *waiting])
    for each in NODES:
        sim.send(each if nodes_come == "one by one" else ev.PodGone(each.name))
    assert sorted(bind.node for bind in sim.binds) == sorted(expected.split())


@pytest.mark.parametrize(
    "before",
    [
        node("n0", 4, {"pool": "x"}, cordoned=True),
        node("n0", 4, {"pool": "x"}, (Taint("busy", "NoExecute"),)),
        node("n0", 4, {"pool": "y"}),
        node("n0", 1, {"pool": "x"}),
        node("n0", 4, {"pool": "x"}, pods=0),
    ],
    ids=["cordon", "taint", "label", "size", "pod count"],
)
def test_a_change_to_a_node_wakes_the_pods_that_it_helps(before):
    sim = Sim(nodes=[before], found=[pod("p", cpu=2, constraints=Constraints((("pool", "x"),)))])
    assert sim.why("p") is Why.NO_NODE
    sim.send(node("n0", 4, {"pool": "x"}))
    assert sim.bound() == {"p"}


def test_one_node_must_have_every_resource():
    nodes = [node("n0", 8, memory=1), node("n1", 1, memory=8)]
    sim = Sim(nodes=nodes, found=[pod("p", cpu=3, needs={"memory": 3})])
    assert sim.why("p") is Why.NO_NODE
    sim.send(node("n2", 3, memory=3))
    assert sim.pods["p"].node == "n2"


@pytest.mark.parametrize(
    ("policy", "expected"), [("fair", "n0 n1 n2 n1"), ("binpacking", "n0 n0 n1 n1")]
)
def test_nodes_are_filled_evenly_or_tightly_and_ties_go_by_name(policy, expected):
    sim = Sim(tree(partition=f"nodesortpolicy: {{type: {policy}}}"), [node("n2", 2), node("m", 9)])
    sim.send(node("n0", 2), ev.NodeGone("m"), node("n1", 4), *pods("p", 4))
    assert [bind.node for bind in sim.binds] == expected.split()


@pytest.mark.parametrize(
    ("weights", "expected"),
    [("{}", "busy-cpu"), ("{vcore: 1}", "busy-memory"), ("{vcore: 4, memory: 1}", "busy-memory")],
)
def test_weights_decide_which_node_is_emptier_and_apply_on_reload(weights, expected):
    nodes = [node(name, 10, memory=10) for name in ("busy-cpu", "busy-memory")]
    found = [foreign("x", "busy-cpu", 5), foreign("y", "busy-memory", 1, memory=8)]
    sim = Sim(nodes=nodes, found=found)
    sim.send(tree(partition=f"nodesortpolicy: {{resourceweights: {weights}}}"), pod("p"))
    assert sim.pods["p"].node == expected


def test_order_by_name_holds_while_the_table_grows():
    names = [f"n{index * 37 % 100:02}" for index in range(100)]
    sim = Sim(nodes=[node(name, 1) for name in names], found=pods("p", 100))
    assert [bind.node for bind in sim.binds] == sorted(names)
