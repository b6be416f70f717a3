"""Waiting gangs cost little. Effort is counted, so that no busy machine can distort it."""

import pytest

from scheduler.engine.audit import audit
from scheduler.engine.seating import Seating
from scheduler.queues.gang import Gang
from tests.batch.gang_support import coscheduling, of_sizes, requiring, yunikorn
from tests.batch.sim import Batch, capped, pod, pods, queues
from tests.engine import manifests as k8s


def count_calls(monkeypatch, owner, method):
    calls, original = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *args: calls.append(1) or original(*args))
    return calls


def churn(sim, rounds):
    """Between none and six cores are free, a tenth of a second apart."""
    for turn in range(rounds):
        leaving = sorted(sim.bound("p"))[: 1 + turn % 6]
        sim.finish(*leaving)
        sim.wait(0.05)
        sim.send(*(pod(f"p{turn}-{index}", queue="b") for index in range(len(leaving))))
        sim.wait(0.05)


def crowded(make, config=None, free=0):
    nodes = [k8s.node(f"{zone}{index}", cpu=4) for zone in "abcd" for index in range(2)]
    sim = Batch(config, (), [*nodes, *pods("p", 32 - free, queue="b")], audited=False)
    sim.send(*(thing for index in range(1000) for thing in make(f"g{index}x")))
    sim.wait(10)
    return sim


@pytest.mark.parametrize(
    ("make", "options"),
    [
        pytest.param(lambda name: coscheduling(name, 7), {}, id="nodes"),
        pytest.param(
            lambda name: coscheduling(name, 2), {"config": queues(a=capped(1), b="")}, id="quota"
        ),
        pytest.param(lambda name: coscheduling(name, 9, requiring()), {"free": 9}, id="topology"),
    ],
)
def test_a_thousand_waiting_gangs_are_not_retried_one_by_one(make, options):
    sim = crowded(make, **options)
    before = sim.engine.attempts
    churn(sim, 60)
    assert sim.engine.attempts - before < 5000
    # The first two may have collected reserved room.
    assert (sim.bound("g") - sim.bound("g0x") - sim.bound("g1x"), audit(sim.engine)) == (set(), [])


def test_gangs_with_rules_of_their_own_take_turns_to_try(monkeypatch):
    sim = crowded(lambda name: of_sizes(name, [1] * 5, k8s.apart(k8s.term(name, k8s.ZONE))), free=9)
    trials = count_calls(monkeypatch, Seating, "arrange")
    churn(sim, 60)
    assert len(trials) < 2000
    sim.send(k8s.node("e0", cpu=1), *(k8s.node(f"{zone}9", cpu=1) for zone in "abcd"))
    sim.wait(30)
    assert len(sim.bound("g")) == 5


@pytest.mark.parametrize("make", [yunikorn, coscheduling])
@pytest.mark.parametrize("cores", [999, 1000])
def test_a_large_gang_is_not_planned_anew_for_each_pod(monkeypatch, make, cores):
    sim = Batch(cores=(cores,), audited=False)
    holds = count_calls(monkeypatch, Gang, "hold_for")
    for thing in make("g", 1000):
        sim.send(thing)
        sim.wait(0.002)
    sim.wait(1)
    assert (len(sim.bound()), audit(sim.engine)) == (1000 * (cores == 1000), [])
    assert len(holds) < 20_000
    assert sim.engine.attempts < 1100
