"""Pods with claims, which the real kube-controller-manager binds."""

import pytest

from tests.cluster.proxy import after, fail, lose_reply
from tests.cluster.storage import (
    DRIVER,
    HOSTNAME,
    STORAGE,
    VOLUMES,
    Storage,
    claim_spec,
    mounting,
    volume_controllers,
)
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import NODES

WAITING = "WaitingForVolumes"


@pytest.fixture(scope="module", autouse=True)
def controllers(plane):
    with volume_controllers(plane):
        yield


@pytest.fixture
def storage(world):
    return Storage(world)


def test_a_bound_claim_takes_its_pod_to_the_volume(world, storage):
    world.node("roomy", 64)
    world.node("near", 2)
    storage.bound_claim("data", "near")
    world.pod("first", 2, volumes=mounting("data"))
    world.pod("second", 2, volumes=mounting("data"))
    world.start()
    assert world.binds("first") == "near"
    assert world.waits("second", "Unschedulable").startswith(
        "0/2 nodes are available: 1 Insufficient cpu, "
        "1 node(s) didn't match PersistentVolume's node affinity."
    )


def test_a_pod_follows_its_claim_from_missing_to_bound(world, storage):
    world.node("n1")
    world.node("n2")
    world.pod("p", volumes=mounting("data"))
    world.start()
    world.shows("p", 'persistentvolumeclaim "data" not found')

    storage.storage_class("at-once", mode="Immediate")
    storage.claim("data", "at-once")
    world.shows("p", "unbound immediate PersistentVolumeClaims")
    storage.provision("data", "n2")
    assert world.binds("p") == "n2"
    assert storage.selected_node("data") is None


def test_each_claim_gets_the_smallest_volume_on_a_node_that_has_all(world, storage):
    world.node("one-disk", 64)
    world.node("three-disks", 4)
    storage.volume("lone", "one-disk", size="5Gi")
    for size in (2, 5, 9):
        storage.volume(f"of-{size}", "three-disks", size=f"{size}Gi")
    storage.claim("small", "local", "1Gi")
    storage.claim("large", "local", "4Gi")
    storage.claim("absurd", "local", "1e30")
    world.pod("p", volumes=mounting("large", "small"))
    world.pod("greedy", volumes=mounting("absurd"))
    world.start()
    assert world.binds("p") == "three-disks"
    assert (storage.volume_of("small"), storage.volume_of("large")) == ("of-2", "of-5")
    world.shows("greedy", "2 node(s) didn't find available persistent volumes to bind")


def test_pods_that_race_for_volumes_get_one_each(world, storage):
    for node in ("n1", "n2"):
        world.node(node, 64)
        for number in range(3):
            storage.volume(f"{node}-{number}", node)
    names = [f"p{number}" for number in range(8)]
    for name in names:
        storage.claim(name, "local")
        world.pod(name, volumes=mounting(name))
    replica = world.start()
    eventually(world.tally, {"bound": 6, "Unschedulable": 2})
    assert replica.metric("api_errors_total") is None

    storage.volume("n1-late", "n1")
    eventually(world.tally, {"bound": 7, "Unschedulable": 1})
    volumes = {name: storage.volume_of(name) for name in names if world.node_of(name)}
    assert len(set(volumes.values())) == 7
    assert all(volume.startswith(world.node_of(name)) for name, volume in volumes.items())
    assert replica.cores() == 7


def test_a_volume_that_another_takes_first_is_left_to_them(world, storage, proxy):
    def take():
        reference = {"namespace": world.home, "name": "other"}
        world.api.patch(f"{VOLUMES}/best", {"spec": {"claimRef": reference}})

    world.node()
    storage.volume("best", "n1", size="1Gi")
    storage.volume("spare", "n1", size="2Gi")
    storage.claim("data", "local")
    world.pod("p", volumes=mounting("data"))
    proxy.on("volume", after(take), times=1)
    world.start(proxy=proxy)
    world.binds("p")
    assert storage.volume_of("data") == "spare"
    assert world.api.get(f"{VOLUMES}/best")["spec"]["claimRef"]["name"] == "other"


def test_failed_writes_to_volumes_and_claims_are_made_good(world, storage, proxy):
    world.node()
    storage.volume("only", "n1")
    storage.claim("old", "local", "1Gi")
    storage.claim("new", "dynamic", "2Gi")
    world.pod("p", volumes=mounting("old", "new"))
    faults = [
        proxy.on("volume", lose_reply, times=1),
        proxy.on("claim", fail(403, "claims are frozen"), times=1),
        proxy.on("claim", fail(429, retry_after=1), times=1),
    ]
    replica = world.start(proxy=proxy)
    world.shows("p", "claims are frozen", "BindRefused")
    storage.provision("new")
    world.binds("p")
    assert [fault.hits for fault in faults] == [1, 1, 1]
    assert (storage.volume_of("old"), replica.cores()) == ("only", 1)


def test_a_slow_volume_delays_only_its_own_pod(world, storage):
    world.node(cpu=4)
    storage.claim("data", "dynamic")
    world.pod("slow", 2, volumes=mounting("data"))
    replica = world.start()
    assert "Node n1 holds room" in world.waits("slow", WAITING)

    world.pod("first", 2)
    world.pod("second", 2)
    expected = {"slow": WAITING, "first": "bound", "second": "Unschedulable"}
    eventually(world.states, expected)
    stays(world.states, expected)
    assert replica.cores() == 4

    assert storage.provision("data") == world.binds("slow") == "n1"
    assert storage.volume_of("data") == "pv-data"
    eventually(lambda: len(world.events("Scheduled", "slow")), 1)
    # People set alerts on this warning, and nothing has failed.
    assert world.events("FailedScheduling", "slow") == []
    assert [event["type"] for event in world.events(WAITING, "slow")] == ["Normal"]


