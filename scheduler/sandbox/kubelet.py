"""As much of a kubelet as pods need to start and to go away. No container runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.sandbox.api import Api, ApiError, Json


def sync_pods(api: Api) -> None:
    """Start every pod that has a node, and end every such pod that is being deleted."""
    for pod in api.get("/api/v1/pods", fieldSelector="spec.nodeName!=")["items"]:
        with _unless_overtaken():
            _sync(api, pod)


def finish_pod(api: Api, pod: Json, phase: str = "Succeeded") -> None:
    exit_code = 0 if phase == "Succeeded" else 143
    _set_status(api, pod, phase, {"terminated": {"exitCode": exit_code}})


def _sync(api: Api, pod: Json) -> None:
    metadata, phase = pod["metadata"], pod["status"]["phase"]
    if "deletionTimestamp" not in metadata:
        if phase == "Pending":
            _set_status(api, pod, "Running", {"running": {}})
        return
    if phase in ("Pending", "Running"):
        finish_pod(api, pod, "Failed")
    # At zero, only a finalizer keeps the pod.
    if metadata.get("deletionGracePeriodSeconds"):
        api.delete(_path(pod), uid=metadata["uid"])


def _set_status(api: Api, pod: Json, phase: str, state: Json) -> None:
    ready = phase == "Running"
    containers = [
        {"name": each["name"], "image": each["image"], "ready": ready, "state": state}
        for each in pod["spec"]["containers"]
    ]
    conditions = [{"type": "Ready", "status": str(ready)}]
    status = {"phase": phase, "conditions": conditions, "containerStatuses": containers}
    # With the UID, a namesake created meanwhile is left alone.
    patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
    api.patch(f"{_path(pod)}/status", patch, "strategic")


def _path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


@contextmanager
def _unless_overtaken() -> Iterator[None]:
    """The pod may have ended, gone or been replaced since it was listed."""
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 409, 422):
            raise
