"""Large work gets its turn, and short work fills the gaps."""

import math

import pytest

from scheduler.engine.why.subjects import answer
from scheduler.kube.gangs.pod_groups import VOLCANO
from scheduler.model.refusal import Why
from tests.batch.preempt_support import daemon
from tests.batch.sim import (
    DELAY,
    EPOCH,
    Batch,
    capped,
    gang,
    group,
    in_group,
    pod,
    pods,
    queues,
    timestamp,
)
from tests.engine import manifests as k8s
from tests.engine.cluster import Edit, gone
from tests.engine.sim import tree

HOUR = 3600


def lasting(seconds, grace=0):
    return {"spec": {"activeDeadlineSeconds": seconds, "terminationGracePeriodSeconds": grace}}


def ranked(priority):
    return {"spec": {"priority": priority}}


def of_job(name):
    owner = {"kind": "Job", "name": name, "uid": name, "controller": True}
    return {"metadata": {"ownerReferences": [owner]}, "spec": {"terminationGracePeriodSeconds": 0}}


def running(sim, *things):
    sim.send(*things)
    assert sim.bound() >= {each["metadata"]["name"] for each in things}
    sim.wait(1)


def reserved(sim):
    return {str(each): each.start - EPOCH for each in sim.engine.book.by_claimant.values()}


def test_small_pods_cannot_starve_a_large_one():
    sim = Batch()
    running(sim, *pods("old", 4))
    sim.send(pod("large", cpu=4))
    for second in range(10, 241, 10):
        sim.wait(EPOCH + second - sim.now)
        if second % 60 == 0:
            sim.finish(f"old{second // 60 - 1}")
        if 30 <= second < 240:
            sim.send(pod(f"new{second}"))
            assert not sim.bound("new") and sim.why("large") is Why.NO_NODE
    assert (sim.bound(), reserved(sim)) == ({"large"}, {})


def test_the_first_two_seconds_are_free_for_all():
    sim = Batch()
    running(sim, pod("old", cpu=2))
    sim.send(pod("large", cpu=4))
    sim.wait(1)
    sim.send(pod("quick"))
    sim.wait(2)
    sim.send(pod("late"))
    assert sim.bound() == {"old", "quick"}
    assert sim.refusal("late").message.startswith(
        "0/1 nodes are available: 1 node(s) were reserved"
    )


def test_room_under_a_max_is_reserved_too():
    sim = Batch(queues(a=capped(4), b=None), cores=[100])
    running(sim, *pods("old", 4))
    sim.send(pod("large", cpu=3))
    sim.wait(3)
    sim.finish("old0", "old1")
    sim.send(pod("new"), pod("elsewhere", queue="b"))
    assert "keeps the rest of its max of 4 cpu for pod default/large" in sim.refusal("new").message
    sim.finish("old2")
    assert sim.bound() == {"old3", "large", "elsewhere"}
    sim.finish("old3")
    assert "new" in sim.bound()


def test_pods_behind_it_cannot_use_up_the_quota_while_it_waits_for_a_node():
    sim = Batch(queues(a=capped(5), b=None), cores=[4, 2])
    running(sim, pod("old", cpu=3, queue="b"))
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    sim.send(*pods("new", 2))
    assert (sim.why("large"), len(sim.bound("new"))) == (Why.NO_NODE, 1)
    sim.finish("old")
    assert "large" in sim.bound()


def test_a_gang_collects_its_nodes_and_still_asks_for_more():
    sim = Batch(cores=[4] * 3)
    running(sim, *pods("old", 12))
    sim.send(*gang("train", 2, cpu=4), *pods("new", 30, queue="b"))
    sim.wait(3)
    assert {sim.why("train0"), sim.why("train1"), sim.why("new0")} == {Why.NO_NODE}
    for name in sorted(sim.bound("old")):
        sim.finish(name)
        sim.wait(1)
    assert (len(sim.bound("train")), len(sim.bound("new"))) == (2, 4)


@pytest.mark.parametrize(
    "hopeless",
    [
        pytest.param(pod("large", cpu=5), id="larger than any node"),
        pytest.param(pod("large", k8s.only_in("z"), cpu=4), id="no node has its label"),
        pytest.param(pod("large", cpu=4, queue="b"), id="above its max"),
    ],
)
def test_work_that_could_never_fit_reserves_nothing_and_hides_nothing(hopeless):
    sim = Batch(queues(a=None, b=capped(3)))
    running(sim, pod("old", cpu=2))
    sim.send(hopeless)
    sim.wait(5)
    assert reserved(sim) == {}
    sim.send(pod("wide", cpu=3))
    sim.wait(5)
    assert list(reserved(sim)) == ["pod default/wide"]


