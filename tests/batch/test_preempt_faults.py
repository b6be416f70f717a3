"""What can happen between a plan and its bind."""

import pytest

from scheduler.model import events as ev
from scheduler.model.eviction import Motive
from scheduler.model.refusal import Why
from tests.batch.preempt_support import (
    WITHIN,
    asking,
    at,
    case,
    config,
    daemon,
    parent,
    priority,
    queue,
    runs,
    victims,
)
from tests.batch.sim import DELAY, Batch, gang, group, in_group, pod, pods
from tests.engine import manifests as k8s
from tests.engine.cluster import Edit, gone

PLAIN = config(queue("a", 8), queue("b"))


def crowded(cores=4, asks=None, cap=None):
    """A node full of one-core pods, and pods whose delay is about to pass."""
    sim = Batch(PLAIN, (cores,), pods("v", cores, at("a0"), queue="b"))
    if cap is not None:
        sim.configure(PLAIN, evictions_per_minute=str(cap))
    sim.send(*(asks or [pod("p", cpu=2)]))
    return sim


def refuse_midway(sim, refused):
    """Unlike a refusal in the dry run, this one comes after the others have gone."""
    evict = sim.evict

    def in_part(victims):
        sim.evict = evict
        others = [victim for victim in victims if victim.pod.uid != refused]
        return [ev.EvictionsStopped((refused,)), *evict(others)]

    sim.evict = in_part


def test_a_refused_victim_is_left_out_for_a_while():
    sim = crowded(2)
    sim.protected.add("v0")
    sim.wait(DELAY)
    sim.protected.clear()
    sim.wait(25)
    assert (victims(sim), sim.why("p"), sim.cores("root.a")) == ("", Why.NO_NODE, 0)
    sim.wait(5)
    assert victims(sim) == "v0 v1"


def test_after_a_refusal_midway_only_the_rest_is_taken():
    sim = crowded()
    refuse_midway(sim, "v2")
    sim.wait(DELAY)
    assert victims(sim) == "v1 v3"
    sim.let_victims_go()
    assert "p" in sim.bound()


def victim_gang(minimum, members):
    found = [group("g", minimum), *pods("g", members, in_group("g"), at("a0"), queue="b")]
    sim = Batch(PLAIN, (members,), found)
    sim.send(pod("p", cpu=members))
    return sim


@pytest.mark.parametrize("refused", ["g0", "g1", "g2"])
@pytest.mark.parametrize(("replaced", "finished"), [(False, True), (True, False)])
def test_a_gang_that_was_evicted_in_part_is_finished_off(refused, replaced, finished):
    sim = victim_gang(2, 3)
    refuse_midway(sim, refused)
    sim.wait(DELAY)
    sim.finish("p", *sim.evicted)
    if replaced:
        sim.send(pod("g3", in_group("g"), queue="b"))
    sim.wait(DELAY)
    last = [(victim.pod.uid, victim.motive) for victim in sim.evictions[2:]]
    assert last == [(refused, Motive.BROKEN_GANG)] * finished


def test_a_small_gang_that_lost_nobody_is_left_alone():
    sim = victim_gang(4, 2)
    sim.protected.add("g0")
    sim.wait(DELAY)
    sim.finish("p")
    sim.protected.clear()
    sim.wait(600)
    assert victims(sim) == ""


def test_a_pause_holds_back_the_end_of_a_gang_and_promises_its_room_to_nobody():
    sim = victim_gang(2, 2)
    refuse_midway(sim, "g0")
    sim.wait(DELAY)
    sim.configure(PLAIN, evictions_per_minute="0")
    sim.let_victims_go()
    sim.wait(100)
    assert (victims(sim), sim.cores("root.a")) == ("g1", 0)
    sim.finish("p")
    sim.configure(PLAIN)
    sim.wait(DELAY)
    assert victims(sim) == "g0 g1"


@pytest.mark.parametrize(
    "asks", [[pod("p0", cpu=3)], [group("p", 3), *pods("p", 3, in_group("p"))]], ids=["pod", "gang"]
)
@pytest.mark.parametrize(
    "mishap",
    [
        case("it is deleted", gone("pods", "p0")),
        case("its node is deleted", gone("nodes", "a0")),
        case("its node is tainted", Edit("nodes", "a0", k8s.tainted("closed"))),
        case("its node shrinks", k8s.node("a0", cpu=2)),
        case("a foreign pod takes the room", k8s.pod("foreign", k8s.on("a0"), cpu=2)),
    ],
)
def test_evictions_stop_with_the_plan(asks, mishap):
    sim = crowded(asks=asks, cap=1)
    sim.wait(DELAY)
    sim.send(mishap)
    sim.wait(1)
    assert sim.cores("root.a") == 0
    sim.let_victims_go()
    sim.wait(300)
    assert victims(sim) == "v3"


def test_a_preemptor_takes_room_that_appears_elsewhere():
    sim = crowded(cap=1)
    sim.wait(DELAY)
    sim.send(k8s.node("a1"))
    sim.wait(1)
    assert sim.node_of("p") == "a1"
    sim.wait(300)
    assert victims(sim) == "v3"


@pytest.mark.parametrize("at_the_last_moment", [False, True])
def test_a_foreign_pod_in_the_freed_room_costs_one_more_victim(at_the_last_moment):
    sim = crowded()
    sim.wait(DELAY)
    leaving = [gone("pods", "v2"), gone("pods", "v3")]
    sim.send(k8s.pod("foreign", k8s.on("a0")), *leaving[: 1 + at_the_last_moment])
    assert sim.node_of("p") is None
    sim.wait(DELAY)
    sim.let_victims_go()
    assert (victims(sim), sim.node_of("p")) == ("v1 v2 v3", "a0")


