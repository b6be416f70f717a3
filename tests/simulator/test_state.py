"""A snapshot, and the state that a scheduler hands out, lose nothing that scheduling reads."""

import json
import math

import msgspec

from scheduler.cli.what_if import Setup
from scheduler.engine.state import State, state_of
from scheduler.sandbox.objects import node, pod
from scheduler.simulator.configs import choose_config
from scheduler.simulator.files import Item
from scheduler.simulator.kinds import BY_GROUP_AND_NAME, group_of
from scheduler.simulator.redaction import redacted
from scheduler.simulator.world import World

ZONE, STORAGE = "topology.kubernetes.io/zone", "storage.k8s.io/v1"
WEB = {"matchLabels": {"app": "web"}}
IN_ZONE = {
    "nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]}]
}


def manifest(api_version, kind, name, annotations=None, **fields):
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def objects():
    apart = {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": WEB, "topologyKey": ZONE}
        ]
    }
    spread = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": WEB,
    }
    rules = {
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": IN_ZONE},
            "podAntiAffinity": apart,
        },
        "topologySpreadConstraints": [spread],
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
        "containers": [{"name": "main", "ports": [{"hostPort": 80}]}],
        "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}],
    }
    gang = {
        "yunikorn.apache.org/task-groups": json.dumps(
            [{"name": "w", "minMember": 2, "minResource": {"cpu": 1}}]
        ),
        "yunikorn.apache.org/task-group-name": "w",
        "yunikorn.apache.org/schedulingPolicyParameters": "gangSchedulingStyle=Hard",
        "kueue.x-k8s.io/podset-required-topology": ZONE,
    }
    volume = {
        "capacity": {"storage": "1Gi"},
        "storageClassName": "s",
        "nodeAffinity": {"required": IN_ZONE},
    }
    volume["csi"] = {"driver": "d", "volumeHandle": "h"}
    return [
        node("n", labels={ZONE: "a"}, taints=[{"key": "gpu", "effect": "PreferNoSchedule"}]),
        manifest("v1", "Namespace", "default", {"yunikorn.apache.org/namespace.max.cpu": "3"}),
        manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=7),
        manifest(
            "policy/v1",
            "PodDisruptionBudget",
            "web",
            spec={"selector": WEB},
            status={"disruptedPods": {"x": ""}},
        ),
        manifest(
            STORAGE, "StorageClass", "s", provisioner="d", volumeBindingMode="WaitForFirstConsumer"
        ),
        manifest(
            STORAGE, "CSINode", "n", spec={"drivers": [{"name": "d", "allocatable": {"count": 3}}]}
        ),
        manifest(STORAGE, "CSIDriver", "d", spec={"storageCapacity": True}),
        manifest(STORAGE, "CSIStorageCapacity", "c", storageClassName="s", capacity="1Ti"),
        manifest(STORAGE, "VolumeAttachment", "a", spec={"nodeName": "n"}),
        manifest("v1", "PersistentVolume", "pv", spec=volume),
        manifest("v1", "PersistentVolumeClaim", "data", spec={"storageClassName": "s"}),
        manifest(
            "scheduling.volcano.sh/v1beta1",
            "PodGroup",
            "g",
            spec={"minMember": 3, "minTaskMember": {"w": 2}},
        ),
        pod("member", 1, annotations={"scheduling.k8s.io/group-name": "g"}),
        pod("web-0", labels={"app": "web"}, **rules),
        pod("web-1", labels={"app": "web"}, priorityClassName="high", **rules),
        pod("driver", 1, app="spark", user="ana", groups=["ml"], annotations=gang),
        pod("foreign", 1, scheduler="default-scheduler", nodeName="n", activeDeadlineSeconds=60),
    ]


def settled(bodies):
    items = [
        Item("test", each["apiVersion"], each["kind"], json.dumps(each).encode()) for each in bodies
    ]
    world = Setup().completed().read(World(), items)
    assert not world.problems
    cluster = world.cluster(choose_config((), {}, (), []))
    cluster.run(world.start)
    return state_of(cluster.engine)


def test_redaction_changes_nothing_for_the_engine():
    kept = [
        redacted(BY_GROUP_AND_NAME[group_of(each["apiVersion"]), each["kind"]], each)
        for each in objects()
    ]
    assert settled(kept) == settled(objects())


def test_the_state_survives_json():
    state = settled(objects())
    assert all(msgspec.structs.astuple(state))
    assert {each.name: each.node for each in state.pods} == {
        "member": "",
        "web-0": "",
        "web-1": "n",
        "driver": "n",
        "foreign": "n",
    }
    assert msgspec.convert(json.loads(msgspec.json.encode(state)), State) == state
    assert {life.deadline for _, life in World.of(state).pods} == {60, math.inf}