def test_another_schedulers_pod_is_not_waited_for():
    sim = Batch(found=[pod("daemon", k8s.on("a0")), pod("large", cpu=4)])
    sim.wait(5)
    running(sim, pod("small"))


def test_equal_pods_are_left_to_the_fair_order():
    sim = Batch()
    sim.send(*pods("p", 9), *pods("q", 9, queue="b"))
    sim.wait(10)
    assert reserved(sim) == {}


@pytest.mark.parametrize(
    ("config", "rival"),
    [
        pytest.param(queues(a=None, b=None), [ranked(5)], id="a higher priority"),
        pytest.param(
            queues(a=None, b=4, partition="preemption: {enabled: false}"), [], id="a guarantee"
        ),
    ],
)
def test_a_reservation_is_taken_over(config, rival):
    sim = Batch(config)
    running(sim, *pods("old", 3))
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    running(sim, pod("quick", *rival, queue="b"))
    sim.send(pod("urgent", *rival, cpu=3, queue="b"))
    sim.wait(3)
    assert list(reserved(sim)) == ["pod default/urgent"]
    sim.finish("old0", "old1", "old2")
    assert sim.bound() == {"quick", "urgent"}


def test_only_a_share_of_a_large_cluster_is_reserved():
    names = [f"q{n}" for n in range(6)]
    sim = Batch(queues(a=None, **dict.fromkeys(names)), cores=[4] * 30)
    running(sim, *pods("old", 30, cpu=3))
    sim.send(*(pod(f"{name}-large", cpu=4, queue=name) for name in names))
    sim.wait(3)
    sim.send(*pods("new", 30))
    assert (len(reserved(sim)), len(sim.bound("new"))) == (3, 27)


def test_a_reservation_with_no_end_in_sight_lapses_and_backs_off():
    sim = Batch()
    running(sim, pod("service"))
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    sim.send(pod("small"))
    sim.wait(HOUR - 10)
    assert "small" not in sim.bound()
    sim.wait(20)
    assert "small" in sim.bound()
    for rest in (HOUR / 4, HOUR / 2):
        sim.wait(rest - 30)
        assert reserved(sim) == {}
        sim.wait(30)
        assert reserved(sim) == {"pod default/large": math.inf}
        sim.wait(HOUR)


def test_a_known_start_does_not_lapse_until_its_blocker_is_overdue():
    sim = Batch()
    running(sim, pod("long", lasting(3 * HOUR)))
    sim.send(pod("large", cpu=4))
    sim.wait(2 * HOUR)
    assert reserved(sim) == {"pod default/large": 3 * HOUR}
    sim.wait(HOUR + 60)
    assert reserved(sim) == {"pod default/large": math.inf}


def test_the_node_that_is_free_soonest_is_chosen():
    sim = Batch(cores=[4, 4, 4])
    running(sim, pod("x", lasting(500), cpu=2), pod("y", lasting(100), cpu=3), pod("z", cpu=1))
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    (reservation,) = sim.engine.book.on_nodes
    assert ([host.name for host in reservation.hosts], reserved(sim)["pod default/large"]) == (
        [sim.node_of("y")],
        100,
    )


@pytest.fixture
def waiting():
    """Three cores stand idle until second 600."""
    sim = Batch(queues(a=None, short="properties: {pod.maxruntime: 5m}"))
    running(sim, pod("old", lasting(600)))
    sim.send(pod("large", cpu=4))
    sim.wait(9)
    return sim


@pytest.mark.parametrize(
    ("patches", "queue", "deadline"),
    [
        pytest.param([lasting(590)], "a", 0, id="ends just in time"),
        pytest.param([lasting(591)], "a", None, id="a second too long"),
        pytest.param([lasting(580, grace=30)], "a", None, id="its grace period counts"),
        pytest.param([], "a", None, id="no end"),
        pytest.param([], "short", 300, id="the queue's maximum"),
        pytest.param([lasting(9999)], "short", 300, id="cut to the queue's maximum"),
        pytest.param([lasting(60)], "short", 0, id="shorter than the queue's maximum"),
    ],
)
def test_backfill(waiting, patches, queue, deadline):
    waiting.send(pod("small", *patches, queue=queue))
    waiting.wait(1)
    binds = [bind.deadline for bind in waiting.binds if bind.pod.uid == "small"]
    assert binds == ([] if deadline is None else [deadline])
    assert reserved(waiting) == {"pod default/large": 600}


