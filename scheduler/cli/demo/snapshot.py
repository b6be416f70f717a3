"""What the API server says of the demo's cluster. The demo prints nothing else."""

import json
from dataclasses import dataclass

from scheduler.cli.demo.scenario import CONFIGMAP, NAMESPACE, PODS
from scheduler.config.loader import load_queue_file
from scheduler.config.schema import QueueConfig
from scheduler.model.resources import CPU, parse_amount
from scheduler.sandbox import objects
from scheduler.sandbox.api import Api, Json


@dataclass(frozen=True)
class DemoPod:
    name: str
    queue: str
    job: str
    user: str
    millicores: int
    is_running: bool
    reason: str
    message: str


@dataclass(frozen=True)
class Cluster:
    nodes: int
    millicores: int
    queues: dict[str, QueueConfig]


def read_cluster(api: Api) -> Cluster:
    nodes = api.get("/api/v1/nodes")["items"]
    size = sum(parse_amount(CPU, node["status"]["allocatable"][CPU]) for node in nodes)
    config = api.get(f"/api/v1/namespaces/{NAMESPACE}/configmaps/{CONFIGMAP}")
    file = load_queue_file(config["data"]["queues.yaml"]).file
    assert file
    queues = {f"root.{queue.name}": queue for queue in file.partition.root.queues}
    return Cluster(len(nodes), size, queues)


def read_pods(api: Api) -> list[DemoPod]:
    pods = api.get(PODS, fieldSelector="status.phase!=Succeeded")["items"]
    return [_describe(pod) for pod in pods]


def millicores_in_use(pods: list[DemoPod]) -> int:
    return sum(pod.millicores for pod in pods if pod.is_running)


def _describe(pod: Json) -> DemoPod:
    metadata, status = pod["metadata"], pod["status"]
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    scheduled = conditions.get("PodScheduled", {})
    return DemoPod(
        name=metadata["name"],
        queue=metadata["labels"][objects.QUEUE_LABEL],
        job=metadata["labels"][objects.APP_LABEL],
        user=json.loads(metadata["annotations"][objects.USER_ANNOTATION])["user"],
        millicores=parse_amount(CPU, pod["spec"]["containers"][0]["resources"]["requests"][CPU]),
        is_running=status["phase"] == "Running",
        reason=scheduled.get("reason", ""),
        message=scheduled.get("message", ""),
    )
