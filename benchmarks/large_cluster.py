"""The nodes, queues and running pods of a large cluster. Each follows from its number."""

import hashlib
import json
import re
import uuid
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.realistic_pod import job_uid_of, realistic_pod
from benchmarks.workloads import queue_file
from scheduler.sandbox import objects
from scheduler.sandbox.api import Json

PODS_PER_APP, QUEUES, USERS = 10, 1000, 500
NAMESPACE_NAMES = [f"tenant-{n:03}" for n in range(200)]
NODE_CORES, MAX_PODS_PER_NODE = 128, 50
# The first pod of each of so many apps shows every size, for both schedulers.
KINDS = 21
_SINCE = "2025-01-06T08:00:00Z"


class Marks(NamedTuple):
    """All that differs between running pods of one kind. Each mark has a fixed length."""

    name: str
    uid: str
    namespace: str
    app: str
    job_uid: str
    queue: str
    user: str
    node: str
    host_ip: str
    pod_ip: str
    container: str


def marks_of(n: int, node_count: int) -> Marks:
    app, host, digest = n // PODS_PER_APP, n % node_count, _digest(n)
    team, job = app % QUEUES, f"job-{app:07}"
    return Marks(
        name=f"{job}-{n % PODS_PER_APP}-{digest[:5]}",
        uid=str(uuid.UUID(digest[:32])),
        namespace=NAMESPACE_NAMES[team % len(NAMESPACE_NAMES)],
        app=job,
        job_uid=job_uid_of(job),
        queue=f"root.org-{team // 100}.unit-{team // 10:02}.team-{team:03}",
        user=f"user-{(app + app // QUEUES) % USERS:03}",
        node=_node_name(host),
        host_ip=_address(10, host),
        pod_ip=_address(100, n),
        container=digest,
    )


def kind_of(n: int) -> int:
    return n // PODS_PER_APP % KINDS


def is_ours(kind: int) -> bool:
    return kind % 7 != 6


def stamp(model: bytes, marks: Marks) -> Callable[[Marks], bytes]:
    """Copies an encoded pod under other marks. No length changes, so protobuf stays valid."""
    longest_first = sorted(marks, key=len, reverse=True)
    parts = re.split(f"({'|'.join(map(re.escape, longest_first))})".encode(), model)
    slots = [marks.index(part.decode()) for part in parts[1::2]]

    def copy(other: Marks) -> bytes:
        parts[1::2] = [other[slot].encode() for slot in slots]
        return b"".join(parts)

    return copy


def queues() -> Json:
    """Every leaf has a guarantee, a max and a user limit. All are checked; none is reached."""
    room = {"vcore": "100000", "memory": "200000Gi"}
    leaf = {
        "resources": {"guaranteed": {"vcore": "100"}, "max": room},
        "limits": [{"users": ["*"], "maxresources": room}],
    }
    teams = [{"name": f"team-{n:03}", **leaf} for n in range(QUEUES)]
    units = [{"name": f"unit-{n:02}", "queues": teams[10 * n :][:10]} for n in range(QUEUES // 10)]
    orgs = [{"name": f"org-{n}", "queues": units[10 * n :][:10]} for n in range(QUEUES // 100)]
    # A copy without shared parts, which YAML would write as aliases.
    return json.loads(json.dumps(queue_file(orgs)))


def node(n: int) -> Json:
    name, zone = _node_name(n), f"region-1{'abc'[n % 3]}"
    labels = {
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": f"general-{n % 4}.32xlarge",
        "topology.kubernetes.io/region": "region-1",
        "topology.kubernetes.io/zone": zone,
        "example.com/pool": f"pool-{n % 20}",
        "example.com/rack": f"rack-{n // 40}",
        "example.com/capacity-type": "spot" if n % 5 else "on-demand",
    }
    extra = {"ephemeral-storage": "900Gi", "hugepages-1Gi": 0, "hugepages-2Mi": 0}
    body = objects.node(name, NODE_CORES, f"{4 * NODE_CORES}Gi", labels=labels, extra=extra)
    body["metadata"]["annotations"] = {
        "node.alpha.kubernetes.io/ttl": "300",
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
    }
    body["spec"]["providerID"] = f"cloud:///{zone}/i-{_digest(name)[:17]}"
    states = dict.fromkeys(("MemoryPressure", "DiskPressure", "PIDPressure"), "False")
    times = {"lastHeartbeatTime": _SINCE, "lastTransitionTime": _SINCE}
    body["status"] |= {
        "conditions": [
            {"type": kind, "status": status, "reason": f"Kubelet{kind}{status}", **times}
            for kind, status in (states | {"Ready": "True"}).items()
        ],
        "addresses": [
            {"type": "InternalIP", "address": _address(10, n)},
            {"type": "Hostname", "address": name},
        ],
        "nodeInfo": {
            **dict.fromkeys(("machineID", "systemUUID", "bootID"), _digest(name)[:32]),
            "kubeletVersion": "v1.34.1",
            "containerRuntimeVersion": "containerd://2.1.4",
        },
        "images": [_image((n + index) % 200) for index in range(25)],
    }
    return body


def submitted_pod(kind: int, marks: Marks) -> Json:
    """With the token volume that admission adds."""
    pod = realistic_pod(marks.name, 1 + kind % 3, marks.queue, marks.app, marks.user)
    pod["metadata"] |= {"namespace": marks.namespace, "generateName": f"{marks.app}-"}
    namespace = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]
    spec = pod["spec"]
    spec["serviceAccountName"] = "default"
    spec["volumes"].append({"name": "kube-api-access", "projected": {"sources": sources}})
    spec["containers"][0]["volumeMounts"].append(
        {"name": "kube-api-access", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
    )
    if not is_ours(kind):
        spec["schedulerName"] = "default-scheduler"
    return pod


def record(kind: int, marks: Marks) -> dict[str, str]:
    """The annotations that come with the bind."""
    if not is_ours(kind):
        return {}
    user = json.dumps({"user": marks.user, "groups": ["engineering", "data"]}, separators=",:")
    return {"fairlead/queue": marks.queue, "fairlead/app": marks.app, "fairlead/user": user}


def running_status(pod: Json, marks: Marks) -> Json:
    [container] = pod["spec"]["containers"]
    conditions = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")
    state = {
        **{key: container[key] for key in ("name", "image", "resources", "volumeMounts")},
        "imageID": _image(0)["names"][0],
        "containerID": f"containerd://{marks.container}",
        "allocatedResources": container["resources"]["requests"],
        "state": {"running": {"startedAt": _SINCE}},
        "ready": True,
        "started": True,
        "restartCount": 0,
    }
    return {
        "phase": "Running",
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": _SINCE} for kind in conditions
        ],
        "hostIP": marks.host_ip,
        "hostIPs": [{"ip": marks.host_ip}],
        "podIP": marks.pod_ip,
        "podIPs": [{"ip": marks.pod_ip}],
        "startTime": _SINCE,
        "containerStatuses": [state],
    }


def _node_name(n: int) -> str:
    return f"node-{n:06}.compute.internal"


def _image(n: int) -> Json:
    name = f"registry.example.com/data/image-{n}"
    return {"names": [f"{name}@sha256:{_digest(name)}", f"{name}:1.{n}"], "sizeBytes": 10**8 + n}


def _address(network: int, n: int) -> str:
    return f"{network}.{100 + n // 150**2}.{100 + n // 150 % 150}.{100 + n % 150}"


def _digest(seed: object) -> str:
    return hashlib.sha256(str(seed).encode()).hexdigest()