def test_a_jobs_deadline_is_given_to_its_pod_only_when_that_backfills(waiting):
    waiting.jobs = {"brief": EPOCH + 310, "long": EPOCH + 700}
    waiting.send(pod("brief", of_job("brief")), pod("long", of_job("long")))
    waiting.wait(1)
    waiting.send(k8s.node("b1"), k8s.node("b2"))
    deadlines = {bind.pod.uid: bind.deadline for bind in waiting.binds}
    assert (deadlines["brief"], deadlines["long"]) == (300, 0)


def test_a_pod_that_waited_backfills_when_room_appears(waiting):
    waiting.send(pod("first", lasting(100), cpu=3), pod("second", lasting(100), cpu=3))
    waiting.wait(50)
    waiting.finish("first")
    waiting.wait(1)
    assert waiting.bound() == {"old", "second"}


def test_a_whole_gang_backfills(waiting):
    waiting.send(*gang("brief", 3, lasting(100)))
    assert len(waiting.bound("brief")) == 3


def test_room_that_the_claimant_will_not_need_is_open_to_all():
    sim = Batch(cores=[8])
    running(sim, pod("old", lasting(600), cpu=4))
    sim.send(pod("large", cpu=6))
    sim.wait(3)
    sim.send(*pods("endless", 4))
    assert len(sim.bound("endless")) == 2
    sim.finish("old")
    assert (len(sim.bound("endless")), "large" in sim.bound()) == (2, True)


def test_an_end_is_counted_from_the_start_time_once_there_is_one(waiting):
    waiting.send(Edit("pods", "old", {"status": {"startTime": timestamp(EPOCH + 8)}}))
    waiting.wait(15)
    waiting.send(pod("other", cpu=9))
    waiting.wait(1)
    assert reserved(waiting) == {"pod default/large": 608}


@pytest.mark.parametrize("setting", ["reserves", "backfills"])
def test_each_can_be_switched_off(waiting, setting):
    waiting.configure(queues(a=None), **{setting: False})
    waiting.send(pod("brief", lasting(10)), pod("endless"))
    waiting.wait(1)
    assert len(waiting.bound()) == (3 if setting == "reserves" else 1)


@pytest.mark.parametrize(
    "change", [gone("pods", "large"), Edit("nodes", "a0", k8s.node("a0", cpu=3))]
)
def test_a_reservation_ends_with_its_prospects(waiting, change):
    waiting.send(pod("endless"), change)
    waiting.wait(1)
    assert ("endless" in waiting.bound(), reserved(waiting)) == (True, {})


def test_a_new_leader_reserves_before_it_places(waiting):
    waiting.send(pod("endless"))
    sim = waiting.restarted()
    assert (sim.bound(), list(reserved(sim))) == ({"old"}, ["pod default/large"])


def test_why_tells_the_start_where_it_is_known(waiting):
    waiting.send(pod("endless"), pod("huge", cpu=9))
    waiting.wait(1)

    def start(name):
        (explanation,) = answer(waiting.engine, "default", "pod", name).explanations
        return explanation.start.kind, explanation.start.at and explanation.start.at - EPOCH

    assert start("large") == ("reserved", 600)
    assert start("huge") == ("unknown", 0)
    assert start("endless") == ("not-before", 600)


def test_a_pod_backfills_from_behind_equal_ones_that_have_no_deadline(waiting):
    waiting.send(pod("mixed0"))
    waiting.wait(1)
    waiting.send(pod("mixed1", lasting(9999)), *(pod(f"mixed{n}", lasting(60)) for n in (2, 3)))
    waiting.wait(1)
    assert waiting.bound("mixed") == {"mixed2", "mixed3"}


def test_pods_that_cannot_use_the_reserved_node_do_not_hide_one_that_can(waiting):
    waiting.send(pod("first", lasting(100), cpu=3))
    waiting.send(*(pod(f"picky{n}x", lasting(100), k8s.only_in("z")) for n in range(300)))
    waiting.wait(1)
    waiting.send(pod("second", lasting(100)))
    waiting.finish("first")
    waiting.wait(2)
    assert waiting.bound() == {"old", "second"}


