"""Claims find free volumes without visiting them, and find what a search of them all would."""

import random
from unittest.mock import patch

import pytest

from scheduler.model import events as ev
from scheduler.model.labels import NodeTerm, Requirement, matches
from scheduler.model.storage import AttachLimits, Volume, VolumeClaim
from scheduler.nodes import free_volumes, volume_rules
from scheduler.nodes.table import NodeTable
from scheduler.nodes.volume_rules import VolumeCheck
from scheduler.nodes.volume_supply import Supply
from tests.engine import manifests as k8s
from tests.engine.cluster import CLAIMS, Cluster, Edit
from tests.engine.sim import node

STATIC = k8s.storage_class("static", provisioner=None)


def calls_of(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def user(index, *patches, **asked):
    claim = k8s.claim(f"c{index}", "static", *patches, **asked)
    return claim, k8s.pod(f"p{index}", k8s.mounting(f"c{index}"))


@pytest.mark.parametrize(
    "unsuited",
    [
        pytest.param(lambda i: user(i, size=2 + i), id="size"),
        pytest.param(lambda i: user(i, mode="ReadWriteMany"), id="access mode"),
        pytest.param(
            lambda i: user(i, {"spec": {"selector": {"matchLabels": {"disk": "fast"}}}}),
            id="selector",
        ),
    ],
)
def test_a_claim_that_no_volume_suits_visits_no_node_and_no_volume(unsuited):
    nodes = [k8s.node(f"n{i}", k8s.labelled(**{k8s.ZONE: f"z{i}"})) for i in range(30)]
    volumes = [k8s.volume(f"v{i}", zone=f"z{i}") for i in range(30)]
    sim = Cluster(STATIC, *nodes, *volumes, *unsuited(0))
    with calls_of(VolumeCheck, "_matches") as visits, calls_of(free_volumes, "_suits") as checks:
        sim.send(*unsuited(1), k8s.node("new"))
        assert "35 node(s) didn't find available persistent volumes" in sim.refusal("p1").message
    assert (visits.call_count, checks.call_count) == (0, 0)


def test_a_claim_does_not_scan_the_volumes_that_reach_its_node():
    sim = Cluster(STATIC, *(k8s.volume(f"v{i}", size=i + 1) for i in range(1000)), *user(0))
    with (
        calls_of(free_volumes, "_suits") as checks,
        calls_of(free_volumes, "_order") as compared,
        calls_of(volume_rules, "_can_hold") as measured,
    ):
        sim.send(*user(1, size=500))
    assert sim.binds[-1].volumes[0].volume.name == "v499"
    assert checks.call_count + compared.call_count + measured.call_count < 50


@pytest.mark.parametrize("seed", range(10))
def test_the_index_agrees_with_a_search_of_every_volume(seed, monkeypatch):
    monkeypatch.setattr(free_volumes, "_MAX_SHELVES", 2)
    rng, table, free = random.Random(seed), NodeTable(), {}
    supply = Supply(table)
    for name in "abcd":
        table.put(node(name, 1, {"at": name}))

    def term(places):
        return (Requirement("at", "In", tuple(places)),)

    for _ in range(300):
        name = f"v{rng.randrange(12)}"
        if name in free:
            supply.withdraw(free.pop(name))
        else:
            terms = (NodeTerm(term(rng.choice(["a", "b", "ab", "bc", "abcd", "e"]))),)
            labels = {"at": rng.choice("xy")}
            free[name] = Volume(name, size=rng.randrange(4), labels=labels, node_terms=terms)
            supply.offer(free[name])
        if rng.random() < 0.05:
            supply.nodes_changed()
            table.put(node(rng.choice("abcd"), 1, {"at": rng.choice("abcde")}))
        claim = VolumeClaim("c", size=rng.randrange(4), selector=term(rng.choice(["x", "y", "xy"])))
        for row in range(4) if free else ():
            suitable = [
                volume
                for volume in sorted(free.values(), key=lambda each: (each.size, each.name))
                if volume.size >= claim.size
                and matches(claim.selector, volume.labels)
                and supply.reached(volume.node_terms)[row]
            ]
            assert supply.free[""].nodes_for(claim)[row] == bool(suitable)
            untaken = (volume for volume in suitable if volume.name != "v0")
            assert supply.free[""].smallest(claim, row, {"v0"}) == next(untaken, None)


@pytest.mark.parametrize(("plugins", "bound"), [({"old"}, {"p0"}), (set(), set())])
def test_a_wait_ends_by_the_terms_that_hold_where_the_plugin_has_migrated(plugins, bound):
    limits = AttachLimits("a1", migrated_plugins=frozenset(plugins))
    claim, pod = k8s.claim("c0"), k8s.pod("p0", k8s.mounting("c0"))
    sim = Cluster(k8s.storage_class("dynamic"), claim, pod, nodes="a1")
    in_zone_a = (NodeTerm((Requirement(k8s.ZONE, "In", ("a",)),)),)
    made = Volume("v", claim="default/c0", plugin="old", node_terms=(), migrated_terms=in_zone_a)
    sim.send(
        ev.StorageChanged(AttachLimits, "a1", limits),
        ev.StorageChanged(Volume, "v", made),
        Edit(CLAIMS, "c0", k8s.bound_to("v")),
    )
    assert sim.bound() == bound
