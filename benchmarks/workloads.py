"""The nodes, pods and queues of each case. The same sizes always give the same objects."""

import math
from dataclasses import dataclass, field

from benchmarks.realistic_pod import realistic_pod
from scheduler.sandbox import objects
from scheduler.sandbox.api import Json

ONLY_QUEUE = "root.batch"
PODS_PER_APP = 5
PODS_PER_QUEUE = 2 * PODS_PER_APP


@dataclass(frozen=True)
class Workload:
    nodes: list[Json]
    pods: list[Json]
    queue_file: Json
    # By the plural of their kind.
    storage: dict[str, list[Json]] = field(default_factory=dict)
    priority_classes: list[Json] = field(default_factory=list)
    # Pods that have their nodes from the start.
    running: list[Json] = field(default_factory=list)
    # Names of the pods that must stay unbound.
    unplaceable: frozenset[str] = frozenset()


def empty_nodes(node_count: int, pod_count: int) -> list[Json]:
    """So many pods of one core fill at most half of them."""
    cpu = _node_cpu(node_count, pod_count)
    return [objects.node(f"node-{n}", cpu, f"{4 * cpu}Gi") for n in range(node_count)]


def one_queue() -> Json:
    return queue_file([{"name": "batch"}])


def minimal(node_count: int, pod_count: int) -> Workload:
    """Equal pods that fill at most half of the cluster."""
    return Workload(
        empty_nodes(node_count, pod_count),
        [objects.pod(f"pod-{n}", 1, "1Gi", queue=ONLY_QUEUE) for n in range(pod_count)],
        one_queue(),
    )


def unalike(node_count: int, pod_count: int) -> Workload:
    """Each pod has a size, a toleration and a selector that no other pod has.

    The selectors are broad. Narrow ones would make kube-scheduler search every node for each pod.
    """
    cpu = _node_cpu(node_count, pod_count)
    features = [f"example.com/feature-{bit}" for bit in range(pod_count.bit_length())]
    taint = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}

    def node(n: int) -> Json:
        lacks = features[n // 2 % len(features)] if n % 2 else None
        labels = {feature: "yes" for feature in features if feature != lacks}
        taints = [taint] if n % 5 == 4 else None
        return objects.node(f"node-{n}", cpu, f"{4 * cpu}Gi", labels=labels, taints=taints)

    def pod(n: int) -> Json:
        own_toleration = {"key": f"example.com/job-{n}", "operator": "Exists"}
        return objects.pod(
            f"pod-{n}",
            f"{500 + n * 37 % 1000}m",
            f"{512 * 1024 + n * 64}Ki",
            queue=ONLY_QUEUE,
            nodeSelector={key: "yes" for bit, key in enumerate(features) if (n + 1) >> bit & 1},
            tolerations=[own_toleration, taint] if n % 2 else [own_toleration],
        )

    return Workload(
        [node(n) for n in range(node_count)],
        [pod(n) for n in range(pod_count)],
        one_queue(),
    )


def realistic(node_count: int, pod_count: int) -> Workload:
    """Heavy pods in a three-level tree. Each leaf has two users with one app each.

    One leaf in ten has a maximum one pod short and another a user limit one pod short, so
    a scheduler that ignores quotas fails the check.
    """
    pods, leaves = [], []
    for n in range(math.ceil(pod_count / PODS_PER_QUEUE)):
        cpu = 1 + n % 3
        queue_cpu = cpu * (PODS_PER_QUEUE - 1 if n % 10 == 0 else 2 * PODS_PER_QUEUE)
        user_cpu = cpu * (PODS_PER_APP - 1 if n % 10 == 1 else PODS_PER_APP + 1)
        leaves.append(
            {
                "name": f"team-{n}",
                "resources": {"guaranteed": _size(2 * cpu), "max": _size(queue_cpu)},
                "limits": [{"users": ["*"], "maxresources": _size(user_cpu)}],
            }
        )
        queue = f"root.org-{n // 100}.unit-{n // 10}.team-{n}"
        for index in range(n * PODS_PER_QUEUE, min((n + 1) * PODS_PER_QUEUE, pod_count)):
            app = index // PODS_PER_APP
            pods.append(
                realistic_pod(f"pod-{index}", cpu, queue, f"app-{app}", f"user-{app % 500}")
            )
    cpu = 2 * _node_cpu(node_count, pod_count)
    return Workload(
        [objects.node(f"node-{n}", cpu, f"{4 * cpu}Gi") for n in range(node_count)],
        pods,
        queue_file(_parents_of_ten("org", _parents_of_ten("unit", leaves))),
    )


def _node_cpu(node_count: int, pod_count: int) -> int:
    return max(4, math.ceil(2 * pod_count / node_count))


def _size(cpu: int) -> Json:
    return {"vcore": str(cpu), "memory": f"{2 * cpu}Gi"}


def _parents_of_ten(kind: str, queues: list[Json]) -> list[Json]:
    return [
        {"name": f"{kind}-{n}", "queues": queues[10 * n : 10 * n + 10]}
        for n in range(math.ceil(len(queues) / 10))
    ]


def queue_file(queues: list[Json]) -> Json:
    root = {"name": "root", "submitacl": "*", "queues": queues}
    return {
        "partitions": [
            {"name": "default", "placementrules": [{"name": "provided"}], "queues": [root]}
        ]
    }
