"""Manifests for the objects that a sandbox is filled with."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from scheduler.sandbox.api import Json

QUEUE_LABEL = "yunikorn.apache.org/queue"
APP_LABEL = "yunikorn.apache.org/app-id"
USER_ANNOTATION = "yunikorn.apache.org/user.info"


def node(
    name: str,
    cpu: str | int = "4",
    memory: str | int = "16Gi",
    pods: int = 110,
    labels: Mapping[str, str] | None = None,
    taints: Sequence[Json] | None = None,
    extra: Mapping[str, str | int] | None = None,
) -> Json:
    """A ready node. `extra` holds further resources, such as GPUs."""
    amounts = {"cpu": cpu, "memory": memory, "pods": pods, **(extra or {})}
    room = {resource: str(amount) for resource, amount in amounts.items()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
        "spec": {"taints": list(taints)} if taints else {},
        "status": {
            "capacity": room,
            "allocatable": dict(room),
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def pod(
    name: str,
    cpu: str | int | None = None,
    memory: str | int | None = None,
    *,
    namespace: str = "default",
    queue: str | None = None,
    app: str | None = None,
    user: str | None = None,
    groups: Sequence[str] | None = None,
    scheduler: str = "fairlead",
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    **spec: Any,
) -> Json:
    """A pod with one container. Further keywords are fields of its spec, such as `nodeName`."""
    identity = json.dumps({"user": user, "groups": list(groups or ())}) if user else None
    requests = _given({"cpu": cpu, "memory": memory})
    container = {"name": "main", "image": "pause", "resources": {"requests": requests}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "labels": _given({QUEUE_LABEL: queue, APP_LABEL: app, **(labels or {})}),
            "annotations": _given({USER_ANNOTATION: identity, **(annotations or {})}),
        },
        "spec": {"schedulerName": scheduler, "containers": [container], **spec},
    }


def config_map(name: str, namespace: str, data: Mapping[str, str]) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": namespace},
        "data": dict(data),
    }


def _given(values: Mapping[str, str | int | None]) -> dict[str, str]:
    return {key: str(value) for key, value in values.items() if value is not None}
