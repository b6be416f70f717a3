"""Small clusters on which Fairlead and kube-scheduler once differed. They need no server."""

import pytest

from scheduler.sandbox import objects
from tests.differential.dice import HOST, OLD_REGION, OLD_ZONE, REGION, REQUIRED, ZONE
from tests.differential.fairlead import Fairlead
from tests.differential.random_storage import MIGRATED

GCE, EBS = "pd.csi.storage.gke.io", "ebs.csi.aws.com"
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
SPREAD = "node(s) didn't match pod topology spread constraints"


def verdict(**listed):
    """For the pod named "new". Unless they are given, the nodes are one called "a"."""
    usual = {"nodes": [objects.node("a")], "namespaces": [{"metadata": {"name": "default"}}]}
    return Fairlead(usual | listed).verdict("new")


def pod(name, *claims, sources=(), **fields):
    mounts = [{"persistentVolumeClaim": {"claimName": claim}} for claim in claims]
    body = objects.pod(
        name, volumes=[{"name": "data", **each} for each in (*mounts, *sources)], **fields
    )
    body["metadata"]["uid"] = name
    return body


def claim(name, size="1Gi", volume="", **spec):
    annotations = {"pv.kubernetes.io/bind-completed": "yes"} if volume else {}
    return {
        "metadata": {"name": name, "namespace": "default", "annotations": annotations},
        "spec": {"resources": {"requests": {"storage": size}}, "volumeName": volume, **spec},
    }


def volume(name, labels=None, **spec):
    return {
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"capacity": {"storage": "1Gi"}, **spec},
        "status": {"phase": "Available"},
    }


def one_slot(driver):
    drivers = [{"name": driver, "allocatable": {"count": 1}}]
    return [{"metadata": {"name": "a"}, "spec": {"drivers": drivers}}]


def waiting_class(name, provisioner):
    mode = "WaitForFirstConsumer"
    return {"metadata": {"name": name}, "provisioner": provisioner, "volumeBindingMode": mode}


def gce(name):
    return {"gcePersistentDisk": {"pdName": name, "readOnly": True}}


def csi(driver, handle):
    return {"csi": {"driver": driver, "volumeHandle": handle}}


@pytest.mark.parametrize(
    ("source", "nodes"),
    [
        pytest.param(gce("old"), {"a"}, id="migrated"),
        pytest.param(csi(GCE, "old"), set(), id="csi"),
    ],
)
def test_an_attachment_without_a_pod_takes_a_slot_only_for_a_csi_volume(source, nodes):
    attached = {"nodeName": "a", "source": {"persistentVolumeName": "old"}}
    found = verdict(
        csinodes=one_slot(GCE),
        persistentvolumes=[volume("old", **source)],
        volumeattachments=[{"metadata": {"name": "old"}, "spec": attached}],
        pods=[pod("new", sources=[gce("new")])],
    )
    assert found.nodes == nodes


@pytest.mark.parametrize(
    ("driver", "inline", "stored", "nodes"),
    [
        pytest.param(GCE, gce("disk"), gce("disk"), {"a"}, id="the same disk"),
        pytest.param(
            GCE,
            gce("disk"),
            gce("disk") | {"labels": {ZONE: "far-north1-a"}},
            set(),
            id="a namesake in a zone",
        ),
        pytest.param(
            EBS,
            {"awsElasticBlockStore": {"volumeID": "aws://zone/vol-1"}},
            csi(EBS, "vol-1"),
            {"a"},
            id="two spellings",
        ),
        pytest.param(
            "csi.vsphere.vmware.com",
            {"vsphereVolume": {"volumePath": "one"}},
            {"vsphereVolume": {"volumePath": "two"}},
            {"a"},
            id="vSphere is not counted",
        ),
    ],
)
def test_migrated_disks_count_under_their_csi_handles(driver, inline, stored, nodes):
    found = verdict(
        csinodes=one_slot(driver),
        persistentvolumes=[volume("stored", **stored)],
        persistentvolumeclaims=[claim("data", volume="stored")],
        pods=[pod("old", sources=[inline], nodeName="a"), pod("new", "data")],
    )
    assert found.nodes == nodes


@pytest.mark.parametrize("where", ["label", "affinity"])
def test_a_node_that_has_migrated_needs_the_zone_under_the_label_of_the_driver(where):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["z"]}]}
    zoned = {
        "label": {"labels": {ZONE: "z"}},
        "affinity": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
    }
    migrated = {MIGRATED: "kubernetes.io/gce-pd"}
    found = verdict(
        nodes=[
            objects.node("ready", labels={ZONE: "z", "topology.gke.io/zone": "z"}),
            objects.node("no-driver", labels={ZONE: "z"}),
            objects.node("old", labels={ZONE: "z"}),
        ],
        csinodes=[
            {"metadata": {"name": n, "annotations": migrated}} for n in ("ready", "no-driver")
        ],
        persistentvolumes=[volume("stored", **gce("disk"), **zoned[where])],
        persistentvolumeclaims=[claim("data", volume="stored")],
        pods=[pod("new", "data")],
    )
    assert found.nodes == {"ready", "old"}


