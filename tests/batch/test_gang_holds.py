"""A gang that has started: its holds, its binds, and changes of leader."""

import pytest

from scheduler.model import events as ev
from scheduler.model.eviction import Motive
from scheduler.model.refusal import Why
from tests.batch.gang_support import (
    CORDONED,
    any_dialect,
    any_takeover,
    coscheduling,
    driver,
    executor,
    held_nodes,
    ignore,
    names,
    refuse,
    yunikorn,
)
from tests.batch.sim import Batch, capped, group, in_group, pod, pods, queues, role, task_groups
from tests.engine import manifests as k8s
from tests.engine.cluster import Edit, gone

URGENT = {"spec": {"priority": 1000}}


@any_takeover
def test_holds_are_rebuilt_before_anything_else_is_placed(take_over):
    sim = Batch(found=[driver(3)])
    sim.send(pod("other", URGENT))
    sim = take_over(sim)
    assert (sim.bound(), sim.holds) == ({"g99"}, 3)


@any_takeover
@pytest.mark.parametrize("by_total", [False, True])
def test_a_filled_hold_stays_spent(take_over, by_total):
    joined = in_group("g") if by_total else role("executor")
    total = [group("g", 1, minResources={"cpu": 4}), pod("g99", joined)]
    sim = Batch(found=total if by_total else [driver(3)])
    sim.send(*pods("g", 2, joined))
    sim.finish("g0", "g1")
    assert sim.holds == 1
    sim = take_over(sim)
    assert (sim.holds, sim.cores("root.a")) == (1, 2)


@any_takeover
def test_holds_that_have_timed_out_do_not_return(take_over):
    sim = Batch(found=[driver(3)])
    sim.wait(62)
    assert take_over(sim).holds == 0


@any_takeover
def test_rebuilt_holds_of_mixed_sizes_all_find_nodes(take_over):
    declared = task_groups(driver=(1, 1), small=(3, 2), large=(2, 3))
    sim = take_over(Batch(cores=(1, 6, 6), found=[pod("g", declared, role("driver"))]))
    assert (sim.holds, "-" in held_nodes(sim)) == (5, False)


@pytest.mark.parametrize(
    "trouble",
    [
        pytest.param(gone("nodes", "a1"), id="gone"),
        pytest.param(Edit("nodes", "a1", CORDONED), id="cordoned"),
        pytest.param(Edit("nodes", "a1", k8s.tainted("broken")), id="tainted"),
        pytest.param(k8s.node("a1", cpu=1), id="shrunk"),
        pytest.param(k8s.pod("foreign", k8s.on("a1")), id="taken by another scheduler"),
    ],
)
@pytest.mark.parametrize("member_waits", [False, True])
def test_a_hold_that_loses_its_node_takes_the_next_room(trouble, member_waits):
    sim = Batch(cores=(1, 3), found=[driver(1, 3)])
    sim.send(trouble, pod("other", URGENT, cpu=3))
    assert (held_nodes(sim), sim.cores("root.a")) == ("-", 4)
    if member_waits:
        sim.send(executor(0, cpu=3))
        assert sim.why("g0") is Why.NO_NODE
    sim.send(k8s.node("a2", cpu=3))
    if not member_waits:
        sim.send(executor(0, cpu=3))
    assert (sim.bound(), sim.node_of("g0")) == ({"g0", "g99"}, "a2")


def test_only_as_many_holds_leave_a_node_as_it_is_short_of():
    sim = Batch(found=[driver(3)])
    sim.send(k8s.pod("foreign", k8s.on("a0")))
    assert held_nodes(sim) == "- a0 a0"


def test_a_lowered_quota_leaves_a_started_gang_its_holds():
    sim = Batch(queues(a=capped(4)), found=[driver(3)])
    sim.configure(queues(a=capped(2)))
    sim.send(*map(executor, range(4)))
    assert (len(sim.bound()), sim.why("g3")) == (4, Why.QUEUE_MAX)


def test_holds_end_as_soon_as_the_driver_is_deleted():
    sim = Batch(found=[driver(3)])
    sim.send(sim.deletion("g99"))
    assert sim.holds == 0


@any_dialect
@any_takeover
@pytest.mark.parametrize("outage", [0, 5000])
def test_a_crash_between_its_binds_does_not_split_a_gang(make, take_over, outage):
    sim = Batch()
    ignore(sim, "g1", "g2")
    sim.send(*make("g", 3))
    sim.send(ev.LeadershipChanged(False), *pods("other", 3, URGENT))
    sim.answer = sim.accept
    sim.wait(outage)
    assert take_over(sim).bound() == {*names("g", 3), "other0"}