def test_pods_that_share_a_new_claim_go_to_one_allowed_node(world, storage):
    for name in ("roomy", "n1", "n2"):
        world.node(name, 64 if name == "roomy" else 4)
    allowed = [{"matchLabelExpressions": [{"key": HOSTNAME, "values": ["n1", "n2"]}]}]
    storage.storage_class("zonal", allowedTopologies=allowed)
    storage.claim("data", "zonal")
    world.many_pods("p", 3, volumes=mounting("data"))
    world.start()
    eventually(world.tally, {WAITING: 3})
    node = storage.provision("data")
    assert node in ("n1", "n2")
    assert [world.binds(f"p-{number}") for number in range(3)] == [node] * 3


def test_a_provisioner_that_gives_up_gets_another_node(world, storage):
    world.node("n1")
    storage.claim("data", "dynamic")
    world.pod("p", 4, volumes=mounting("data"))
    replica = world.start()
    world.waits("p", WAITING)

    world.api.patch(f"{NODES}/n1", {"spec": {"unschedulable": True}})
    storage.give_up("data")
    world.shows("p", "the provisioner gave up", "BindRefused")
    assert replica.cores() == 0

    world.node("n2")
    assert storage.provision("data") == world.binds("p") == "n2"


def test_a_wait_ends_with_its_pod_or_with_a_misplaced_volume(world, storage):
    world.node("n1", 2)
    for name in ("deleted", "misled"):
        storage.claim(name, "dynamic")
        world.pod(name, volumes=mounting(name))
    replica = world.start()
    eventually(world.tally, {WAITING: 2})

    world.delete("deleted")
    replica.wait_for_cores(1)
    world.node("n2")
    storage.provision("misled", "n2")
    assert world.binds("misled") == "n2"
    world.pod("whole-node", 2, nodeSelector={HOSTNAME: "n1"})
    world.binds("whole-node")


def test_a_restart_keeps_the_node_that_is_being_provisioned_for(world, storage):
    world.node("chosen", 4)
    storage.claim("data", "dynamic")
    world.pod("p", 3, volumes=mounting("data"))
    replica = world.start()
    world.waits("p", WAITING)
    replica.stop()

    world.node("roomy", 64)
    replica = world.start()
    replica.wait_for_cores(3)
    world.pod("rival", 3, nodeSelector={HOSTNAME: "chosen"})
    world.waits("rival", "Unschedulable")
    assert storage.provision("data") == world.binds("p") == "chosen"
    assert len(world.events(WAITING, "p")) == 1


def test_an_ephemeral_volume_is_provisioned_but_never_borrowed(world, storage):
    template = {"volumeClaimTemplate": {"spec": claim_spec("dynamic")}}
    volumes = [{"name": "scratch", "ephemeral": template}]
    world.node()
    storage.claim("borrower-scratch", "dynamic")
    world.start()
    world.pod("owner", volumes=volumes)
    world.pod("borrower", volumes=volumes)
    world.adopt(f"{storage.claims}/owner-scratch")
    world.waits("owner", WAITING)
    assert storage.provision("owner-scratch") == world.binds("owner")
    world.shows("borrower", "was not created for this pod")
    assert storage.selected_node("borrower-scratch") is None


def test_a_read_write_once_pod_claim_serves_one_pod_at_a_time(world, storage):
    world.node("n1")
    world.node("n2")
    storage.bound_claim("data", None, mode="ReadWriteOncePod")
    for name in ("first", "second"):
        world.pod(name, volumes=mounting("data"))
    world.start()
    world.binds("first")
    world.shows("second", "ReadWriteOncePod")
    world.finish("first")
    world.binds("second")


def test_attach_limits_count_disks_of_pods_and_disks_left_attached(world, storage):
    world.node(cpu=64)
    storage.attach_limit("n1", 2)
    for name in ("left", "shared", "third"):
        storage.bound_claim(name, None)
    spec = {"attacher": DRIVER, "nodeName": "n1", "source": {"persistentVolumeName": "pv-left"}}
    world.create(f"{STORAGE}/volumeattachments", {"metadata": {"name": "left"}, "spec": spec})
    for name, claim in (("a", "shared"), ("b", "shared"), ("c", "third")):
        world.pod(name, volumes=mounting(claim))
    world.start()
    eventually(world.states, {"a": "bound", "b": "bound", "c": "Unschedulable"})
    world.shows("c", "1 node(s) exceed max volume count")

    world.api.delete(f"{STORAGE}/volumeattachments/left")
    world.binds("c")


def test_a_new_volume_goes_where_the_driver_reports_room(world, storage):
    driver = {"metadata": {"name": DRIVER}, "spec": {"storageCapacity": True}}
    world.create(f"{STORAGE}/csidrivers", driver)
    world.node("silent", 64)
    world.node("tight", 4)
    capacity = storage.capacity("tight", "5Gi")
    storage.claim("data", "dynamic", "10Gi")
    world.pod("p", volumes=mounting("data"))
    world.start()
    world.shows("p", "2 node(s) did not have enough free storage")

    world.api.patch(capacity, {"capacity": "10Gi"})
    assert storage.provision("data") == world.binds("p") == "tight"