@pytest.mark.parametrize(
    ("test", "nodes"),
    [({"operator": "In", "values": ["north"]}, {"a"}), ({"operator": "Exists"}, set())],
)
def test_migration_renames_the_old_region_key_only_where_regions_are_listed(test, nodes):
    asked = [{"key": OLD_ZONE, "operator": "DoesNotExist"}, {"key": OLD_REGION, **test}]
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": asked}]}}
    found = verdict(
        nodes=[objects.node("a", labels={REGION: "north"})],
        csinodes=[{"metadata": {"name": "a", "annotations": {MIGRATED: "kubernetes.io/gce-pd"}}}],
        persistentvolumes=[volume("stored", **gce("disk"), nodeAffinity=affinity)],
        persistentvolumeclaims=[claim("data", volume="stored")],
        pods=[pod("new", "data")],
    )
    assert found.nodes == nodes


@pytest.mark.parametrize(("node", "nodes"), [("a", set()), ("removed", {"a"})])
def test_a_pod_holds_an_exclusive_claim_only_while_its_node_exists(node, nodes):
    found = verdict(
        persistentvolumes=[volume("stored")],
        persistentvolumeclaims=[claim("data", volume="stored", accessModes=["ReadWriteOncePod"])],
        pods=[pod("old", "data", nodeName=node), pod("new", "data")],
    )
    assert found.nodes == nodes
    assert len(found.causes) == (not nodes)


def test_a_node_in_a_crowded_zone_counts_as_skewed_though_it_lacks_a_later_key():
    web = {"app": "web"}
    hard = {
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": web},
    }
    spreads = [hard | {"topologyKey": key} for key in (ZONE, "rack")]
    found = verdict(
        nodes=[
            objects.node("a", labels={ZONE: "crowded", "rack": "1"}),
            objects.node("b", labels={ZONE: "crowded"}),
            objects.node("c", labels={ZONE: "empty", "rack": "2"}),
            objects.node("d", labels={ZONE: "uncounted"}),
        ],
        pods=[
            pod("old", nodeName="a", labels=web),
            pod("new", labels=web, topologySpreadConstraints=spreads),
        ],
    )
    assert found == ({"c"}, {SPREAD: 2, f"{SPREAD} (missing required label)": 1})


def test_a_volume_that_is_too_small_is_named_before_pod_affinity():
    term = {"topologyKey": HOST, "labelSelector": {}}
    found = verdict(
        storageclasses=[waiting_class("local", "kubernetes.io/no-provisioner")],
        persistentvolumes=[volume("small", storageClassName="local")],
        persistentvolumeclaims=[claim("data", "2Gi", storageClassName="local")],
        pods=[pod("new", "data", affinity={"podAffinity": {REQUIRED: [term]}})],
    )
    assert found.causes == {NO_VOLUME: 1}


def test_lack_of_capacity_is_named_where_the_existing_volume_is_too_small():
    found = verdict(
        storageclasses=[waiting_class("metered", "driver")],
        csidrivers=[{"metadata": {"name": "driver"}, "spec": {"storageCapacity": True}}],
        persistentvolumes=[volume("small", storageClassName="metered")],
        persistentvolumeclaims=[claim("data", "2Gi", storageClassName="metered")],
        pods=[pod("new", "data")],
    )
    assert found.causes == {"node(s) did not have enough free storage": 1}


@pytest.mark.parametrize(
    ("names", "causes"),
    [
        (["b"], {"node(s) didn't satisfy plugin(s) [NodeAffinity]": 1}),
        (["a", "b"], {"pod affinity terms conflict": None}),
    ],
)
def test_nodes_asked_for_by_name_have_words_of_their_own(names, causes):
    fields = [{"key": "metadata.name", "operator": "In", "values": [name]} for name in names]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": fields}]}}}
    assert verdict(pods=[pod("new", affinity=affinity)]).causes == causes


@pytest.mark.parametrize(("excluded", "nodes"), [("red", {"a"}), ("blue", set())])
def test_a_negative_namespace_selector_excludes_as_documented(excluded, nodes):
    """Fairlead differs on purpose: kube-scheduler 1.34.3 refuses both, by a regression."""
    others = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": [excluded]}]}
    term = {"topologyKey": HOST, "labelSelector": {}, "namespaceSelector": others}
    found = verdict(
        namespaces=[{"metadata": {"name": "default", "labels": {"team": "red"}}}],
        pods=[
            pod("old", nodeName="a"),
            pod("new", affinity={"podAntiAffinity": {REQUIRED: [term]}}),
        ],
    )
    assert found.nodes == nodes
