"""Preferences rank the nodes that will do, and the queue file's order decides among equals."""

import pytest

from tests.engine.cluster import Cluster
from tests.engine.manifests import (
    ZONE,
    apart,
    liking,
    near,
    node,
    on,
    only_in,
    pod,
    spread,
    tainted,
    term,
    tolerating,
)
from tests.engine.sim import tree

SOFT = tainted("spot", effect="PreferNoSchedule")
# Without preferences, `fair` takes a1 and `binpacking` takes a2.
LOAD = [pod(f"load{cpu}", on(name), cpu=cpu) for name, cpu in [("b1", 1), ("b2", 2), ("a2", 3)]]


def resident(name, where, *patches):
    return pod(name, on(where), *patches, cpu=0)


@pytest.mark.parametrize(
    ("wishes", "found", "fair", "binpacking"),
    [
        pytest.param([], [], "a1", "a2", id="none"),
        pytest.param([liking(b=1)], [], "b1", "b2", id="node affinity"),
        pytest.param([liking(a=10, b=20)], [], "b1", "b2", id="heavier term"),
        pytest.param([liking(c=100)], [], "a1", "a2", id="nothing matches"),
        pytest.param([liking(b=100), only_in("a")], [], "a1", "a2", id="requirements come first"),
        pytest.param(
            [near(term("db", ZONE), weight=1)], [resident("db", "b1")], "b1", "b2", id="affinity"
        ),
        pytest.param(
            [apart(term("db", ZONE), weight=1)], [resident("db", "a1")], "b1", "b2", id="anti"
        ),
        pytest.param(
            [], [resident("db", "a1", apart(term("p", ZONE), weight=1))], "b1", "b2", id="shunned"
        ),
        pytest.param([], [resident("db", "b1", near(term("p", ZONE)))], "b1", "b2", id="sought"),
        pytest.param([spread("p", hard=False)], [resident("p9", "a1")], "b1", "b2", id="spreading"),
        pytest.param([], [node("a1", SOFT), node("a2", SOFT)], "b1", "b2", id="soft taint"),
        pytest.param(
            [tolerating("spot")], [node("a1", SOFT), node("a2", SOFT)], "a1", "a2", id="tolerated"
        ),
        pytest.param(
            [only_in("a")], [node("a1", SOFT), node("a2", SOFT)], "a1", "a2", id="all soft tainted"
        ),
        pytest.param(
            [liking(a=100)], [node("a1", SOFT), node("a2", SOFT)], "b1", "b2", id="taint outweighs"
        ),
    ],
)
def test_preferences_rank_first(wishes, found, fair, binpacking):
    for policy, expected in (("fair", fair), ("binpacking", binpacking)):
        config = tree(partition=f"nodesortpolicy: {{type: {policy}}}")
        assert Cluster(*LOAD, *found, pod("p", *wishes), config=config).node_of("p") == expected


@pytest.mark.parametrize(
    ("wish", "expected"),
    [
        pytest.param(liking(b=1), "b1 b1 a1 a2 a1 a2 -", id="node affinity"),
        pytest.param(near(term("p"), weight=1), "a1 a1 a2 a2 b1 b1 -", id="affinity"),
        pytest.param(apart(term("p", ZONE), weight=1), "a1 b1 a2 b1 a1 a2 -", id="anti-affinity"),
        pytest.param(spread("p", hard=False), "a1 b1 a2 b1 a1 a2 -", id="spreading"),
    ],
)
def test_preferences_see_binds_in_flight_and_bar_nothing(wish, expected):
    sim, pods = Cluster(nodes="a1 a2 b1"), [pod(f"p{i}", wish, cpu=2) for i in range(7)]
    sim.stop_answering()
    sim.send(*pods)
    assert sim.nodes_of(pods) == expected


def test_pods_that_differ_only_in_their_preferences_each_get_their_own():
    pods = [pod("p0", liking(b=1)), pod("p1", liking(a=1)), pod("p2", liking(b=1))]
    assert Cluster(*pods).nodes_of(pods) == "b1 a1 b2"
