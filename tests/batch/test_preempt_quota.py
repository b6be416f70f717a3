"""A queue that stays above its max."""

import pytest

from scheduler.model import events as ev
from scheduler.model.eviction import Motive
from tests.batch.preempt_support import (
    DISABLED,
    DRIVER,
    asking,
    at,
    case,
    config,
    gpu_node,
    in_app,
    parent,
    priority,
    queue,
    runs,
    victims,
    welcoming,
)
from tests.batch.sim import Batch, budget, gang

SOON = {"quota.preemption.delay": "60s"}


def enforced(*queues):
    return config(*queues, quotapreemptionenabled=True)


def limit(cores, *properties):
    return enforced(queue("b", None, SOON, *properties, max=cores))


def ones(prefix, number, *patches, **fields):
    names = [f"{prefix}{index}" for index in range(number)]
    return [runs(name, in_app(name), *patches, **fields) for name in names]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        case("both switches", limit(2), "v2 v3"),
        case("a disabled queue", limit(2, DISABLED), "v2 v3"),
        case("at its max", limit(4), ""),
        case("no delay", enforced(queue("b", max=2)), ""),
        case("off in the partition", config(queue("b", None, SOON, max=2)), ""),
    ],
)
def test_a_lowered_max_is_enforced_after_its_delay(text, expected):
    sim = Batch(limit(9), (9,), ones("v", 4))
    sim.wait(100)
    sim.configure(text)
    sim.wait(59)
    assert victims(sim) == ""
    sim.wait(2)
    assert victims(sim) == expected
    sim.wait(600)
    assert victims(sim) == expected


@pytest.mark.parametrize(
    ("changes", "due"),
    [
        case("lowered again", [limit(1)], 60),
        case("a longer delay", [limit(2, {"quota.preemption.delay": "90s"})], 90),
        case("raised and lowered", [limit(4), limit(2)], 91),
    ],
)
def test_the_timer(changes, due):
    sim = Batch(limit(2), (9,), ones("v", 4))
    sim.wait(30)
    for text in changes:
        sim.configure(text)
        sim.wait(1)
    sim.wait(due - 31 - len(changes))
    assert victims(sim) == ""
    sim.wait(2)
    assert {victim.motive for victim in sim.evictions} == {Motive.QUOTA}


@pytest.mark.parametrize(
    ("found", "cores", "expected"),
    [
        case("no overshoot", [runs("v", cpu=3)], 2, ""),
        case("a smaller one fits", [runs("small"), runs("v", cpu=3)], 2, "small"),
        case("low priority first", [runs("u", priority(-1)), runs("v")], 1, "u"),
        case("opt-outs last", [runs("u"), runs("v", welcoming("false"))], 1, "u"),
        case("drivers last", [runs("u"), runs("v", DRIVER)], 1, "u"),
        case("a budget", [runs("u"), runs("v"), budget("pdb", 0, app="v")], 1, "u"),
        case("no part of a gang", gang("g", 2, at("a0"), queue="b"), 1, ""),
        case("a whole gang", gang("g", 2, at("a0"), queue="b"), 0, "g0 g1"),
    ],
)
def test_the_victims(found, cores, expected):
    sim = Batch(limit(cores), (9,), found)
    sim.wait(61)
    assert victims(sim) == expected


def test_a_victim_for_one_resource_spares_the_victim_for_another():
    found = [runs("cpu", priority(-1)), runs("gpu", asking(1, 1)), runs("rest", DRIVER)]
    sim = Batch(limit((2, 0)), (), [gpu_node("a0", 9, 1), *found])
    sim.wait(61)
    assert [victim.note for victim in sim.evictions] == [
        "Evicted because queue root.b is above its max of 2 cpu, 0 nvidia.com/gpu."
    ]
    assert victims(sim) == "gpu"


@pytest.mark.parametrize(
    ("children", "cores", "left"),
    [
        case("in proportion", [queue("a"), queue("b")], 6, (4, 2)),
        case("above their guarantees", [queue("a", 4), queue("b")], 8, (6, 2)),
        case("one within its guarantee", [queue("a"), queue("b", 4)], 6, (2, 4)),
        case("a child's own max is enough", [queue("a", max=4), queue("b")], 8, (4, 4)),
    ],
)
def test_a_parent_shares_out_its_excess(children, cores, left):
    text = enforced(parent("p", *children, max=cores, properties=[SOON]))
    sim = Batch(text, (99,), [*ones("x", 8, queue="p.a"), *ones("y", 4, queue="p.b")])
    sim.wait(61)
    sim.let_victims_go()
    assert (sim.cores("root.p.a"), sim.cores("root.p.b")) == left


def test_a_refusal_does_not_start_the_delay_again():
    sim = Batch(limit(1), (9,), ones("v", 2))
    sim.evict, evict = lambda victims: [], sim.evict
    sim.wait(65)
    sim.evict = evict
    sim.send(ev.EvictionsStopped(("v1",)))
    sim.wait(1)
    assert victims(sim) == "v0"


def test_under_a_cap_evictions_end_when_the_excess_does():
    sim = Batch(limit(1), (9,), ones("v", 5))
    sim.configure(limit(1), evictions_per_minute="1")
    sim.wait(130)
    assert victims(sim) == "v3 v4"
    sim.finish("v0", "v1")
    sim.wait(600)
    assert victims(sim) == "v3 v4"


def test_a_restart_counts_the_victims_that_still_terminate():
    sim = Batch(limit(2), (9,), ones("v", 4))
    sim.wait(61)
    sim = sim.restarted()
    sim.wait(600)
    assert (victims(sim), sim.cores("root.b")) == ("", 4)
