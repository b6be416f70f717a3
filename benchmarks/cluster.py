"""Fills a control plane once and saves it, so that every run of a case starts from a copy."""

from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import yaml

from benchmarks.checks import broken_rule, node_room, pod_size
from benchmarks.workloads import Workload
from scheduler.sandbox import objects
from scheduler.sandbox.api import Api, Json
from scheduler.sandbox.control_plane import ControlPlane

NAMESPACE = "fairlead"
NAMESPACES = "/api/v1/namespaces"
CONFIG_MAPS = f"{NAMESPACES}/{NAMESPACE}/configmaps"
NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
STORAGE = {
    "storageclasses": "/apis/storage.k8s.io/v1/storageclasses",
    "csinodes": "/apis/storage.k8s.io/v1/csinodes",
    "persistentvolumes": "/api/v1/persistentvolumes",
    "persistentvolumeclaims": "/api/v1/namespaces/default/persistentvolumeclaims",
}


@dataclass(frozen=True)
class SavedCluster:
    state: Path
    workload: Workload
    # Name, UID and a valid node for each waiting pod.
    placement: list[tuple[str, str, str]]


def pods_in(namespace: str) -> str:
    return f"{NAMESPACES}/{namespace}/pods"


def config_map(queue_file: Json) -> Json:
    queues = {"queues.yaml": yaml.safe_dump(queue_file, sort_keys=False)}
    return objects.config_map("fairlead-configs", NAMESPACE, queues)


def install_config(api: Api, queue_file: Json) -> None:
    api.create(NAMESPACES, {"metadata": {"name": NAMESPACE}})
    api.create(CONFIG_MAPS, config_map(queue_file))


def save_cluster(workload: Workload, state: Path, *, with_pods: bool) -> SavedCluster:
    with ControlPlane() as plane:
        install_config(plane.api, workload.queue_file)
        plane.api.create_many(NODES, workload.nodes)
        for plural, bodies in workload.storage.items():
            plane.api.create_many(STORAGE[plural], bodies)
        plane.api.create_many(PRIORITY_CLASSES, workload.priority_classes)
        plane.api.create_many(PODS, workload.running)
        pods = plane.api.create_many(PODS, workload.pods if with_pods else [])
        plane.stop_and_save(state)
    pods = [pod for pod in pods if pod["metadata"]["name"] not in workload.unplaceable]
    return SavedCluster(state, workload, _place_in_turn(workload.nodes, pods))


def _place_in_turn(nodes: list[Json], pods: list[Json]) -> list[tuple[str, str, str]]:
    """Neighbouring nodes differ in zone, so one lap also spreads each app and keeps it apart."""
    ring = cycle([(node, node_room(node)) for node in nodes])
    placement = []
    for pod in pods:
        size = pod_size(pod)
        node, room = next(
            (node, room)
            for node, room in islice(ring, len(nodes))
            if room.has_room_for(size) and not broken_rule(pod, node)
        )
        room.used.update(size)
        placement.append(
            (pod["metadata"]["name"], pod["metadata"]["uid"], node["metadata"]["name"])
        )
    return placement
