"""The kinds that hold a pod, and the little that admission reads of them."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from scheduler.kube import keys

Json = Mapping[str, Any]

# Stands for the whole spec of a pod in an outline.
SPEC_DIGEST = "digest"


class Kind(NamedTuple):
    group: str
    path_to_pod: tuple[str, ...] = ("spec", "template")
    # Whether an update can make it start other code.
    is_reusable: bool = True


KINDS = {
    "pods": Kind("", (), is_reusable=False),
    "replicationcontrollers": Kind(""),
    "deployments": Kind("apps"),
    "replicasets": Kind("apps"),
    "statefulsets": Kind("apps"),
    "daemonsets": Kind("apps"),
    "jobs": Kind("batch", is_reusable=False),
    "cronjobs": Kind("batch", ("spec", "jobTemplate", "spec", "template")),
}


def pod_in(body: Json, kind: Kind) -> Json:
    for step in kind.path_to_pod:
        body = body.get(step) or {}
    return body


def around(pod: dict[str, Any], kind: Kind) -> dict[str, Any]:
    for step in reversed(kind.path_to_pod):
        pod = {step: pod}
    return pod


def stamp_of(pod: Json) -> str | None:
    stamp: str | None = pod.get("metadata", {}).get("annotations", {}).get(keys.USER_INFO)
    return stamp


def outline(body: Json, kind: Kind) -> dict[str, Any]:
    """A small object on which a JSON patch of the stamp or scheduler is the same as on `body`."""
    pod = pod_in(body, kind)
    spec = pod.get("spec", {})
    digest = hashlib.sha256(msgspec.json.encode(spec)).hexdigest()
    kept: dict[str, Any] = {
        "spec": {"schedulerName": spec.get("schedulerName"), SPEC_DIGEST: digest}
    }
    if "metadata" in pod:
        kept["metadata"] = {}
        if "annotations" in pod["metadata"]:
            # kopf removes a mapping that it has emptied, which would take all the real ones along.
            annotations = kept["metadata"]["annotations"] = {"others": ""}
            if (stamp := stamp_of(pod)) is not None:
                annotations[keys.USER_INFO] = stamp
    small = around(kept, kind)
    owners = body.get("metadata", {}).get("ownerReferences", [])
    small.setdefault("metadata", {})["ownerReferences"] = owners
    return small
