"""Gangs, and pods that must preempt."""

import json
from typing import Any

from scheduler.sandbox import objects
from scheduler.sandbox.api import Json

TASK_GROUPS = "yunikorn.apache.org/task-groups"
TASK_GROUP = "yunikorn.apache.org/task-group-name"


def gang(
    name: str, size: int, cpu: int, queue: str, annotations: Json | None = None, **spec: Any
) -> list[Json]:
    """Every member carries the declaration, as the pods of one template do."""
    group = {"name": "workers", "minMember": size, "minResource": {"cpu": cpu, "memory": "1Gi"}}
    if "affinity" in spec:
        group |= {"affinity": spec["affinity"], "labels": {"app": name}}
    notes = {TASK_GROUPS: json.dumps([group]), TASK_GROUP: "workers", **(annotations or {})}
    fields = {"queue": queue, "app": name, "labels": {"app": name}, "annotations": notes, **spec}
    return [objects.pod(f"{name}-{n}", cpu, "1Gi", **fields) for n in range(size)]