@any_dialect
def test_a_bind_of_the_last_leader_that_lands_late_is_counted_once(make):
    sim = Batch(cores=(1, 1))
    ignore(sim, "g1")
    sim.send(*make("g", 2))
    late = sim.binds[-1]
    sim.send(ev.LeadershipChanged(False), Edit("nodes", late.node, CORDONED))
    sim.send(ev.LeadershipChanged(True))
    assert sim.holds == 1
    sim.send(*sim.accept(late))
    assert (sim.holds, sim.cores("root.a")) == (0, 2)


@any_takeover
def test_a_new_leader_does_not_take_a_surplus_member_for_a_failed_bind(take_over):
    sim = Batch(cores=(2,), found=[group("g", 2), *pods("g", 3, in_group("g"))])
    sim.send(gone("pods", "g0"), pod("other", URGENT))
    sim = take_over(sim)
    sim.wait(5000)
    assert (sim.bound(), sim.evicted, sim.holds) == ({"g1", "other"}, set(), 0)


@any_dialect
def test_a_member_keeps_its_room_while_its_bind_is_refused(make):
    sim = Batch()
    refuse(sim, "g3")
    sim.send(*make("g", 4))
    sim.send(pod("other", URGENT))
    sim.wait(20)
    assert (sim.bound(), sim.why("g3")) == (names("g", 3), Why.BIND_REFUSED)
    refuse(sim)
    sim.wait(1000)
    assert (sim.bound(), sim.evicted) == (names("g", 4), set())


def test_an_executor_keeps_its_room_while_its_bind_is_refused():
    sim = Batch(cores=(2,), found=[driver(1)])
    refuse(sim, "g0")
    sim.send(executor(0), pod("other", URGENT))
    refuse(sim)
    sim.wait(2)
    assert sim.bound() == {"g0", "g99"}


@any_takeover
def test_refused_members_keep_their_room_across_a_takeover(take_over):
    sim = Batch(cores=(3,))
    refuse(sim, "g1", "g2")
    sim.send(*coscheduling("g", 3))
    sim.send(pod("other", URGENT))
    refuse(sim, "g2")
    sim.wait(2)
    refuse(sim)
    sim = take_over(sim)
    sim.wait(30)
    assert sim.bound() == names("g", 3)


@pytest.mark.parametrize("make", [yunikorn, coscheduling])
def test_the_rest_are_evicted_if_a_member_cannot_be_bound_in_time(make):
    sim = Batch()
    refuse(sim, "g2")
    sim.send(*make("g", 3))
    sim.wait(59)
    assert sim.evicted == set()
    sim.wait(2)
    assert (sim.evicted, sim.holds) == (names("g", 2), 0)
    assert {victim.motive for victim in sim.evictions} == {Motive.BROKEN_GANG}


def test_a_refused_member_that_is_left_alone_says_that_it_waits_for_its_gang():
    sim = Batch()
    refuse(sim, "g1")
    sim.send(*coscheduling("g", 2))
    sim.wait(61)
    sim.let_victims_go()
    sim.wait(400)
    assert sim.why("g1") is Why.WAITING_FOR_GANG


def test_a_bind_that_fails_only_after_the_timeout_still_ends_the_gang():
    sim = Batch()
    ignore(sim, "g2")
    sim.send(*coscheduling("g", 3))
    sim.wait(100)
    assert sim.evicted == set()
    sim.send(ev.BindRefused("g2", "denied"))
    assert sim.evicted == names("g", 2)


def test_a_member_that_lands_after_its_gang_has_ended_is_evicted_too():
    sim = Batch()
    ignore(sim, "g1", "g2")
    sim.send(*coscheduling("g", 3))
    late = sim.binds[1]
    refuse(sim, "g2")
    sim.send(ev.BindRefused("g2", "denied"))
    sim.wait(61)
    sim.send(*sim.accept(late))
    sim.wait(30)
    assert sim.evicted == {"g0", "g1"}


def test_surplus_workers_do_not_make_up_for_a_driver_that_cannot_be_bound():
    sim = Batch()
    refuse(sim, "g99")
    sim.send(driver(1), executor(0), executor(1))
    sim.wait(61)
    assert sim.evicted == {"g0", "g1"}


def test_a_surplus_member_that_cannot_be_bound_harms_nobody():
    sim = Batch()
    refuse(sim, "g2")
    sim.send(group("g", 2), *pods("g", 3, in_group("g")))
    sim.wait(2000)
    assert (sim.bound(), sim.evicted, sim.holds) == (names("g", 2), set(), 0)
