"""Counters exist only while they are used, and spare every scan. Effort is counted in matches."""

from unittest.mock import patch

import pytest

from scheduler.engine.audit import audit
from scheduler.nodes import label_index
from scheduler.nodes.neighbours import Neighbours
from tests.engine.cluster import Cluster, gone, leftovers
from tests.engine.manifests import ZONE, apart, labelled, near, on, pod, spread, term

RULES = {
    "affinity": lambda app: near(term(app, ZONE)),
    "anti-affinity": lambda app: apart(term(app)),
    "spreading": spread,
    "preferred anti-affinity": lambda app: apart(term(app), weight=1),
    "soft spreading": lambda app: spread(app, hard=False),
}
rules = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


def looks_for(sim, *things):
    """How often a pod is held against a selector, and how often one is read for an index."""
    with (
        patch.object(Neighbours, "selects", autospec=True, side_effect=Neighbours.selects) as match,
        patch.object(label_index, "_value", side_effect=label_index._value) as read,
    ):
        sim.send(*things)
    return match.call_count, read.call_count


@rules
def test_a_counter_goes_with_the_last_pod_that_uses_it(rule):
    sim = Cluster(*(pod(f"p{index}", rule("p")) for index in range(6)))
    sim.send(*(gone("pods", f"p{index}") for index in range(5)))
    assert (len(sim.engine.fit.neighbours.selected), sim.bound()) == (1, {"p5"})
    sim.send(gone("pods", "p5"))
    assert leftovers(sim.engine) == []


@rules
def test_effort_does_not_grow_with_the_pods_and_selectors_in_the_cluster(rule):
    def effort(apps):
        names = [f"app{index}-" for index in range(apps)]
        crowd = [pod(f"{name}{index}", rule(name), cpu=0) for name in names for index in range(2)]
        sim = Cluster(*crowd, audited=False)
        assert len(sim.bound()) == len(crowd)
        looks = [
            looks_for(sim, pod("app0-9", rule("app0-"))),
            looks_for(sim, pod("new", rule("new"))),
            looks_for(sim, pod("plain")),
            looks_for(sim, gone("pods", "app1-0")),
        ]
        assert {"app0-9", "new", "plain"} <= sim.bound()
        assert audit(sim.engine) == []
        return looks

    assert effort(100) == effort(2)


def test_a_label_that_all_selectors_share_does_not_make_a_pod_meet_them_all():
    def member(index):
        selector = {"matchLabels": {"app": "job", "run": str(index)}}
        return pod(
            f"job{index}", labelled(run=str(index)), apart(term("", labelSelector=selector)), cpu=0
        )

    sim = Cluster(*map(member, range(200)), audited=False)
    matches, _ = looks_for(sim, member(200))
    assert matches < 10


def test_pods_without_rules_are_neither_matched_nor_indexed():
    sim = Cluster()
    assert looks_for(sim, pod("p"), pod("q", on("a1"))) == (0, 0)
    assert looks_for(sim, gone("pods", "p"), gone("pods", "q")) == (0, 0)
