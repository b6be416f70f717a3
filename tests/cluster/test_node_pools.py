"""Instances that share a cluster, each with its own pool of nodes."""

import pytest

from scheduler.sandbox import objects
from tests.cluster.waiting import eventually
from tests.cluster.world import CONFIGS, NAMESPACES, NODES, queue, queue_file

ZONE = "topology.kubernetes.io/zone"


def test_two_instances_side_by_side(world):
    for name, pool in (("c1", "cpu"), ("c2", "cpu"), ("g1", "gpu"), ("spare", "none")):
        world.node(name, 4, labels={"pool": pool})
    second = world.namespace()
    world.configure(queue_file(queue("q", max=100)))
    config = objects.config_map(CONFIGS, second, {"queues.yaml": queue_file(queue("q", max=6))})
    world.api.create(f"{NAMESPACES}/{second}/configmaps", config)
    cpu = world.start("--node-selector=pool=cpu")
    gpu = world.start("--node-selector=pool in (gpu)", "--scheduler-name=gpu", namespace=second)

    world.many_pods("c", 10, queue="root.q")
    world.many_pods("g", 10, queue="root.q", scheduler="gpu")

    def load():
        pods = world.all_pods().items()
        places = [(name[0], pod["spec"].get("nodeName")) for name, pod in pods]
        return {place: places.count(place) for place in places if place[1]}

    eventually(load, {("c", "c1"): 4, ("c", "c2"): 4, ("g", "g1"): 4})
    # The pods are created side by side, so any of them may be the last.
    left = next(
        name for name, state in world.states().items() if name[0] == "c" and state != "bound"
    )
    world.shows(left, "2 node(s) were outside the scheduler's node pool")
    for replica, cores in ((cpu, 8), (gpu, 4)):
        assert (replica.metric("leader"), replica.cores()) == (1, cores)
        assert replica.metric("cluster_allocatable", resource="cpu") == cores

    # A node that changes pools brings its pods along.
    world.pod("foreign", 3, scheduler="default-scheduler", nodeName="spare")
    world.api.patch(f"{NODES}/spare", {"metadata": {"labels": {"pool": "gpu"}}})
    gpu.wait_for_cores(5)
    world.delete("foreign")
    gpu.wait_for_cores(6)
    world.api.patch(f"{NODES}/spare", {"metadata": {"labels": {"pool": "cpu"}}})
    cpu.wait_for_cores(10)
    assert (load()["c", "spare"], load()["g", "spare"], gpu.cores()) == (2, 2, 6)


def test_rules_between_pods_reach_across_pools_but_spreading_stays_within(world):
    for name, zone, pool in (("a1", "a", "in"), ("b1", "b", "in"), ("a2", "a", "out")):
        world.node(name, 8, labels={ZONE: zone, "pool": pool})
    world.node("c1", 8, labels={ZONE: "c", "pool": "out"})
    world.pod("rival", scheduler="default-scheduler", nodeName="a2", labels={"app": "rival"})
    world.start("--node-selector=pool!=out")

    term = {"labelSelector": {"matchLabels": {"app": "rival"}}, "topologyKey": ZONE}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    world.many_pods("shy", 3, affinity=apart)
    assert {world.binds(f"shy-{n}") for n in range(3)} == {"b1"}

    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": {"app": "even"}}
    world.many_pods("even", 4, labels={"app": "even"}, topologySpreadConstraints=[spread])
    assert sorted(world.binds(f"even-{n}") for n in range(4)) == ["a1", "a1", "b1", "b1"]


@pytest.mark.parametrize("selector", ["", "pool in gpu"])
def test_a_bad_selector_stops_the_start(world, monkeypatch, selector):
    monkeypatch.setenv("COLUMNS", "200")
    replica = world.launch(f"--node-selector={selector}")
    assert replica.exit_status() == 2
    assert replica.logged(f"{selector!r} is none of KEY=VALUE")
