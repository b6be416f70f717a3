"""Node rules within a gang, and its topology."""

import pytest

from scheduler.model.refusal import Why
from tests.batch.gang_support import (
    MINUTE,
    RACK,
    any_dialect,
    any_takeover,
    coscheduling,
    driver,
    executor,
    held_nodes,
    names,
    of_sizes,
    preferring,
    requiring,
    zones,
)
from tests.batch.sim import Batch, gang, group, in_group, noted, pod, pods
from tests.engine import manifests as k8s
from tests.engine.cluster import CLAIMS, Edit, gone
from tests.engine.manifests import HOST, ZONE

KUEUE = "kueue.x-k8s.io/"


def cluster(*found, **cores):
    """A node's name gives its zone, and with its first digit, its rack."""
    nodes = [k8s.node(name, k8s.labelled(**{RACK: name[1]}), cpu=n) for name, n in cores.items()]
    return Batch(cores=(), found=[*nodes, *found])


def pod_set(name, key=ZONE):
    return k8s.merged(
        noted(**{f"{KUEUE}podset-required-topology": key}),
        k8s.labelled(**{f"{KUEUE}podset": name}),
    )


@pytest.mark.parametrize(
    ("cores", "sizes", "fits"),
    [
        pytest.param((4, 4), (1, 1, 2, 4), True, id="largest first"),
        pytest.param((6, 6), (2, 2, 2, 3, 3), True, id="only if packed"),
        pytest.param((7, 7), (3, 3, 2, 2, 2, 2), True, id="only by backtracking"),
        pytest.param((5, 3), (2, 2, 2, 2), False, id="fragmented"),
        pytest.param((4, 4), (3, 3, 2), False, id="each size fits by itself"),
    ],
)
def test_mixed_sizes_bind_all_or_none(cores, sizes, fits):
    sim = Batch(cores=cores, found=of_sizes("g", sizes))
    assert len(sim.bound()) == len(sizes) * fits


def test_a_member_with_fewer_choices_goes_first():
    members = [pod("g0", in_group("g")), pod("g1", in_group("g"), k8s.only_in("a"))]
    sim = cluster(group("g", 2), *members, a1=1, b1=1)
    assert sim.nodes_of(members) == "b1 a1"


@any_dialect
@pytest.mark.parametrize(
    "rule",
    [
        pytest.param({"patches": [k8s.apart(k8s.term("g"))]}, id="anti-affinity"),
        pytest.param({"patches": [k8s.spread("g", HOST, minDomains=3)]}, id="spread"),
    ],
)
def test_members_count_each_other(make, rule):
    sim = cluster(*make("g", 3, *rule["patches"]), a1=9, a2=9)
    assert (sim.bound(), sim.why("g0")) == (set(), Why.NO_NODE)
    sim.send(k8s.node("a3"))
    assert {sim.node_of(uid) for uid in names("g", 3)} == {"a1", "a2", "a3"}


def test_a_gang_starts_when_the_pod_that_barred_it_ends():
    sim = cluster(k8s.pod("rival", k8s.on("a1"), k8s.apart(k8s.term("g"))), a1=9, a2=1)
    sim.send(*coscheduling("g", 3))
    assert sim.bound() == set()
    sim.finish("rival")
    assert sim.bound() == names("g", 3)


def test_holds_keep_apart_as_their_members_will():
    rule = k8s.apart(k8s.term("worker"))
    declared = driver(2, labels={"app": "worker"}, **rule["spec"])
    sim = cluster(declared, a1=9, a2=1)
    assert held_nodes(sim) == "a1 a2"
    sim.send(*(executor(index, rule, k8s.labelled(app="worker")) for index in range(2)))
    assert (len(sim.bound()), sim.holds) == (3, 0)


def test_holds_follow_their_groups_selector_and_tolerations():
    rules = k8s.merged(k8s.only_in("b"), k8s.tolerating("gpu"))["spec"]
    sim = cluster(k8s.node("b1", k8s.tainted("gpu")), driver(2, **rules), a1=9)
    assert (sim.node_of("g99"), held_nodes(sim)) == ("a1", "b1 b1")


@pytest.mark.parametrize("target", ["g", "boss"], ids=["each other", "one of them"])
def test_members_that_must_be_near_find_a_domain_for_all(target):
    boss = pod("boss" if target == "boss" else "g9", in_group("g"))
    workers = pods("g", 3, in_group("g"), k8s.near(k8s.term(target, ZONE)))
    sim = cluster(group("g", 4), *workers, boss, a1=3, b1=2, b2=2)
    assert (len(sim.bound()), zones(sim, "")) == (4, "b")


@pytest.mark.parametrize(("volumes", "claimed"), [(1, 0), (2, 2)])
def test_members_do_not_count_on_the_same_volume(volumes, claimed):
    storage = [k8s.storage_class("static", provisioner=None)]
    storage += [k8s.volume(f"pv{index}") for index in range(volumes)]
    storage += [k8s.claim(f"c{index}", "static") for index in range(2)]
    members = [pod(f"g{index}", in_group("g"), k8s.mounting(f"c{index}")) for index in range(2)]
    sim = Batch(found=[*storage, group("g", 2), *members])
    assert len({plan.volume.name for bind in sim.binds for plan in bind.volumes}) == claimed


def test_a_gang_waits_for_the_claim_of_one_member():
    members = [pod("g0", in_group("g")), pod("g1", in_group("g"), k8s.mounting("data"))]
    sim = Batch(found=[group("g", 2), *members])
    assert "not found" in sim.refusal("g0").message
    sim.send(*k8s.bound_pair("data"))
    assert sim.bound() == names("g", 2)


