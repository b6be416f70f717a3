"""Pods that have a node and wait for their claims."""

import pytest

from scheduler.engine.volume_waits import TIMEOUT_SECONDS
from scheduler.kube.identities import record_annotations, service_account
from scheduler.model import events as ev
from scheduler.model.objects import Record
from scheduler.model.refusal import Why
from tests.engine.cluster import CLAIMS, VOLUMES, Cluster, Edit, gone
from tests.engine.manifests import (
    TERMINATING,
    apart,
    attach_limit,
    bound_pair,
    bound_to,
    claim,
    driver,
    labelled,
    merged,
    mounting,
    near,
    node,
    only_in,
    pod,
    reserved_for,
    selecting,
    storage_class,
    term,
    volume,
)
from tests.engine.sim import tree

CLASSES = [storage_class("static", provisioner=None), storage_class("dynamic")]


def provisioned(name, zone=None):
    return [
        volume(f"pv-{name}", "dynamic", reserved_for(name), zone=zone),
        Edit(CLAIMS, name, bound_to(f"pv-{name}")),
    ]


def plans(sim):
    """Each choice written: the pod, its node, and the existing volume if it takes one."""
    return [
        (bind.pod.uid, bind.node, plan.volume and plan.volume.name)
        for bind in sim.binds
        for plan in bind.volumes
    ]


@pytest.fixture
def sim():
    """Pod p holds two cores of a1 while its claim is provisioned."""
    sim = Cluster(*CLASSES, claim("data"), pod("p", mounting("data"), cpu=2), nodes="a1")
    assert plans(sim) == [("p", "a1", None)]
    return sim


def test_a_slow_volume_delays_only_its_own_pod(sim):
    sim.send(pod("q0", cpu=2), pod("q1", cpu=2))
    sim.wait(120)
    assert (sim.bound(), sim.cores("a1"), sim.engine.placer.in_flight) == ({"q0"}, 4, set())
    assert sim.why("p") is Why.WAITING_FOR_VOLUMES
    assert sim.refusal("p").message == (
        "Node a1 holds room for this pod until its claims are bound: data."
    )
    sim.send(*provisioned("data"))
    sim.wait(1)
    assert (sim.bound(), sim.is_idle) == ({"p", "q0"}, True)


def test_more_slow_volumes_than_binds_in_flight_delay_nobody():
    slow = [
        each
        for i in range(300)
        for each in (claim(f"c{i}"), pod(f"p{i}", mounting(f"c{i}"), cpu=0))
    ]
    sim = Cluster(*CLASSES, *slow, pod("q"), audited=False)
    assert (len(plans(sim)), sim.bound()) == (300, {"q"})


@pytest.mark.parametrize("order", [1, -1], ids=["volume first", "claim first"])
def test_the_bind_waits_for_both_the_claim_and_its_volume(sim, order):
    first, second = provisioned("data")[::order]
    sim.send(first)
    assert not sim.bound()
    sim.send(second)
    assert sim.bound() == {"p"}


def test_the_bind_waits_for_every_claim():
    sim = Cluster(*CLASSES, claim("one"), claim("two"), pod("p", mounting("one", "two")))
    sim.send(*provisioned("one"))
    assert not sim.bound()
    sim.send(*provisioned("two"))
    assert sim.bound() == {"p"}


def test_a_pod_that_waits_for_volumes_counts_as_a_neighbour(sim):
    sim.send(pod("friend", near(term("p"))), pod("foe", apart(term("p"))))
    assert sim.bound() == {"friend"}


@pytest.mark.parametrize(
    "ending", [gone("pods", "p"), ev.BindRefused("p", "conflict")], ids=["deleted", "refused"]
)
def test_of_two_pods_that_race_for_a_volume_the_second_gets_it_only_if_the_first_lets_go(ending):
    sim = Cluster(*CLASSES, volume("pv", zone="b"), claim("one", "static"), claim("two", "static"))
    sim.stop_answering()
    sim.send(pod("p", mounting("one")), pod("q", mounting("two")))
    assert plans(sim) == [("p", "b1", "pv")]
    assert "4 node(s) didn't find available persistent volumes" in sim.refusal("q").message
    sim.send(ending)
    sim.wait(5)
    assert plans(sim)[1:] == [("q", "b1", "pv")]


