"""Faults that users of other batch schedulers have met with gangs and preemption."""

import pytest

from scheduler.model.refusal import Why
from tests.batch.gang_support import names
from tests.batch.sim import (
    DELAY,
    Batch,
    budget,
    capped,
    gang,
    group,
    in_group,
    pod,
    pods,
    queues,
    role,
    task_groups,
)
from tests.engine import manifests as k8s


def as_task_groups(name, size, *patches, **fields):
    return gang(name, size, *patches, **fields)


def as_pod_group(name, size, *patches, **fields):
    return [group(name, size), *pods(name, size, in_group(name), *patches, **fields)]


any_dialect = pytest.mark.parametrize("make", [as_task_groups, as_pod_group])


@any_dialect
def test_two_gangs_never_split_the_cluster(make):
    sim = Batch(cores=(4, 4))
    for pair in zip(make("first", 3, cpu=2), make("second", 3, cpu=2), strict=True):
        for thing in pair:
            sim.send(thing)
    assert (sim.bound(), sim.cores("root.a")) == (names("first", 3), 6)
    sim.finish(*names("first", 3))
    assert sim.bound() == names("second", 3)


def test_drivers_leave_room_for_their_executors():
    sim = Batch(queues(a=capped(8)), cores=(100,))
    declared = task_groups(driver=(1, 1), executor=(3, 1))
    for app in "wxyz":
        sim.send(pod(f"{app}9", declared, role("driver")))
    assert (sim.bound(), sim.holds, sim.cores("root.a")) == ({"w9", "x9"}, 6, 8)
    sim.send(*pods("w", 3, role("executor")), *pods("x", 3, role("executor")))
    assert (len(sim.bound()), sim.holds, sim.cores("root.a")) == (8, 0, 8)
    sim.finish(*sim.bound("x"))
    assert sim.bound("y") == {"y9"}
    assert sim.why("z9") is Why.QUEUE_MAX


@any_dialect
def test_a_replacement_does_not_wait_for_a_new_gang(make):
    sim = Batch()
    *_, last = things = make("g", 4)
    sim.send(*things)
    sim.finish("g0", "g1", "g2")
    sim.send(k8s.merged(last, {"metadata": {"name": "g4", "uid": "g4"}}))
    assert (sim.bound(), sim.cores("root.a")) == ({"g3", "g4"}, 2)


@pytest.mark.parametrize("restarts", [False, True])
def test_unused_holds_end(restarts):
    sim = Batch(cores=(8,))
    declared = task_groups("placeholderTimeoutInSeconds=60", driver=(1, 2), executor=(3, 2))
    sim.send(pod("g9", declared, role("driver"), cpu=2))
    sim.send(pod("g0", role("executor"), cpu=2), pod("other", cpu=4))
    sim.wait(30)
    sim = sim.restarted() if restarts else sim
    sim.wait(29)
    assert (sim.bound(), sim.holds) == ({"g9", "g0"}, 2)
    sim.wait(2)
    assert (sim.bound(), sim.holds) == ({"g9", "g0", "other"}, 0)


def test_holds_end_with_their_app():
    sim = Batch(cores=(8,))
    sim.send(pod("g", task_groups(driver=(1, 2), executor=(3, 2)), role("driver"), cpu=2))
    sim.send(pod("other", cpu=4))
    sim.finish("g")
    assert (sim.bound(), sim.cores("root.a")) == ({"other"}, 4)


@any_dialect
def test_a_gang_too_big_for_the_cluster_asks_for_nodes(make):
    sim = Batch()
    sim.send(*make("g", 3, cpu=4))
    assert {sim.why(uid) for uid in names("g", 3)} == {Why.NO_NODE}
    sim.send(k8s.node("a1"))
    assert sim.bound() == set()
    sim.send(k8s.node("a2"))
    assert sim.bound() == names("g", 3)


@any_dialect
def test_no_eviction_without_a_complete_placement(make):
    foreign = k8s.pod("foreign", k8s.on("a1"), cpu=2)
    sim = Batch(queues(a=8, b=0), (4, 4), [foreign, *pods("b", 3, queue="b", cpu=2)])
    sim.send(*make("g", 2, cpu=4))
    sim.wait(DELAY)
    assert sim.evicted == set()
    sim.finish("foreign")
    sim.wait(1)
    assert sim.evicted == names("b", 3)
    sim.let_victims_go()
    assert sim.bound() == names("g", 2)


def test_free_room_counts_and_only_the_shortfall_is_evicted():
    sim = Batch(queues(a=5, b=0), (8,), pods("b", 6, queue="b"))
    sim.send(pod("p", cpu=5))
    sim.wait(DELAY)
    assert (sim.evicted, sim.why("p")) == ({"b3", "b4", "b5"}, Why.WAITING_FOR_VICTIMS)
    assert sim.evictions[0].note == (
        "Preempted for pod default/p, because queue root.a is below its guarantee."
    )
    sim.let_victims_go()
    assert sim.bound() == {"b0", "b1", "b2", "p"}


@pytest.mark.parametrize("restarts", [False, True])
def test_freed_room_belongs_to_the_preemptor(restarts):
    sim = Batch(queues(a=4, b=0), (4,), pods("b", 2, queue="b", cpu=2))
    sim.send(pod("p", cpu=4))
    sim.wait(DELAY + 5)
    assert sim.evicted == {"b0", "b1"}
    sim.finish("b0")
    sim.send(pod("b2", queue="b", cpu=2))
    sim = sim.restarted() if restarts else sim
    sim.wait(55)
    assert sim.bound() == {"b1"}
    sim.finish("b1")
    sim.send(pod("b3", queue="b", cpu=2))
    sim.wait(100)
    assert (sim.bound(), len(sim.evictions)) == ({"p"}, 0 if restarts else 2)


@pytest.mark.parametrize(("sizes", "evictions"), [([6], 0), ([2, 2, 2], 1)])
def test_a_victims_queue_keeps_its_guarantee(sizes, evictions):
    running = [pod(f"b{index}", queue="b", cpu=cpu) for index, cpu in enumerate(sizes)]
    sim = Batch(queues(a=5, b=3), (8,), running)
    sim.send(pod("p", cpu=4))
    sim.wait(DELAY)
    sim.let_victims_go()
    assert (len(sim.evicted), "p" in sim.bound()) == (evictions, bool(evictions))


@any_dialect
def test_a_victim_gang_goes_whole(make):
    sim = Batch(queues(a=4, b=0), (4, 4))
    sim.send(*make("x", 2, cpu=2, queue="b"))
    sim.send(*make("y", 2, cpu=2, queue="b"))
    assert {sim.node_of("x0"), sim.node_of("x1")} == {"a0", "a1"}
    sim.send(*pods("p", 2, cpu=2))
    sim.wait(DELAY)
    assert sim.evicted in (names("x", 2), names("y", 2))
    sim.let_victims_go()
    assert {sim.node_of("p0"), sim.node_of("p1")} == {"a0", "a1"}


def test_disruption_budgets_hold():
    running = [*pods("covered", 3, queue="b"), pod("bare", queue="b")]
    sim = Batch(queues(a=2, b=0), (4,), [*running, budget("pdb", 0, app="covered")])
    sim.send(pod("p", cpu=2))
    sim.wait(DELAY)
    assert sim.evicted == set()
    sim.send(budget("pdb", 1, app="covered"))
    sim.wait(1)
    assert sim.evicted == {"bare", "covered2"}
    sim.let_victims_go()
    assert "p" in sim.bound()
