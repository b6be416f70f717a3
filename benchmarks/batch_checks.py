"""Judges gangs and victims from the API's objects, with none of Fairlead's logic."""

import json
from collections import Counter
from collections.abc import Iterator

from benchmarks.batch_workloads import TASK_GROUPS
from benchmarks.checks import node_room, pod_size
from scheduler.sandbox.api import Json
from scheduler.sandbox.objects import APP_LABEL


def find_split_gangs(pods: list[Json]) -> Iterator[str]:
    sizes: dict[str, int] = {}
    bound: Counter[str] = Counter()
    for pod in pods:
        metadata = pod["metadata"]
        if declared := metadata.get("annotations", {}).get(TASK_GROUPS):
            gang = metadata["labels"][APP_LABEL]
            sizes[gang] = sum(group["minMember"] for group in json.loads(declared))
            bound[gang] += bool(pod["spec"].get("nodeName"))
    for gang, size in sizes.items():
        if 0 < bound[gang] < size:
            yield f"gang {gang} is split: {bound[gang]} of {size} members are bound"


def find_victims(running_before: list[Json], pods: list[Json]) -> list[Json]:
    left = {pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"]}
    return [pod for pod in running_before if pod["metadata"]["name"] not in left]


def find_needless_victims(
    nodes: list[Json], pods: list[Json], victims: list[Json]
) -> Iterator[str]:
    """Those that would still fit where they were."""
    rooms = {node["metadata"]["name"]: node_room(node) for node in nodes}
    for pod in pods:
        if room := rooms.get(pod["spec"].get("nodeName")):
            room.used.update(pod_size(pod))
    for victim in victims:
        room, size = rooms[victim["spec"]["nodeName"]], pod_size(victim)
        if room.has_room_for(size):
            room.used.update(size)
            yield f"pod {victim['metadata']['name']} was evicted needlessly from {room.name}"
