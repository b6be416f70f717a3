"""A gang that has not started: quotas, timeouts, and what autoscalers are shown."""

import pytest

from scheduler.engine.views import Pending
from scheduler.model import events as ev
from scheduler.model.refusal import Why
from tests.batch.gang_support import (
    HARD_MINUTE,
    MINUTE,
    any_dialect,
    coscheduling,
    driver,
    executor,
    names,
    volcano,
)
from tests.batch.sim import Batch, Y, capped, gang, group, in_group, noted, pod, pods, queues
from tests.engine import manifests as k8s

ANALYST = noted(**{f"{Y}user.info": '{"user": "analyst", "groups": ["team"]}'})


def limited(who, cores):
    return queues(a=f"limits: [{{{who}, maxresources: {{vcore: {cores}}}}}]", b="")


LIMITS = [
    pytest.param(queues(a=capped(3), b=""), Why.QUEUE_MAX, id="queue"),
    pytest.param(limited("users: [analyst]", 3), Why.USER_LIMIT, id="user"),
    pytest.param(limited("groups: [team]", 3), Why.GROUP_LIMIT, id="group"),
]


@any_dialect
@pytest.mark.parametrize(("config", "why"), LIMITS)
def test_a_gang_that_can_never_fit_its_quota_says_so_and_blocks_nobody(make, config, why):
    sim = Batch(config, (10,), make("g", 4, ANALYST))
    assert {sim.why(uid) for uid in names("g", 4)} == {why}
    assert "can never hold this gang" in sim.refusal("g0").message
    sim.send(*make("next", 3, ANALYST))
    sim.wait(5000)
    assert (sim.bound(), sim.is_idle) == (names("next", 3), True)
    sim.configure(queues(a=""))
    assert sim.bound("g") == names("g", 4)


@any_dialect
@pytest.mark.parametrize(("config", "why"), LIMITS)
def test_a_gang_starts_once_its_quota_has_room_for_all(make, config, why):
    sim = Batch(config, (10,), pods("old", 2, ANALYST))
    sim.send(*make("g", 3, ANALYST))
    sim.finish("old0")
    assert (sim.bound(), sim.why("g0")) == ({"old1"}, why)
    sim.finish("old1")
    assert sim.bound() == names("g", 3)


@any_dialect
def test_a_gang_takes_one_slot_of_maxapplications(make):
    sim = Batch(queues(a="maxapplications: 1"), (10,), make("g", 3))
    sim.send(*make("next", 2))
    assert (sim.bound(), sim.why("next0")) == (names("g", 3), Why.MAX_APPLICATIONS)
    sim.finish(*names("g", 3))
    assert sim.bound() == names("next", 2)


@pytest.mark.parametrize(("cores", "bound"), [(1, 0), (2, 2)])
def test_members_in_different_queues_each_need_their_quota(cores, bound):
    members = [pod("x", in_group("g")), pod("y", in_group("g"), queue="b", cpu=2)]
    sim = Batch(queues(a="", b=capped(cores)), found=[group("g", 2), *members])
    assert len(sim.bound()) == bound


@pytest.mark.parametrize(
    ("things", "bound", "failed"),
    [
        pytest.param(gang("g", 5, parameters=MINUTE), 4, 0, id="soft"),
        pytest.param(gang("g", 5, parameters=HARD_MINUTE), 0, 5, id="hard"),
        pytest.param(gang("g", 2, cpu=5, parameters=HARD_MINUTE), 0, 2, id="hard and too large"),
        pytest.param(gang("g", 1, cpu=5, parameters=HARD_MINUTE), 0, 1, id="hard and alone"),
        pytest.param(coscheduling("g", 5), 0, 0, id="coscheduling"),
        pytest.param(volcano("g", 5), 0, 0, id="volcano"),
    ],
)
def test_the_style_decides_what_a_timeout_does(things, bound, failed):
    sim = Batch(found=things)
    sim.wait(59)
    assert (sim.bound(), sim.failed) == (set(), {})
    for seconds in (2, 5000):
        sim.wait(seconds)
        assert (len(sim.bound()), len(sim.failed)) == (bound, failed)