def test_a_volume_stays_taken_while_only_its_claim_shows_the_binding():
    sim = Cluster(*CLASSES, volume("pv"), claim("one", "static"), claim("two", "static"))
    sim.stop_answering()
    sim.send(pod("p", mounting("one")), pod("q", mounting("two")))
    sim.send(ev.BindAnswered("p"), Edit(CLAIMS, "one", bound_to("pv")))
    sim.send(Edit(VOLUMES, "pv", reserved_for("one")))
    assert (plans(sim), sim.node_of("p")) == ([("p", "a1", "pv")], "a1")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("dynamic", [("p0", "a1", None), ("p1", "a1", None)]),
        ("static", [("p0", "b1", "small"), ("p1", "b2", "small")]),
    ],
)
def test_pods_that_share_a_claim_follow_the_first_choice(kind, expected):
    volumes = [volume("small", zone="b"), volume("large", zone="b", size=2)]
    sim = Cluster(*CLASSES, *volumes, claim("data", kind))
    sim.stop_answering()
    sim.send(pod("p0", mounting("data")), pod("p1", mounting("data")))
    assert plans(sim) == expected


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_volumes_set_aside_for_a_claim_all_its_pods_take_the_smaller(order):
    volumes = [volume(f"pv{size}", "static", reserved_for("data"), size=size) for size in (1, 2)]
    sim = Cluster(*CLASSES, *volumes[::order], claim("data", "static"))
    sim.stop_answering()
    sim.send(pod("p0", mounting("data")), pod("p1", mounting("data")))
    assert plans(sim) == [("p0", "a1", "pv1"), ("p1", "a2", "pv1")]


def test_a_shared_claim_lets_its_other_pods_spread_once_it_is_bound(sim):
    sim.send(node("a2"), pod("q", mounting("data"), cpu=3))
    assert sim.why("q") is Why.NO_NODE
    sim.send(*provisioned("data", zone="a"))
    assert (sim.node_of("p"), sim.node_of("q")) == ("a1", "a2")


@pytest.mark.parametrize(
    ("changes", "because"),
    [
        ([Edit(CLAIMS, "data", selecting(None))], "the provisioner gave up on claim default/data"),
        ([gone(CLAIMS, "data")], "claim default/data is gone"),
        ([Edit(CLAIMS, "data", TERMINATING)], "claim default/data is gone"),
        ([claim("data", "dynamic", {"metadata": {"uid": "new"}})], "claim default/data is gone"),
        ([gone("nodes", "a1")], "the node is gone"),
        (provisioned("data", "b"), "the volume of claim default/data cannot be reached from there"),
    ],
)
def test_a_wait_that_cannot_end_well_gives_the_room_back(sim, changes, because):
    sim.send(*changes)
    assert sim.refusal("p").message == f"Node a1 was given up, because {because}."
    assert (sim.cores("root.a"), sim.node_of("p")) == (0, None)


def test_another_node_is_tried_after_the_provisioner_gives_up(sim):
    sim.send(node("b1"), pod("q", only_in("a")), Edit(CLAIMS, "data", selecting(None)))
    sim.wait(2)
    sim.send(*provisioned("data", zone="b"))
    assert sim.node_of("p") == "b1"


def test_a_pod_that_lost_its_node_soon_asks_for_another(sim):
    sim.send(gone("nodes", "a1"), Edit(CLAIMS, "data", selecting(None)))
    sim.wait(2)
    assert sim.why("p") is Why.NO_NODE


@pytest.mark.parametrize(
    "change", [gone(VOLUMES, "pv"), Edit(VOLUMES, "pv", reserved_for("rival"))]
)
def test_another_volume_is_tried_when_the_chosen_one_is_lost(change):
    volumes = [volume("pv"), volume("spare", size=2)]
    sim = Cluster(*CLASSES, *volumes, claim("data", "static"), pod("p", mounting("data")))
    sim.send(change)
    assert "volume pv is no longer set aside" in sim.refusal("p").message
    sim.wait(2)
    assert plans(sim) == [("p", "a1", "pv"), ("p", "a1", "spare")]


def test_the_room_goes_to_others_after_the_timeout(sim):
    sim.send(pod("big", cpu=4))
    sim.wait(TIMEOUT_SECONDS - 1)
    assert not sim.bound()
    sim.wait(1)
    assert sim.bound() == {"big"}
    assert "not bound within 600 seconds" in sim.refusal("p").message


def test_an_edit_of_the_claim_or_the_pod_does_not_end_the_wait(sim):
    sim.send(Edit(CLAIMS, "data", labelled(note="seen")), Edit("pods", "p", labelled(note="seen")))
    sim.send(*provisioned("data"))
    assert (len(plans(sim)), sim.bound()) == (1, {"p"})