def test_a_pod_that_is_found_without_a_start_time_is_not_taken_to_run_since_its_creation():
    sim = Batch()
    sim.send(pod("first", cpu=4), pod("old", lasting(600)))
    sim.wait(500)
    sim.finish("first")
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    assert reserved(sim.restarted())["pod default/large"] >= 1100


def test_the_claimant_is_told_what_it_lacks_and_not_of_its_own_reservation():
    sim = Batch(queues(a=capped(6), b=None))
    running(sim, pod("old", cpu=3, queue="b"))
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    sim.send(k8s.node("b1", k8s.tainted("spot")))
    sim.wait(1)
    sim.engine.reports.clear(sim.engine.pods.asks["large"])
    sim.send(pod("new", cpu=9))
    assert sim.why("large") is Why.NO_NODE
    assert sim.refusal("large").message.endswith("4 cpu, with at most 1 free on a node.")


def test_a_gang_is_not_told_that_its_own_nodes_are_reserved():
    sim = Batch(cores=[4, 4])
    running(sim, *pods("old", 2, cpu=4))
    sim.send(gang("train", 2, cpu=4)[0])
    sim.wait(3)
    sim.finish("old0")
    assert sim.refusal("train0").message.endswith("2 pods of 4 cpu, with room for 1.")
    assert sim.stand_ins == {"train": 1}


def test_a_gang_that_has_waited_for_its_quota_asks_for_nodes():
    sim = Batch(queues(a=capped(8), b=None), cores=[4, 4])
    running(sim, pod("old", cpu=4), pod("other", cpu=4, queue="b"))
    sim.send(gang("train", 2, cpu=4)[0])
    sim.wait(3)
    assert sim.why("train0") is Why.QUEUE_MAX
    sim.finish("old")
    assert (sim.why("train0"), sim.stand_ins) == (Why.NO_NODE, {"train": 1})


def test_a_claimant_that_keeps_its_quota_takes_a_new_node_at_once():
    sim = Batch(queues(a=capped(5), b=None))
    running(sim, pod("old", cpu=3, queue="b"))
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    sim.send(k8s.node("b1", cpu=1))
    running(sim, pod("quick", queue="b"))
    sim.finish("quick")
    sim.send(k8s.node("b2"))
    assert sim.node_of("large") == "b2"


def test_a_higher_priority_that_lacks_a_node_does_not_wait_for_reserved_quota():
    sim = Batch(queues(a=capped(4), b=None), cores=[4])
    running(sim, pod("old", cpu=2), pod("other", cpu=2, queue="b"))
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    sim.send(pod("urgent", ranked(5)))
    sim.finish("other")
    assert "urgent" in sim.bound()


@pytest.mark.parametrize(
    "stuck",
    [
        pytest.param(pod("stuck", ranked(5), cpu=5, queue="b"), id="a foreign pod is in its way"),
        pytest.param(pod("stuck", ranked(5), cpu=5), id="the same, in the same queue"),
        pytest.param(pod("stuck", ranked(5), k8s.mounting("none"), queue="b"), id="no claim"),
    ],
)
def test_a_higher_priority_that_no_end_would_help_takes_nothing_over(stuck):
    sim = Batch(cores=[5], found=[pod("daemon", k8s.on("a0"))])
    running(sim, pod("old", cpu=2))
    sim.send(stuck, pod("large", cpu=4))
    sim.wait(5)
    for _ in range(3):
        assert list(reserved(sim)) == ["pod default/large"]
        sim.send(pod("small"))
        sim.wait(15)
    assert sim.bound() == {"old"}


def test_many_equal_pods_that_could_never_fit_hide_nobody():
    sim = Batch()
    running(sim, pod("old", cpu=2))
    sim.send(*(pod(f"huge{n}x", cpu=5) for n in range(40)))
    sim.wait(1)
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    assert list(reserved(sim)) == ["pod default/large"]


def test_a_pod_that_may_preempt_reserves_and_lapses_like_any_other():
    sim = Batch(queues(a="properties: {preemption.withinqueue: enabled}"), cores=[2])
    running(sim, pod("service"))
    sim.send(pod("large", cpu=4))
    sim.wait(2 * DELAY)
    sim.send(Edit("nodes", "a0", k8s.node("a0", cpu=4)))
    sim.wait(1)
    assert list(reserved(sim)) == ["pod default/large"]
    sim.send(pod("small"))
    sim.wait(HOUR + 10)
    assert "small" in sim.bound()


