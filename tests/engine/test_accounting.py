"""Usage follows pods and nodes through everything that can happen to them."""

import gc

import pytest
from msgspec.structs import replace

from scheduler.engine.audit import audit
from scheduler.engine.views import overview
from scheduler.model import events as ev
from scheduler.model.account import Account
from scheduler.model.refusal import Why
from tests.engine.sim import Sim, foreign, node, pod, pods, shape, tree


def test_a_namesake_is_a_different_pod():
    sim = Sim(nodes=[4], found=[pod("w-0", cpu=3, uid="old")])
    sim.send(pod("w-0", cpu=2, uid="new"), ev.PodGone("old"))
    sim.end("old")
    assert (sim.bound(), sim.cores("n0"), sim.cores("root.a")) == ({"new"}, 2, 2)


def test_a_node_that_returns_is_not_empty():
    sim = Sim(nodes=[8], found=[pod("ours", cpu=3), foreign("theirs", "n0", 2)])
    sim.send(ev.NodeGone("n0"))
    sim.send(node("n0", 8), pod("large", cpu=4))
    assert (sim.cores("n0"), sim.cores("root.a"), sim.why("large")) == (5, 3, Why.NO_NODE)
    sim.send(ev.PodGone("large"), pod("small", cpu=3))
    assert sim.bound() == {"ours", "small"}


def test_charges_follow_a_resize():
    sim = Sim(tree("{name: a, resources: {max: {vcore: 6}}}"), [16], [pod("first", cpu=4)])
    sim.edit("first", shape=shape(8))
    sim.send(pod("second", cpu=2))
    assert (sim.cores("root.a"), sim.why("second")) == (8, Why.QUEUE_MAX)
    sim.edit("first", shape=shape(3))
    assert (sim.bound(), sim.cores("root.a")) == ({"first", "second"}, 5)


def test_a_waiting_pod_that_shrinks_is_tried_again():
    sim = Sim(nodes=[4], found=[pod("p", cpu=8)])
    sim.edit("p", shape=shape(4))
    assert sim.bound() == {"p"}


def test_a_pod_holds_its_room_until_it_is_gone():
    sim = Sim(nodes=[4], found=[pod("ending", cpu=3), pod("next", cpu=2)])
    sim.edit("ending")
    sim.wait(40)
    assert (sim.bound(), sim.cores("n0"), sim.cores("root.a")) == ({"ending"}, 3, 3)
    sim.end("ending")
    assert (sim.bound(), sim.cores("n0")) == ({"next"}, 2)


def test_another_schedulers_pod_takes_room_but_no_quota():
    sim = Sim(nodes=[4], found=[foreign("theirs", "n0", 3), pod("ours", cpu=2)])
    assert (sim.why("ours"), sim.cores("root")) == (Why.NO_NODE, 0)
    sim.send(foreign("theirs", "n0", 2))
    assert sim.bound() == {"ours"}


def test_editing_a_running_pods_labels_cannot_move_it_even_across_a_restart():
    sim = Sim(found=[pod("p", "root.a", app="job")])
    sim.edit("p", claim=pod("p", "root.b", app="other", user="builder").claim)
    for each in (sim, sim.restarted(tree())):
        assert each.tracked() == {("analyst", "root.a"): 1, ("analyst", "root"): 1}
        assert list(each.engine.apps.by_id) == [("default", "job")]


def test_editing_a_waiting_pods_labels_moves_it():
    sim = Sim(tree("{name: a, resources: {max: {vcore: 0}}}, {name: b}"), found=[pod("p")])
    sim.edit("p", claim=pod("p", "root.b").claim)
    assert sim.record("p").queue == "root.b"


def test_nothing_binds_on_a_partial_view():
    sim = Sim(nodes=[4])
    sim.send(ev.ViewChanged(False), pod("new", cpu=3))
    sim.send(pod("running", cpu=3, node="n0"), ev.ViewChanged(True))
    assert sim.binds == []


def test_amounts_beyond_64_bits_do_no_harm():
    huge = replace(pod("huge"), shape=replace(shape(), request=(("memory", 2**70), ("pods", 1))))
    vast = replace(node("n0", 1), allocatable={"cpu": 2**70, "pods": 9})
    sim = Sim(nodes=[vast], found=[huge, pod("small")])
    assert (sim.bound(), sim.why("huge")) == ({"small"}, Why.NO_NODE)


def test_finished_work_leaves_nothing_behind():
    rules = "placementrules: [{name: user, create: true}]"
    sim, sizes = Sim(tree("", partition=rules), [5000], audited=False), []
    for label in ("first", "second"):
        sim.send(*(pod(f"{label}{i}", user=f"{label}{i}") for i in range(10_000)))
        assert len(sim.engine.tree.queues) == 10_001
        while sim.pods:
            sim.end(*sim.bound())
        sim.wait(30)
        sim.binds.clear()
        gc.collect()
        sizes.append(sum(isinstance(each, Account) for each in gc.get_objects()))
    view = overview(sim.engine)
    assert [(q.path, q.allocated, q.pending) for q in view.queues] == [("root", {}, {})]
    assert (sim.tracked(), view.apps_completed, audit(sim.engine)) == ({}, 20_000, [])
    assert sizes[1] <= sizes[0] < 1000


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda e: e.tree.root.account.used.update(cpu=1), "Queue root counts"),
        (lambda e: e.nodes.hosts["n0"].used.clear(), "Node n0 counts"),
        (lambda e: e.ledger.grants.clear(), "its slots do not show it"),
        (lambda e: e.tree.root.account.apps.clear(), "counts 0 apps"),
        (lambda e: e.tree.root.pending.clear(), "pending"),
        (lambda e: e.apps.trackers.accounts.clear(), "not registered"),
        (lambda e: e.blockers.by_causes.clear(), "either ready or parked"),
        (lambda e: next(iter(e.blockers.by_causes.values())).lots.clear(), "cannot reach it"),
        (lambda e: e.reports.counts.update([Why.NO_QUEUE]), "waiting pods are counted"),
        (lambda e: e.tree.ensure("root.stray", "default"), "empty and not in the config"),
        (lambda e: e.nodes.host("stray"), "gone and empty"),
    ],
)
def test_the_audit_notices_damage(damage, complaint):
    sim = Sim(nodes=[1], found=pods("p", 2))
    damage(sim.engine)
    assert complaint in "\n".join(audit(sim.engine))