@pytest.mark.parametrize(
    "change", [gone("pods", "p"), Edit("pods", "p", {"spec": {"nodeName": "a1"}})]
)
def test_the_wait_ends_with_the_pod_or_with_a_bind_by_someone_else(sim, change):
    sim.send(change)
    sim.send(*provisioned("data"))
    sim.wait(2 * TIMEOUT_SECONDS)
    assert (len(sim.binds), sim.engine.volume_waits.waits, sim.is_idle) == (1, {}, True)


def test_only_a_leader_binds_and_it_keeps_to_the_selected_node(sim):
    sim.send(ev.LeadershipChanged(False), node("a0", cpu=64))
    assert sim.cores("a1") == 0
    assert plans(sim.restarted()) == [("p", "a1", None)]
    sim.send(*provisioned("data"))
    sim.wait(2 * TIMEOUT_SECONDS)
    assert len(sim.binds) == 1
    sim.send(ev.LeadershipChanged(True))
    assert sim.bound() == {"p"}


def test_nothing_binds_on_a_partial_view(sim):
    sim.send(ev.ViewChanged(False), *provisioned("data"))
    sim.wait(2 * TIMEOUT_SECONDS)
    assert (sim.bound(), sim.cores("a1")) == (set(), 2)
    sim.send(ev.ViewChanged(True))
    assert (len(plans(sim)), sim.bound()) == (1, {"p"})


def test_a_pod_that_leaves_the_recovery_queue_keeps_its_one_write_in_flight():
    record = record_annotations(Record("root.gone", "p", service_account("default", "")))
    running = pod("p0", {"spec": {"nodeName": "a1"}, "metadata": {"annotations": record}})
    lost = {"metadata": {"annotations": {"yunikorn.apache.org/queue": "root.gone"}}}
    sim = Cluster(*CLASSES, claim("data"), merged(running, lost))
    sim.stop_answering()
    sim.send(pod("p1", mounting("data"), lost))
    sim.send(tree("{name: gone}"))
    assert (len(plans(sim)), sim.cores("root.gone")) == (1, 2)
    sim.send(ev.BindAnswered("p1"), *provisioned("data"))
    assert sim.binds[-1].record.queue == "root.gone"


EPHEMERAL = {"spec": {"volumes": [{"name": "tmp", "ephemeral": {}}]}}


def test_an_ephemeral_volume_waits_for_a_claim_of_its_own():
    owner = {"kind": "Pod", "name": "p", "uid": "p", "controller": True}
    sim = Cluster(*CLASSES, pod("p", EPHEMERAL))
    assert "waiting for ephemeral volume controller" in sim.refusal("p").message
    sim.send(claim("p-tmp"))
    assert "was not created for" in sim.refusal("p").message
    sim.send(claim("p-tmp", "dynamic", {"metadata": {"ownerReferences": [owner]}}))
    assert plans(sim) == [("p", "a1", None)]


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        ([], 'persistentvolumeclaim "data" not found'),
        ([claim("data", "dynamic", TERMINATING)], 'persistentvolumeclaim "data" is being deleted'),
        ([claim("data", "")], "pod has unbound immediate PersistentVolumeClaims"),
        (bound_pair("data", zone="b"), "1 node(s) didn't match PersistentVolume's node affinity"),
        ([claim("data"), driver()], "1 node(s) did not have enough free storage"),
        ([claim("data"), attach_limit("a1", 0)], "1 node(s) exceed max volume count"),
    ],
)
def test_the_message_names_the_obstacle(found, cause):
    sim = Cluster(*CLASSES, *found, pod("p", mounting("data")), nodes="a1")
    assert sim.refusal("p").message.startswith(f"0/1 nodes are available: {cause}")


def test_claims_in_flight_count_against_attach_limits_and_sole_use():
    sole = bound_pair("sole", mode="ReadWriteOncePod")
    sim = Cluster(*CLASSES, *sole, claim("one"), claim("two"), attach_limit("a1", 2), nodes="a1")
    sim.stop_answering()
    sim.send(
        *(pod(f"p{i}", mounting(name)) for i, name in enumerate(["sole", "sole", "one", "two"]))
    )
    assert sim.order == ["p0", "p2"]


def test_a_pod_that_no_node_could_help_leaves_the_quota_to_others():
    config = tree("{name: a, resources: {max: {vcore: 12}}}")
    claim = {"spec": {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "typo"}}]}}
    sim = Cluster(pod("first", claim, cpu=12), pod("second", cpu=6), config=config)
    assert 'persistentvolumeclaim "typo" not found' in sim.refusal("first").message
    assert sim.why("second") == "Unschedulable"