@pytest.fixture
def contested():
    """The start of a pod with a high priority is promised on a0. Queue b may preempt."""
    sim = Batch(queues(a=None, b="properties: {preemption.withinqueue: enabled}"), cores=[4])
    running(sim, pod("brief", lasting(600), queue="b"))
    sim.send(pod("large", ranked(9), cpu=4))
    sim.wait(3)
    return sim


def test_a_preemptor_does_not_delay_the_start_of_one_that_it_does_not_outrank(contested):
    contested.send(pod("pushy", ranked(5), cpu=4, queue="b"))
    contested.wait(DELAY)
    assert (contested.evicted, reserved(contested)) == (set(), {"pod default/large": 600})


def test_reserved_room_does_not_keep_a_preemptor_from_victims_elsewhere(contested):
    contested.send(k8s.node("b1", cpu=2), pod("victim", cpu=2, queue="b"))
    contested.send(pod("pushy", ranked(5), cpu=2, queue="b"))
    contested.wait(DELAY)
    assert contested.evicted == {"victim"}


def test_a_preemptor_does_not_take_reserved_quota():
    within = "properties: {preemption.withinqueue: enabled}"
    sim = Batch(
        tree(f"{{name: o, {capped(4)}, queues: [{{name: a}}, {{name: b, {within}}}]}}"), [9]
    )
    running(sim, pod("brief", lasting(600), queue="o.b"))
    sim.send(pod("large", ranked(9), cpu=4, queue="o.a"))
    sim.wait(3)
    sim.send(pod("pushy", ranked(5), cpu=4, queue="o.b"))
    sim.wait(DELAY)
    assert (sim.evicted, reserved(sim)) == (set(), {"pod default/large": 600})


def test_a_daemon_sets_pod_may_use_reserved_room(waiting):
    waiting.send(k8s.namespace("kube-system"), pod("agent", daemon("a0", "kube-system")))
    assert waiting.node_of("agent") == "a0"


def test_a_gang_that_grows_keeps_its_reservation():
    sim = Batch(cores=[4, 4, 4])
    running(sim, *pods("old", 3, cpu=4))
    sim.send(group("train", 2), *pods("train", 3, in_group("train"), cpu=4))
    sim.wait(3)
    held = [host.occupants for each in sim.engine.book.on_nodes for host in each.hosts]
    sim.send(group("train", 3), *(gone("pods", uid) for uids in held for uid in uids))
    sim.wait(3)
    assert [len(each.hosts) for each in sim.engine.book.on_nodes] == [3]


def test_a_cordon_at_the_last_moment_costs_the_claimant_only_that_node():
    sim = Batch(cores=[4, 4])
    running(sim, pod("soon", lasting(100), cpu=3), pod("late", lasting(200), cpu=3))
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    cordon = Edit("nodes", sim.node_of("soon"), {"spec": {"unschedulable": True}})
    sim.send(cordon, gone("pods", "soon"))
    sim.wait(1)
    assert reserved(sim) == {"pod default/large": 200}


def test_no_cordoned_node_is_reserved_for_members_of_unknown_shape():
    sim = Batch(cores=[4, 4])
    running(sim, *pods("old", 2, lasting(100), cpu=4))
    sim.send(k8s.node("b1", {"spec": {"unschedulable": True}}, cpu=4))
    declared = group("train", 1, VOLCANO, minResources={"cpu": 8})
    sim.send(declared, pod("train0", in_group("train", VOLCANO), cpu=4))
    sim.wait(3)
    assert {host.name for each in sim.engine.book.on_nodes for host in each.hosts} == {"a0", "a1"}


def test_a_node_that_goes_is_no_longer_reserved_and_is_reserved_anew_when_it_returns(waiting):
    waiting.send(gone("nodes", "a0"))
    assert not waiting.engine.book.by_account
    waiting.send(k8s.node("a0", cpu=4))
    waiting.wait(1)
    waiting.send(pod("endless"))
    assert (waiting.bound(), reserved(waiting)) == ({"old"}, {"pod default/large": 600})


def test_reserved_quota_promises_no_start_while_the_nodes_are_taken():
    sim = Batch(queues(a=capped(4), b=None))
    running(sim, pod("old", lasting(100), cpu=2), pod("other", lasting(900), cpu=2, queue="b"))
    sim.send(pod("large", cpu=4))
    sim.wait(3)
    (explanation,) = answer(sim.engine, "default", "pod", "large").explanations
    assert (explanation.start.kind, explanation.start.at - EPOCH) == ("not-before", 900)
    assert explanation.start.text.startswith("Room is reserved for it in root.a. ")