def test_a_volume_that_is_never_provisioned_does_not_leave_the_gang_half_started():
    members = [pod("g0", in_group("g")), pod("g1", in_group("g"), k8s.mounting("data"))]
    sim = Batch(found=[k8s.storage_class("dynamic"), k8s.claim("data"), group("g", 2), *members])
    sim.wait(500)
    sim.send(Edit(CLAIMS, "data", k8s.selecting(None)))
    sim.wait(700)
    assert sim.evicted == {"g0"}


@any_dialect
@pytest.mark.parametrize(
    ("wish", "size", "where"),
    [
        (requiring(), 2, "c"),
        (requiring(), 3, "b"),
        (requiring(), 5, "a"),
        (requiring(), 7, ""),
        (requiring("no-such-label"), 2, ""),
        (requiring(HOST), 4, "b"),
        (pod_set("workers"), 3, "b"),
        (preferring(), 3, "b"),
        (preferring(), 7, "ab"),
        (preferring(), 20, "abcx"),
    ],
)
def test_a_gang_takes_the_tightest_domain_that_fits(make, wish, size, where):
    sim = cluster(*make("g", size, wish), a1=3, a2=3, b1=4, c1=2, x1=9)
    assert zones(sim) == where


def test_the_tightest_of_domains_that_are_single_nodes():
    assert zones(cluster(*coscheduling("g", 2, requiring(HOST)), a1=9, b1=3, c1=9)) == "b"


def test_a_gang_that_lacks_a_domain_says_so_and_starts_when_one_has_room():
    sim = cluster(k8s.pod("old", k8s.on("b1")), *coscheduling("g", 3, requiring()), a1=2, b1=3)
    assert f"No single domain of the node label {ZONE}" in sim.refusal("g0").message
    sim.finish("old")
    assert zones(sim) == "b"


def test_our_annotation_on_the_group_or_one_member_holds_for_all():
    declared, first, *rest = coscheduling("g", 3)
    for things in (
        [k8s.merged(declared, requiring()), first],
        [declared, k8s.merged(first, requiring())],
    ):
        assert zones(cluster(*things, *rest, a1=2, b1=3, c1=9)) == "b"


def test_each_of_kueues_pod_sets_has_a_domain_of_its_own():
    joined = in_group("g")
    members = [*pods("x", 2, joined, pod_set("x")), *pods("y", 3, joined, pod_set("y"))]
    sim = cluster(group("g", 6), *members, pod("z", joined), a1=3, b1=2, x1=1)
    assert [zones(sim, prefix) for prefix in "xyz"] == ["b", "a", "x"]


def test_a_pod_set_stays_within_the_domain_of_its_gang():
    workers = pods("g", 2, in_group("g"), pod_set("workers", HOST))
    sim = cluster(group("g", 3), pod("g9", in_group("g"), requiring()), *workers, a1=1, b1=2, c1=5)
    assert zones(sim) == "c"


def test_a_gang_can_require_a_zone_and_prefer_a_rack_in_it():
    members = coscheduling("g", 3, requiring(), preferring(RACK))
    sim = cluster(*members, a1=2, a2=3, a3=2, b1=2)
    assert {sim.node_of(uid) for uid in names("g", 3)} == {"a2"}


@any_takeover
@pytest.mark.parametrize(("wish", "last"), [(requiring(), None), (preferring(), "b1")])
def test_later_members_stay_in_the_domain_even_if_the_one_that_asked_has_gone(
    take_over, wish, last
):
    joined = in_group("g")
    sim = cluster(group("g", 2), pod("g0", joined, wish), pod("g1", joined), a1=2, b1=9)
    sim.finish("g0")
    sim = take_over(sim)
    sim.send(pod("g2", joined), pod("g3", joined))
    assert (sim.node_of("g2"), sim.node_of("g3")) == ("a1", last)


@any_takeover
def test_a_task_groups_topology_holds_for_its_holds_and_its_pods(take_over):
    notes = {f"{KUEUE}podset-required-topology": ZONE}
    sim = take_over(cluster(driver(2, 2, annotations=notes), a1=3, b1=4, c1=9))
    assert held_nodes(sim) == "b1 b1"
    sim.send(*(executor(index, cpu=2) for index in range(3)))
    assert [sim.node_of(f"g{index}") for index in range(3)] == ["b1", "b1", None]


def test_a_pod_set_that_comes_after_the_start_still_shares_a_domain():
    sim = cluster(*coscheduling("g", 2), a1=4, b1=4, x1=9)
    sim.send(*pods("late", 3, in_group("g"), pod_set("late")))
    assert (len(sim.bound("late")), zones(sim, "late")) in ((3, "a"), (3, "b"))


def test_a_soft_timeout_does_not_lift_a_required_topology():
    sim = cluster(*gang("g", 3, requiring(), parameters=MINUTE), a1=2, b1=2)
    sim.wait(61)
    assert (len(sim.bound()), zones(sim)) == (2, "a")
    assert sim.refusal("g2").message.startswith("0/2 nodes are available")
    sim.send(gone("nodes", "a1"))
    assert zones(sim.restarted()) == "a"


def test_a_timed_out_gang_leaves_its_domain_with_its_last_pod():
    sim = cluster(*gang("g", 3, requiring(), parameters=MINUTE), a1=2, b1=2)
    sim.wait(61)
    sim.send(gone("nodes", "a1"), gone("pods", "g0"), gone("pods", "g1"))
    assert sim.node_of("g2") == "b1"


def test_an_app_of_unknown_size_takes_the_roomiest_domain():
    sim = cluster(a1=1, b1=4, c1=2)
    for member in pods("g", 4, requiring()):
        sim.send(member)
    assert (len(sim.bound()), zones(sim)) == (4, "b")
