"""Who goes next."""

import pytest

from scheduler.model import events as ev
from scheduler.model.objects import PriorityClass
from tests.engine.sim import Sim, node, pod, pods, tree

FAIR = "application.sort.policy: fair"
NO_PRIORITY = "application.sort.priority: disabled"


def guaranteed(name, cores):
    return f"{{name: {name}, resources: {{guaranteed: {{vcore: {cores}}}}}}}"


def test_siblings_share_in_proportion_to_their_guarantees():
    sim = Sim(tree(f"{guaranteed('a', 2)}, {guaranteed('b', 6)}"), nodes=[])
    sim.send(*pods("a", 20, "root.a"), *pods("b", 20, "root.b"))
    sim.send(node("n0", 12))
    assert (sim.cores("root.a"), sim.cores("root.b")) == (3, 9)


def test_without_guarantees_siblings_share_in_proportion_to_their_max():
    queues = "{name: a, resources: {max: {vcore: 10}}}, {name: b, resources: {max: {vcore: 30}}}"
    sim = Sim(tree(queues), [12], [*pods("a", 20, "root.a"), *pods("b", 20, "root.b")])
    assert (sim.cores("root.a"), sim.cores("root.b")) == (3, 9)


@pytest.mark.parametrize(
    ("queue", "path"),
    [(guaranteed("a", 4), "root.a"), (f"{{name: p, queues: [{guaranteed('a', 4)}]}}", "root.p.a")],
)
def test_a_queue_below_its_guarantee_goes_before_an_idle_one_without(queue, path):
    sim = Sim(tree(f"{queue}, {{name: b}}"), [], [*pods("b", 9, "root.b"), *pods("a", 9, path)])
    sim.send(node("n0", 5))
    assert sim.order == ["a0", "a1", "a2", "a3", "b0"]


def test_an_impossible_pod_lends_its_queues_guarantee_to_no_sibling():
    queues = f"{{name: p, queues: [{guaranteed('a', 4)}, {{name: c}}]}}, {{name: b}}"
    found = [pod("huge", "root.p.a", 99), *pods("c", 9, "root.p.c"), *pods("b", 9, "root.b")]
    sim = Sim(tree(queues), [], found)
    sim.send(node("n0", 6))
    assert (sim.cores("root.p"), sim.cores("root.b")) == (3, 3)


@pytest.mark.parametrize(
    ("properties", "priority", "expected"),
    [
        ("", 0, "a0 a1 b0 b1"),
        (FAIR, 0, "a0 b0 a1 b1"),
        ("", 5, "b0 b1 a0 a1"),
        (FAIR, 5, "b0 b1 a0 a1"),
        (NO_PRIORITY, 5, "a0 a1 b0 b1"),
        (f"{FAIR}, {NO_PRIORITY}", 5, "b0 a0 b1 a1"),
    ],
)
@pytest.mark.parametrize("parked_first", [False, True])
def test_apps_follow_the_inherited_sort_policy(properties, priority, expected, parked_first):
    found = [*pods("a", 2, app="A"), *pods("b", 2, app="B", priority=priority)]
    sim = Sim(tree(root=f"properties: {{{properties}}}"), [] if parked_first else [9], found)
    sim.send(node("n0", 9))
    assert sim.order == expected.split()


def test_an_apps_pods_go_by_priority_and_then_by_age():
    sim = Sim(found=[ev.PriorityClassSeen(PriorityClass("high", 7))])
    sim.send(
        pod("young", app="A", created=9),
        pod("old", cpu=2, app="A", created=1),
        pod("by-class", app="A", priority_class="high"),
        pod("by-value", app="A", priority=8),
    )
    assert sim.order == ["by-value", "by-class", "old", "young"]


def test_a_pod_that_does_not_fit_holds_up_nobody():
    sim = Sim(nodes=[4], found=[pod("large", cpu=5, priority=9), pod("small")])
    assert sim.order == ["small"]


@pytest.mark.parametrize(
    ("root", "parent", "leaf", "inner", "first"),
    [
        ("", "", "", 11, "inner"),
        ("", "", "", 9, "outer"),
        ("", "priority.offset: 3", "priority.offset: 3", 5, "inner"),
        ("", "priority.offset: 3", "", 5, "outer"),
        ("", "priority.policy: fence", "", 99, "outer"),
        ("", "", "priority.policy: fence, priority.offset: 11", -99, "inner"),
        ("", "priority.offset: 2147483647", "", 2147483647, "inner"),
        (NO_PRIORITY, "", "", 0, "inner"),
    ],
)
def test_priority_passes_up_through_offsets_and_fences(root, parent, leaf, inner, first):
    queues = f"{{name: p, properties: {{{parent}}}, queues: [{{name: a, properties: {{{leaf}}}}}]}}"
    sim = Sim(tree(f"{queues}, {{name: b}}", f"properties: {{{root}}}"), found=[pod("x", "root.b")])
    sim.send(pod("outer", "root.b", priority=10), pod("inner", "root.p.a", priority=inner))
    assert sim.order[1] == first