@pytest.mark.parametrize("full", ["cluster", "quota"])
def test_the_timeout_does_not_run_while_no_member_could(full):
    config = queues(a=capped(2 if full == "quota" else 9))
    sim = Batch(config, (2 if full == "cluster" else 9,), pods("old", 2))
    sim.send(*gang("g", 2, parameters=HARD_MINUTE))
    sim.wait(5000)
    sim.finish("old0")
    sim.wait(59)
    assert sim.failed == {}
    sim.wait(2)
    assert set(sim.failed) == names("g", 2)


def test_only_the_first_gang_of_a_queue_is_on_the_clock():
    sim = Batch(found=gang("first", 5, parameters=HARD_MINUTE))
    sim.wait(1)
    sim.send(*gang("second", 5, parameters=HARD_MINUTE))
    sim.wait(100)
    assert set(sim.failed) == names("first", 5)
    sim.wait(30)
    assert len(sim.failed) == 10


def test_a_gang_that_no_node_suits_keeps_no_other_from_its_timeout():
    sim = Batch(found=gang("first", 2, {"spec": {"nodeSelector": {"pool": "none"}}}))
    sim.wait(1)
    sim.send(*gang("second", 5, parameters=HARD_MINUTE))
    sim.wait(100)
    assert set(sim.failed) == names("second", 5)


def test_the_timeout_does_not_run_in_a_follower():
    sim = Batch(found=gang("g", 5, parameters=HARD_MINUTE))
    sim.wait(30)
    sim.send(ev.LeadershipChanged(False), k8s.node("a1"))
    sim.wait(100)
    sim.send(ev.LeadershipChanged(True))
    assert (len(sim.bound()), sim.failed) == (5, {})


def test_members_that_do_not_exist_get_stand_ins_until_the_gang_starts():
    sim = Batch(cores=(), found=[driver(3, 4)])
    assert (sim.why("g99"), sim.stand_ins) == (Why.NO_NODE, {"g": 3})
    sim.send(executor(0, cpu=4), *(k8s.node(f"a{index}") for index in range(3)))
    assert (sim.why("g0"), sim.stand_ins) == (Why.NO_NODE, {"g": 2})
    at_bind = []
    sim.answer = lambda bind: at_bind.append(sim.stand_ins["g"]) or sim.accept(bind)
    sim.send(k8s.node("a3"))
    assert at_bind == [0, 0]


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda sim: sim.finish("g99"), id="deleted"),
        pytest.param(lambda sim: sim.configure(queues(a=capped(5))), id="out of quota"),
        pytest.param(lambda sim: sim.send(ev.LeadershipChanged(False)), id="lead lost"),
        pytest.param(lambda sim: sim.wait(60), id="timed out"),
    ],
)
def test_stand_ins_go_when_nodes_would_no_longer_help(change):
    sim = Batch(found=[driver(3, 4)])
    sim.wait(1)
    assert sim.stand_ins == {"g": 3}
    change(sim)
    sim.wait(1)
    assert sim.stand_ins == {"g": 0}


@any_dialect
def test_only_gangs_that_the_quota_covers_ask_for_nodes(make):
    sim = Batch(queues(a=capped(5)), (), make("first", 3))
    sim.wait(1)
    sim.send(*make("second", 3))
    assert {sim.why(uid) for uid in names("first", 3)} == {Why.NO_NODE}
    assert {sim.why(uid) for uid in names("second", 3)} == {Why.QUOTA_SPOKEN_FOR}


def test_surplus_members_ask_for_nodes_as_far_as_the_quota_goes():
    sim = Batch(queues(a=capped(3)), (), [group("g", 2), *pods("g", 4, in_group("g"))])
    assert [sim.why(f"g{index}") for index in range(4)] == [
        *[Why.NO_NODE] * 3,
        Why.QUOTA_SPOKEN_FOR,
    ]


def test_pending_counts_members_beyond_the_minimum_and_below_it():
    surplus = pods("big", 3, in_group("big"), cpu=8)
    sim = Batch(found=[group("big", 2), *surplus, group("few", 5), pod("few0", in_group("few"))])
    assert Pending(sim.engine).of(sim.engine.tree.root) == {"cpu": 25_000, "pods": 4}