def test_a_preemptor_that_has_grown_does_not_overfill_the_node():
    sim = crowded()
    sim.wait(DELAY)
    sim.send(Edit("pods", "p", asking(3)), gone("pods", "v2"), gone("pods", "v3"))
    assert sim.node_of("p") is None


def test_a_stuck_victim_is_given_up_after_its_grace_period():
    sim = crowded()
    sim.wait(DELAY)
    sim.finish("v3")
    sim.wait(85)
    assert victims(sim) == "v2 v3"
    sim.wait(5)
    assert victims(sim) == "v1 v2 v3"
    sim.finish("v1")
    assert sim.node_of("p") == "a0"


@pytest.mark.parametrize("patch", [at("a0"), k8s.on("a0")], ids=["ours", "foreign"])
@pytest.mark.parametrize(("seconds", "expected"), [(80, "v"), (100, "")])
def test_a_terminating_pod_counts_as_room_until_it_is_overdue(patch, seconds, expected):
    sim = Batch(PLAIN, (2,), [k8s.namespace("kube-system"), pod("old", patch), runs("v")])
    sim.send(sim.deletion("old"))
    sim.wait(seconds)
    sim.send(pod("d", daemon("a0"), cpu=2))
    assert victims(sim) == expected


def test_a_pause_stops_evictions_until_it_ends():
    sim = crowded(cap=0)
    sim.wait(600)
    assert (victims(sim), sim.cores("root.a"), sim.is_idle) == ("", 0, True)
    sim.configure(PLAIN)
    sim.wait(1)
    assert victims(sim) == "v2 v3"


def test_a_pause_spares_the_victims_that_wait_for_their_turn():
    sim = crowded(cap=1)
    sim.wait(DELAY)
    sim.configure(PLAIN, evictions_per_minute="0")
    sim.wait(600)
    assert (victims(sim), sim.cores("root.a")) == ("v3", 0)


@pytest.mark.parametrize("asks", [pods("p", 4), [pod("p", cpu=4)]], ids=["four plans", "one"])
def test_a_cap_spaces_evictions(asks):
    sim, counts = crowded(asks=asks, cap=6), []
    sim.wait(DELAY)
    for _ in range(4):
        counts.append(len(sim.evictions))
        sim.wait(10)
    sim.let_victims_go()
    assert (counts, len(sim.bound("p"))) == ([1, 2, 3, 4], len(asks))


def restart(sim):
    before, sim = sim.evictions, sim.restarted()
    sim.evictions[:0] = before
    return sim


def lose_and_regain_the_lead(sim):
    sim.send(ev.LeadershipChanged(False))
    assert sim.engine.pledges.of == {}
    sim.send(ev.LeadershipChanged(True))
    return sim


# In all but the first, the fair order puts the victims' replacements ahead of the preemptor.
NESTED = config(parent("x", queue("a", 3), queue("c"), guaranteed=3), queue("b", 1))
CLAIMANTS = [
    case("a pod", PLAIN, [pod("p", cpu=3)], "b", []),
    case("a gang", PLAIN, gang("p", 3), "b", []),
    case(
        "a DaemonSet", config(queue("a"), queue("b", 8)), [pod("p", daemon("a0"), cpu=3)], "b", []
    ),
    case(
        "below a parent that has plenty",
        NESTED,
        [pod("p", queue="x.a", cpu=3)],
        "b",
        [k8s.node("a1", cpu=20), runs("big", priority(9), queue="x.c", node="a1", cpu=20)],
    ),
    case(
        "by priority",
        config(queue("a", None, WITHIN)),
        [pod("p", priority(1), cpu=3)],
        "a",
        [],
    ),
]


@pytest.mark.parametrize(("text", "asks", "holder", "more"), CLAIMANTS)
@pytest.mark.parametrize("interrupt", [restart, lose_and_regain_the_lead])
@pytest.mark.parametrize("stage", range(5))
def test_an_interruption_causes_no_second_round(text, asks, holder, more, interrupt, stage):
    found = [k8s.namespace("kube-system"), *pods("v", 4, at("a0"), queue=holder), *more]
    sim = Batch(text, (4,), found)
    sim.send(*asks)
    sim = interrupt(sim) if stage == 0 else sim
    sim.wait(DELAY)
    for index in (1, 2, 3):
        sim = interrupt(sim) if stage == index else sim
        sim.send(gone("pods", f"v{index}"), pod(f"w{index}", queue=holder))
        sim.wait(1)
    sim = interrupt(sim) if stage == 4 else sim
    sim.wait(100)
    assert (victims(sim), len(sim.bound("p"))) == ("v1 v2 v3", len(asks))


@pytest.mark.parametrize("interrupt", [restart, lose_and_regain_the_lead])
def test_an_interruption_between_two_evictions_leaves_only_the_rest(interrupt):
    sim = crowded(cap=1)
    sim.wait(DELAY)
    sim = interrupt(sim)
    sim.wait(65)
    sim.let_victims_go()
    assert (victims(sim), sim.node_of("p")) == ("v2 v3", "a0")


def test_a_standby_evicts_nothing():
    sim = crowded(cap=1)
    sim.wait(DELAY)
    sim.send(ev.LeadershipChanged(False))
    sim.wait(600)
    assert (victims(sim), sim.cores("root.a"), sim.is_idle) == ("v3", 0, True)
