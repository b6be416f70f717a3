"""What spark-operator, KubeRay and training-operator make of the files in examples/gangs.

No operator runs here. Each function gives the pods and the group that one creates in a dialect.
"""

import json
from pathlib import Path
from typing import NamedTuple

import yaml

from scheduler.sandbox import objects
from tests.cluster.gangs import PLUGINS, VOLCANO, YUNIKORN, in_group

EXAMPLES = Path(__file__).parents[2] / "examples" / "gangs"
SCHEDULER_NAMES = ("fairlead", "yunikorn", "volcano", "scheduler-plugins-scheduler")
QUEUE = "root.pipelines"


class Job(NamedTuple):
    # The first pod, and those that follow it.
    leader: dict
    others: list
    # Whether only the running leader creates the others.
    is_staged: bool
    group_name: str
    group_spec: dict | None


def spark(dialect):
    example = _read("spark")
    name, spec = example["metadata"]["name"], example["spec"]
    queue, executors = spec["batchSchedulerOptions"]["queue"], spec["executor"]["instances"]
    scheduler = {YUNIKORN: spec["batchScheduler"], VOLCANO: "volcano", PLUGINS: "fairlead"}[dialect]
    group = f"spark-{name}-pg" if dialect == VOLCANO else f"{name}-pg"

    def requests(role):
        # Spark adds at least 384 MiB to the heap.
        memory = int(spec[role]["memory"].removesuffix("m")) + 384
        return {"cpu": str(spec[role]["cores"]), "memory": f"{memory}Mi"}

    def pod(pod_name, role):
        labels = {"spark-app-selector": f"spark-{scheduler}", "spark-role": role}
        body = objects.pod(pod_name, **requests(role), scheduler=scheduler, labels=labels)
        if dialect != VOLCANO:
            body["metadata"]["labels"]["queue"] = queue
        return _join(body, dialect, group, f"spark-{role}")

    driver = pod(f"{name}-driver", "driver")
    others = [pod(f"{name}-exec-{number}", "executor") for number in range(executors)]
    if dialect == YUNIKORN:
        sizes = {"driver": 1, "executor": executors}
        _declare([driver], [(f"spark-{role}", n, requests(role)) for role, n in sizes.items()])
        return Job(driver, others, True, "", None)
    # Spark's "512m" is read as a Kubernetes quantity, so the total is next to no memory.
    total = {"cpu": str(cores([driver, *others])), "memory": f"{512 * (1 + executors)}m"}
    group_spec = {"minMember": 1, "minResources": total}
    return Job(
        driver, others, True, group, group_spec | ({"queue": queue} if dialect == VOLCANO else {})
    )


def ray(dialect):
    example = _read("ray")
    name, own_labels = example["metadata"]["name"], example["metadata"]["labels"]
    scheduler = {YUNIKORN: "yunikorn", VOLCANO: "volcano", PLUGINS: SCHEDULER_NAMES[3]}[dialect]
    head = example["spec"]["headGroupSpec"] | {"groupName": "headgroup", "minReplicas": 1}
    group, pods, declared = f"ray-{name}-pg" if dialect == VOLCANO else name, [], []
    for part in (head, *example["spec"]["workerGroupSpecs"]):
        role, requests = part["groupName"], _requests(part["template"])
        declared.append((role, part["minReplicas"], requests))
        labels = {"ray.io/cluster": name, "ray.io/group": role}
        labels["ray.io/node-type"] = "head" if part is head else "worker"
        labels["queue"] = own_labels[f"{YUNIKORN}queue"]
        if dialect == YUNIKORN:
            labels["applicationId"] = own_labels[f"{YUNIKORN}app-id"]
        for number in range(part.get("replicas", 1)):
            body = objects.pod(
                f"{name}-{role}-{number}", **requests, scheduler=scheduler, labels=labels
            )
            pods.append(_join(_owned(body, example), dialect, group, role))
    if dialect == YUNIKORN:
        _declare(pods, declared)
        return Job(pods[0], pods[1:], False, "", None)
    total = {"cpu": str(cores(pods)), "memory": f"{2 * len(pods)}Gi"}
    return Job(pods[0], pods[1:], False, group, {"minMember": len(pods), "minResources": total})


def kubeflow(dialect):
    example = _read("kubeflow")
    name, pods, prefix = example["metadata"]["name"], [], "training.kubeflow.org/"
    for kind, part in example["spec"]["pytorchReplicaSpecs"].items():
        role, template = kind.lower(), part["template"]
        labels = template["metadata"]["labels"] | {
            f"{prefix}job-name": name,
            f"{prefix}replica-type": role,
        }
        for number in range(part["replicas"]):
            body = objects.pod(f"{name}-{role}-{number}", labels=labels, **template["spec"])
            pods.append(_join(_owned(body, example), dialect, name, role))
    total = {"cpu": str(cores(pods)), "memory": f"{2 * len(pods)}Gi"}
    group_spec = {"minMember": len(pods), "minResources": total}
    return Job(
        pods[0],
        pods[1:],
        False,
        name,
        group_spec | ({"queue": "default"} if dialect == VOLCANO else {}),
    )


def cores(pods):
    return sum(int(_requests(pod)["cpu"]) for pod in pods)


def _read(name):
    return yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())


def _requests(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]


def _owned(pod, example):
    owner = {key: example[key] for key in ("apiVersion", "kind")}
    owner |= {"name": example["metadata"]["name"], "uid": "1", "controller": True}
    pod["metadata"]["ownerReferences"] = [owner]
    return pod


def _join(pod, dialect, group, role):
    metadata = pod["metadata"]
    if dialect == YUNIKORN:
        metadata["annotations"][f"{YUNIKORN}task-group-name"] = role
        return pod
    for field, values in in_group(dialect, group).items():
        metadata[field] |= values
    if dialect == VOLCANO:
        metadata["annotations"]["volcano.sh/task-spec"] = role
    return pod


def _declare(pods, groups):
    declared = [{"name": name, "minMember": n, "minResource": size} for name, n, size in groups]
    for pod in pods:
        pod["metadata"]["annotations"][f"{YUNIKORN}task-groups"] = json.dumps(declared)
