"""Gangs and limits that change while room is pledged."""

import pytest

from scheduler.model.refusal import Why
from tests.batch import preempt_support as p
from tests.batch.gang_support import requiring
from tests.batch.sim import DELAY, Batch, Y, group, in_group, pod, pods, queues
from tests.engine import manifests as k8s
from tests.engine.cluster import Edit, gone


@pytest.mark.parametrize("steps", [["g0 g1 v0"], ["g0 g1", "v0"], ["g0 g1"]], ids=str)
def test_a_pledged_member_does_not_start_alone_once_its_gang_has_ended(steps):
    members = [pod(f"g{index}", in_group("g")) for index in range(2)]
    sim = Batch(queues(a=4, b=None), [4], [p.runs("v0", cpu=2), group("g", 2), *members])
    sim.send(pod("g2", in_group("g")))
    sim.wait(DELAY)
    assert (sim.evicted, sim.why("g2")) == ({"v0"}, Why.WAITING_FOR_VICTIMS)

    for uids in steps:
        sim.finish(*uids.split())
    sim.wait(2)
    assert sim.why("g2") is Why.WAITING_FOR_GANG

    sim.send(pod("g3", in_group("g")))
    assert sim.bound("g") == {"g2", "g3"}


def test_a_pledged_member_moves_only_within_its_required_domain():
    members = [pod(f"g{index}", in_group("g"), requiring()) for index in range(3)]
    sim = Batch(queues(a=4, b=None), [4], [p.runs("v0", cpu=2), group("g", 2), *members])
    sim.wait(DELAY)
    assert sim.why("g2") is Why.WAITING_FOR_VICTIMS

    sim.send(Edit("pods", "g2", k8s.labelled(edited="yes")))
    # The node in the other zone is the emptier one.
    sim.send(k8s.node("a1"), k8s.pod("other", k8s.on("a1")), k8s.node("b1"))
    sim.wait(2)
    assert sim.node_of("g2") == "a1"


@pytest.mark.parametrize("members", [1, 2])
def test_a_pledge_does_not_start_an_app_beyond_a_lowered_maxapplications(members):
    def file(apps):
        return p.config(p.queue("a", 4, maxapplications=apps), p.queue("b"))

    sim = Batch(file(2), [3], [p.runs("v0", cpu=2), p.runs("first", queue="a")])
    sim.send(*pods("p", members))
    sim.wait(DELAY)
    assert sim.why("p0") is Why.WAITING_FOR_VICTIMS
    sim.configure(file(1))
    sim.let_victims_go()
    assert (sim.bound(), sim.why("p0")) == ({"first"}, Why.MAX_APPLICATIONS)


def test_a_pod_whose_pledge_ends_follows_the_queue_that_it_was_given_meanwhile():
    sim = Batch(queues(a=4, b=None), [2], [p.runs("v0", cpu=2), pod("p")])
    sim.wait(DELAY)
    sim.send(Edit("pods", "p", k8s.labelled(**{f"{Y}queue": "root.b"})))
    sim.send(gone("nodes", "a0"))
    sim.wait(2)
    sim.send(k8s.node("a1"))
    assert sim.record("p").queue == "root.b"


def test_a_pod_that_never_preempts_does_not_hide_its_equals():
    sim = Batch(queues(a=4, b=None), [1], [p.runs("v0")])
    sim.send(pod("p0", p.NEVER), pod("p1"))
    sim.wait(DELAY)
    sim.let_victims_go()
    assert sim.bound() == {"p1"}
