"""Pods, and every built-in kind that holds a pod template."""

from uuid import uuid4

PODS = "/api/v1/namespaces/default/pods"
GROUP_VERSIONS = {
    "Pod": "api/v1",
    "ReplicationController": "api/v1",
    "Deployment": "apis/apps/v1",
    "ReplicaSet": "apis/apps/v1",
    "StatefulSet": "apis/apps/v1",
    "DaemonSet": "apis/apps/v1",
    "Job": "apis/batch/v1",
    "CronJob": "apis/batch/v1",
}
KINDS = list(GROUP_VERSIONS)


def collection(kind):
    return f"/{GROUP_VERSIONS[kind]}/namespaces/default/{kind.lower()}s"


def around(kind, template):
    """The part of a `kind` that leads to its pod template."""
    if kind == "Pod":
        return template
    if kind == "CronJob":
        return {"spec": {"jobTemplate": around("Job", template)}}
    return {"spec": {"template": template}}


def workload(kind, annotations, **pod_spec):
    """An object with a fresh name whose pods have these annotations."""
    name = f"w-{uuid4().hex[:12]}"
    labels = {"name": name}
    spec = {"containers": [{"name": "main", "image": "pause"}], **pod_spec}
    body = around(kind, {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
    body.setdefault("metadata", {})["name"] = name
    if kind in ("Job", "CronJob"):
        spec["restartPolicy"] = "Never"
        # Only a suspended Job's template can be edited.
        body["spec"]["suspend"] = True
    if kind == "CronJob":
        body["spec"]["schedule"] = "@yearly"
    if GROUP_VERSIONS[kind] == "apis/apps/v1":
        body["spec"]["selector"] = {"matchLabels": labels}
    return body


def annotation_patch(kind, annotations):
    return around(kind, {"metadata": {"annotations": annotations}})


def store(plane, kind, annotations, **pod_spec):
    """Create a workload as the administrator, and return its path."""
    created = plane.api.create(collection(kind), workload(kind, annotations, **pod_spec))
    return f"{collection(kind)}/{created['metadata']['name']}"


def binding(pod_path, annotations):
    metadata = {"name": pod_path.rpartition("/")[2], "annotations": annotations}
    return {"metadata": metadata, "target": {"kind": "Node", "name": "node"}}
