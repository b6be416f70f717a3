"""The demo's cluster, queue file and jobs."""

from typing import Any

from scheduler.sandbox import objects
from scheduler.sandbox.api import Api, Json

NAMESPACE = "fairlead"
CONFIGMAP = "fairlead-configs"
PODS = "/api/v1/namespaces/default/pods"
FINISHING_JOB = "finetune"

QUEUE_FILE = """\
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: training
            resources:
              guaranteed: {vcore: 12}
          - name: analytics
            resources:
              guaranteed: {vcore: 6}
            limits:
              - users: ["*"]
                maxresources: {vcore: 6}
          - name: ci
            resources:
              guaranteed: {vcore: 4}
              max: {vcore: 5}
"""


def fill(api: Api) -> None:
    """Run it before the scheduler starts: without preemption, latecomers could not compete."""
    api.create("/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    config = objects.config_map(CONFIGMAP, NAMESPACE, {"queues.yaml": QUEUE_FILE})
    api.create(f"/api/v1/namespaces/{NAMESPACE}/configmaps", config)
    nodes = [objects.node(f"node-{number}", cpu=8, memory="32Gi") for number in range(1, 5)]
    api.create_many("/api/v1/nodes", nodes)
    # A queue's jobs are in the order of their names, which breaks ties within one second.
    for job in (
        _job(FINISHING_JOB, "training", "researcher-1", 12),
        _job("sweep", "training", "researcher-2", 10),
        _job("vision", "training", "researcher-2", 1, nodeSelector={"accelerator": "gpu"}),
        _job("backfill", "analytics", "analyst-1", 10),
        _job("forecast", "analytics", "analyst-2", 6),
        _job("report", "analytics", "analyst-3", 6),
        _job("build", "ci", "ci-runner", 8),
    ):
        api.create_many(PODS, job)


def _job(name: str, team: str, user: str, pods: int, **spec: Any) -> list[Json]:
    return [
        objects.pod(f"{name}-{number}", 1, "1Gi", queue=f"root.{team}", app=name, user=user, **spec)
        for number in range(pods)
    ]
