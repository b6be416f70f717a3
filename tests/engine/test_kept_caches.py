"""What is derived from nodes and pods outlasts the changes that do not affect it."""

import gc
import weakref
from unittest.mock import patch

import pytest

from scheduler.nodes import label_index
from tests.engine import manifests as k8s
from tests.engine.cluster import Cluster, Edit, gone, leftovers

MORE_CPU = {"status": {"allocatable": {"cpu": "8"}}}


def labels_read(sim, *things):
    with patch.object(label_index, "_value", side_effect=label_index._value) as read:
        sim.send(*things)
    return read.call_count


def test_a_lone_constrained_pod_does_not_scan_the_running_pods_again():
    running = [k8s.pod(f"r{index}", k8s.on("a1"), cpu=0) for index in range(200)]
    sim = Cluster(*running, k8s.pod("p0", k8s.apart(k8s.term("p"))))
    sim.send(gone("pods", "p0"))
    assert labels_read(sim, k8s.pod("p1", k8s.apart(k8s.term("p")))) < 10


def test_the_index_follows_pods_while_no_selector_is_in_use():
    running = [k8s.pod("db0", k8s.on("a1")), k8s.pod("web0", k8s.on("a2"))]
    sim = Cluster(*running, k8s.pod("p0", k8s.apart(k8s.term("db"))))
    sim.send(gone("pods", "p0"))
    sim.send(gone("pods", "db0"), Edit("pods", "web0", k8s.labelled(app="db")))
    sim.send(k8s.pod("db1", k8s.on("b1")))
    pods = [k8s.pod(f"p{index}", k8s.apart(k8s.term("db"))) for index in (1, 2, 3)]
    sim.send(*pods)
    assert sim.nodes_of(pods) == "a1 b2 a1"
    sim.send(*(gone("pods", name) for name in ("p1", "p2", "p3", "db1", "web0")))
    assert leftovers(sim.engine) == []


def test_a_cluster_without_selectors_indexes_nothing():
    with patch.object(label_index.PodIndex, "add") as add:
        sim = Cluster(k8s.pod("p0"), k8s.pod("p1", ports=[k8s.port(80)]))
    assert (sim.bound(), add.call_count) == ({"p0", "p1"}, 0)


@pytest.mark.parametrize(
    ("change", "rebuilt", "attempts"),
    [
        pytest.param(MORE_CPU, [], 0, id="allocatable"),
        pytest.param(k8s.labelled(unread="x"), [], 0, id="unread label"),
        pytest.param(k8s.tainted("t"), ["filters", "domains"], 1, id="taint"),
        pytest.param(k8s.labelled(**{k8s.HOST: "x"}), ["filters", "domains"], 1, id="pods' label"),
        pytest.param(
            k8s.labelled(**{k8s.ZONE: "c"}), ["filters", "domains", "reach"], 1, id="volumes' label"
        ),
    ],
)
def test_a_node_update_drops_only_what_it_affects(change, rebuilt, attempts):
    sim = Cluster(
        k8s.storage_class("static", provisioner=None),
        k8s.volume("v", zone="a"),
        k8s.claim("big", "static", size=2),
        k8s.pod("waits", k8s.mounting("big"), k8s.apart(k8s.term("waits"))),
    )
    fit = sim.engine.fit

    def caches():
        supply = fit.storage.supply
        return {
            "filters": fit.table.filters(),
            "domains": fit._topology.domains(k8s.HOST),
            "reach": supply._rows_of(fit.storage.volumes["v"].node_terms),
        }

    before = caches()
    assert sim.attempts_for(Edit("nodes", "b1", change)) == attempts
    assert [name for name, cache in caches().items() if cache is not before[name]] == rebuilt


def test_a_label_that_changed_unread_is_seen_by_its_first_reader():
    sim = Cluster(k8s.pod("first"))
    sim.send(Edit("nodes", "b2", k8s.labelled(pool="x")))
    sim.send(k8s.pod("p", {"spec": {"nodeSelector": {"pool": "x"}}}))
    assert sim.node_of("p") == "b2"


def test_more_allocatable_alone_wakes_a_pod_with_a_volume():
    sim = Cluster(*k8s.bound_pair("c", zone="b"), k8s.pod("p", k8s.mounting("c"), cpu=6))
    sim.send(Edit("nodes", "a1", MORE_CPU))
    assert sim.node_of("p") is None
    sim.send(Edit("nodes", "b2", MORE_CPU))
    assert sim.node_of("p") == "b2"


def test_outdated_masks_are_freed_without_the_collector():
    sim = Cluster(k8s.pod("p0", k8s.only_in("a")))
    outdated = weakref.ref(sim.engine.nodes.filters())
    gc.disable()
    try:
        sim.send(k8s.node("c1"))
        assert outdated() is None
    finally:
        gc.enable()
