"""Apps of 50 pods under placement rules, on nodes in three zones."""

from collections.abc import Callable
from dataclasses import replace

from benchmarks.workloads import ONLY_QUEUE, Workload, empty_nodes, one_queue
from scheduler.sandbox import objects
from scheduler.sandbox.api import Json

PODS_PER_APP = 50
ZONES = ("zone-a", "zone-b", "zone-c")
ZONE = "topology.kubernetes.io/zone"
HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
DRIVER = "disk.example.com"
STORAGE_CLASS = "zonal"


def zone_spread(node_count: int, pod_count: int) -> Workload:
    return _apps(node_count, pod_count, lambda app: _spread(app, "DoNotSchedule"))


def anti_affinity(node_count: int, pod_count: int) -> Workload:
    return _apps(node_count, pod_count, one_to_a_node)


def spread_and_anti_affinity(node_count: int, pod_count: int) -> Workload:
    return _apps(
        node_count, pod_count, lambda app: _spread(app, "DoNotSchedule") | one_to_a_node(app)
    )


def pod_affinity(node_count: int, pod_count: int) -> Workload:
    """Each app keeps to one zone. A smaller domain would make kube-scheduler search every node."""
    # Twice the room, since nothing stops all apps from choosing the same zone.
    nodes = _nodes(node_count, 2 * pod_count)
    workload = _apps(
        node_count,
        pod_count,
        lambda app: {"affinity": {"podAffinity": {REQUIRED: [_own_pods(app, ZONE)]}}},
    )
    return replace(workload, nodes=nodes)


def preferences(node_count: int, pod_count: int) -> Workload:
    """Each app would like one kind of node, a node to each pod, and even zones."""

    def rules(app: str) -> Json:
        affinity = {
            "nodeAffinity": {
                PREFERRED: [{"weight": 50, "preference": _nodes_with(INSTANCE_TYPE, "compute")}]
            },
            "podAntiAffinity": {
                PREFERRED: [{"weight": 100, "podAffinityTerm": _own_pods(app, HOSTNAME)}]
            },
        }
        return {"affinity": affinity} | _spread(app, "ScheduleAnyway")

    return _apps(node_count, pod_count, rules)


def bound_volumes(node_count: int, pod_count: int) -> Workload:
    """Each pod has a claim of its own, bound to a CSI volume in one zone."""
    workload = _apps(node_count, pod_count, lambda app: {})
    for n, pod in enumerate(workload.pods):
        claim = {"claimName": f"data-{n}"}
        pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": claim}]
    storage_class = {
        "metadata": {"name": STORAGE_CLASS},
        "provisioner": DRIVER,
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    storage = {
        "storageclasses": [storage_class],
        "csinodes": [_csi_node(node["metadata"]["name"]) for node in workload.nodes],
        "persistentvolumes": [_volume(n) for n in range(pod_count)],
        "persistentvolumeclaims": [_claim(n) for n in range(pod_count)],
    }
    return replace(workload, storage=storage)


def _apps(node_count: int, pod_count: int, rules: Callable[[str], Json]) -> Workload:
    def pod(n: int) -> Json:
        app = f"app-{n // PODS_PER_APP}"
        return objects.pod(
            f"pod-{n}", 1, "1Gi", queue=ONLY_QUEUE, app=app, labels={"app": app}, **rules(app)
        )

    return Workload(_nodes(node_count, pod_count), [pod(n) for n in range(pod_count)], one_queue())


def _nodes(node_count: int, room_for_pods: int) -> list[Json]:
    nodes = empty_nodes(node_count, room_for_pods)
    for n, node in enumerate(nodes):
        node["metadata"]["labels"] |= {
            ZONE: ZONES[n % len(ZONES)],
            INSTANCE_TYPE: "compute" if n % 2 else "general",
        }
    return nodes


def _own_pods(app: str, key: str) -> Json:
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}


def _spread(app: str, when_unsatisfiable: str) -> Json:
    constraint = _own_pods(app, ZONE) | {"maxSkew": 1, "whenUnsatisfiable": when_unsatisfiable}
    return {"topologySpreadConstraints": [constraint]}


def one_to_a_node(app: str) -> Json:
    return {"affinity": {"podAntiAffinity": {REQUIRED: [_own_pods(app, HOSTNAME)]}}}


def _nodes_with(key: str, value: str) -> Json:
    return {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}


def _csi_node(name: str) -> Json:
    driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": 25}}
    return {"metadata": {"name": name}, "spec": {"drivers": [driver]}}


def _volume(n: int) -> Json:
    # In pairs, so that a scheduler which just takes the nodes in turn fails the check.
    zone = ZONES[n // 2 % len(ZONES)]
    spec = {
        "storageClassName": STORAGE_CLASS,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "10Gi"},
        "csi": {"driver": DRIVER, "volumeHandle": f"disk-{n}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [_nodes_with(ZONE, zone)]}},
        "claimRef": {"namespace": "default", "name": f"data-{n}"},
    }
    return {"metadata": {"name": f"volume-{n}"}, "spec": spec}


def _claim(n: int) -> Json:
    # No volume controller runs. Both schedulers take this annotation to mean that it is bound.
    annotations = {"pv.kubernetes.io/bind-completed": "yes"}
    spec = {
        "storageClassName": STORAGE_CLASS,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "10Gi"}},
        "volumeName": f"volume-{n}",
    }
    metadata = {"name": f"data-{n}", "namespace": "default", "annotations": annotations}
    return {"metadata": metadata, "spec": spec}
