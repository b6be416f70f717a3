"""A new leader finishes what the last one left half done, and nothing else."""

import pytest

from scheduler.model import events as ev
from scheduler.model.eviction import Motive
from tests.batch.gang_support import any_dialect, any_takeover, ignore, names, of_sizes, refuse
from tests.batch.preempt_support import at, config, queue, victims
from tests.batch.sim import DELAY, Batch, Y, group, in_group, pod, pods
from tests.engine import manifests as k8s
from tests.engine.cluster import Edit


def crash_between_binds(make, take_over, size, unbound):
    sim = Batch(cores=(size,))
    ignore(sim, *unbound)
    sim.send(*make("g", size))
    sim.send(ev.LeadershipChanged(False), k8s.pod("other", k8s.on("a0"), cpu=len(unbound)))
    sim.answer = sim.accept
    return take_over(sim)


@any_dialect
@any_takeover
@pytest.mark.parametrize("unbound", [["g0"], ["g11"], [f"g{n}" for n in range(1, 12)]], ids=len)
def test_a_half_started_gang_whose_room_is_lost_is_evicted(make, take_over, unbound):
    sim = crash_between_binds(make, take_over, 12, unbound)
    sim.wait(1000)
    assert sim.evicted == names("g", 12) - set(unbound)
    assert {victim.motive for victim in sim.evictions} == {Motive.BROKEN_GANG}


@any_dialect
@any_takeover
def test_a_half_started_gang_whose_room_returns_in_time_is_completed(make, take_over):
    sim = crash_between_binds(make, take_over, 3, ["g2"])
    sim.wait(20)
    sim.finish("other")
    sim.wait(1000)
    assert (sim.bound(), sim.evicted) == (names("g", 3), set())


@any_dialect
@any_takeover
def test_the_rest_of_a_half_started_gang_does_not_run_once_the_others_have_ended(make, take_over):
    sim = crash_between_binds(make, take_over, 3, ["g2"])
    sim.finish("g0", "g1")
    sim.wait(5)
    assert sim.bound() == set()


def test_a_surplus_member_that_alone_was_bound_does_not_run_on():
    sim = Batch(cores=(3,))
    ignore(sim, "g0", "g1")
    sim.send(group("g", 2), *pods("g", 3, in_group("g")))
    sim = Batch(cores=(1,), found=[*sim.objects["pods"].values(), group("g", 2)])
    sim.wait(1000)
    assert sim.evicted == {"g2"}


def test_no_member_takes_the_room_of_holds_that_end_with_its_gang():
    sim = Batch(cores=(4,))
    ignore(sim, "g1", "g2")
    sim.send(*of_sizes("g", [1, 2, 1]))
    sim = Batch(cores=(2,), found=[*sim.objects["pods"].values(), group("g", 3)], leading=False)
    refuse(sim, "g2")
    sim.send(ev.LeadershipChanged(True))
    sim.wait(900)
    before = len(sim.binds)
    sim.wait(1000)
    assert (sim.evicted, sim.binds[before:]) == ({"g0"}, [])


def test_a_new_leader_that_sees_the_group_late_still_ends_a_half_started_gang():
    sim = Batch(cores=(3,))
    ignore(sim, "g2")
    sim.send(group("g", 3), *pods("g", 3, in_group("g")))
    sim = Batch(cores=(2,), found=sim.objects["pods"].values(), now=sim.now)
    sim.send(group("g", 3))
    sim.wait(1000)
    assert sim.evicted == {"g0", "g1"}


def test_a_pod_is_charged_as_the_bind_that_lands_records_it():
    sim = Batch()
    ignore(sim, "p")
    sim.send(pod("p"))
    sim.send(
        ev.LeadershipChanged(False), Edit("pods", "p", k8s.labelled(**{f"{Y}queue": "root.b"}))
    )
    sim.send(ev.LeadershipChanged(True))
    assert [bind.record.queue for bind in sim.binds] == ["root.a", "root.b"]
    sim.send(*sim.accept(sim.binds[0]))
    assert (sim.cores("root.a"), sim.cores("root.b")) == (1, 0)


def evicting_a_gang(size, gone):
    """Only the first victims go, and the preemptor is deleted."""
    found = [group("g", size), *pods("g", size, in_group("g"), at("a0"), queue="b")]
    sim = Batch(config(queue("a", 8), queue("b")), (size,), found)
    evict = sim.evict
    sim.evict = lambda planned: evict(planned[:gone])
    sim.send(pod("p", cpu=size))
    sim.wait(DELAY)
    sim.evict = evict
    sim.finish("p", *sim.evicted)
    return sim


@any_takeover
@pytest.mark.parametrize("gone", [1, 7])
def test_a_half_evicted_gang_is_finished_off(take_over, gone):
    sim = take_over(evicting_a_gang(8, gone))
    sim.wait(DELAY)
    sim.let_victims_go()
    assert sim.bound() == set()


@any_takeover
def test_a_gang_that_lost_nobody_may_later_shrink_in_peace(take_over):
    sim = take_over(evicting_a_gang(3, 0))
    sim.wait(DELAY)
    sim.finish("g0")
    sim = take_over(sim)
    sim.wait(1000)
    assert (victims(sim), sim.bound()) == ("", {"g1", "g2"})
