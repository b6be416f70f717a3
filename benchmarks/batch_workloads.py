"""Gangs, and pods that must preempt."""

import json
from typing import Any

from benchmarks.rule_workloads import HOSTNAME, PODS_PER_APP
from benchmarks.workloads import ONLY_QUEUE, Workload, empty_nodes, one_queue, queue_file
from scheduler.sandbox import objects
from scheduler.sandbox.api import Json

TASK_GROUPS = "yunikorn.apache.org/task-groups"
TASK_GROUP = "yunikorn.apache.org/task-group-name"
GANG_SIZE = 100
NODE_CORES, PREEMPTOR_CORES = 4, 3


def gangs(node_count: int, pod_count: int) -> Workload:
    """The nodes and pods of `minimal`, in gangs.

    The first is confined to a node that holds only a part of it. If every gang had room, a
    scheduler that ignores gangs would pass the check.
    """
    nodes = empty_nodes(node_count, pod_count)
    one_node = {HOSTNAME: nodes[0]["metadata"]["name"]}
    pods = gang("gang-0", GANG_SIZE, 1, ONLY_QUEUE, nodeSelector=one_node)
    unplaceable = frozenset(pod["metadata"]["name"] for pod in pods)
    for n in range(1, max(2, pod_count // GANG_SIZE)):
        pods += gang(f"gang-{n}", GANG_SIZE, 1, ONLY_QUEUE)
    return Workload(nodes, pods, one_queue(), unplaceable=unplaceable)


def preemptors(node_count: int, pod_count: int) -> Workload:
    """Pods of one core fill every node. Those that arrive have both a priority and a guarantee."""
    nodes = [objects.node(f"node-{n}", NODE_CORES) for n in range(node_count)]
    running = [
        objects.pod(
            f"running-{n}",
            1,
            "1Gi",
            queue=ONLY_QUEUE,
            app=f"app-{n // PODS_PER_APP}",
            nodeName=f"node-{n % node_count}",
            # The API server then removes a victim at once, whoever asks. No kubelet would.
            terminationGracePeriodSeconds=0,
        )
        for n in range(NODE_CORES * node_count)
    ]
    pods = [
        objects.pod(
            f"pod-{n}", PREEMPTOR_CORES, "1Gi", queue="root.urgent", priorityClassName="high"
        )
        for n in range(pod_count)
    ]
    urgent = {
        "name": "urgent",
        "resources": {"guaranteed": {"vcore": PREEMPTOR_CORES * pod_count}},
        # Zero would mean the default.
        "properties": {"preemption.delay": "1ns"},
    }
    return Workload(
        nodes,
        pods,
        queue_file([{"name": "batch"}, urgent]),
        priority_classes=[{"metadata": {"name": "high"}, "value": 1000}],
        running=running,
    )


def gang(
    name: str, size: int, cpu: int, queue: str, annotations: Json | None = None, **spec: Any
) -> list[Json]:
    """Every member carries the declaration, as the pods of one template do."""
    group = {"name": "workers", "minMember": size, "minResource": {"cpu": cpu, "memory": "1Gi"}}
    group |= {key: spec[key] for key in ("affinity", "nodeSelector") if key in spec}
    group |= {"labels": {"app": name}}
    notes = {TASK_GROUPS: json.dumps([group]), TASK_GROUP: "workers", **(annotations or {})}
    fields = {"queue": queue, "app": name, "labels": {"app": name}, "annotations": notes, **spec}
    return [objects.pod(f"{name}-{n}", cpu, "1Gi", **fields) for n in range(size)]
