"""The cluster as a whole: its totals, their history, and the scheduler's health."""

import platform
from collections import Counter
from typing import Any

from pydantic import Field

from scheduler.engine.engine import Engine
from scheduler.engine.views import allocated
from scheduler.model.reply import Reply
from scheduler.web.api.config import file_in_force
from scheduler.web.api.nodes import pool
from scheduler.web.api.units import Amounts, amounts, nanoseconds, percents
from scheduler.web.calls import CLUSTER_ID, PARTITION, Call, Parameters, route
from scheduler.web.samples import SAMPLES, running_totals


class ClusterInfo(Reply):
    start_time: int
    rm_build_information: list[dict[str, str]]
    partition: str
    cluster_name: str


class Capacity(Reply):
    capacity: Amounts = {}
    used_capacity: Amounts = {}
    utilization: Amounts = {}


class NodeSortingPolicy(Reply):
    type: str
    resource_weights: dict[str, float]


class PartitionInfo(Reply):
    cluster_id: str
    name: str
    capacity: Capacity
    node_sorting_policy: NodeSortingPolicy
    preemption_enabled: bool
    quota_preemption_enabled: bool
    total_nodes: int = 0
    total_containers: int = 0
    applications: dict[str, int]
    state: str
    last_state_transition_time: int


class AppsSample(Reply):
    timestamp: int
    total_applications: str


class ContainersSample(Reply):
    timestamp: int
    total_containers: str


class HealthCheck(Reply):
    name: str = Field(alias="Name")
    succeeded: bool = Field(alias="Succeeded")
    description: str = Field(alias="Description")
    diagnosis: str = Field(default="", alias="DiagnosisMessage")


class Health(Reply):
    healthy: bool = Field(alias="Healthy")
    checks: list[HealthCheck] = Field(alias="HealthChecks")


@route("/clusters", list[ClusterInfo], needs_leader=False)
async def clusters(call: Call, _: Parameters) -> object:
    """The one cluster."""
    status = call.replica.status()
    build = {"buildVersion": status.version, "arch": platform.machine(), "rmId": CLUSTER_ID}
    return [
        {
            "start_time": nanoseconds(status.started_at),
            "rm_build_information": [build],
            "partition": PARTITION,
            "cluster_name": "kubernetes",
        }
    ]


@route("/partitions", list[PartitionInfo])
async def partitions(call: Call, _: Parameters) -> object:
    """The one partition."""
    config = (await file_in_force(call)).partition
    weights = amounts(config.nodesortpolicy.resourceweights)
    described = {
        "cluster_id": CLUSTER_ID,
        "name": PARTITION,
        "node_sorting_policy": {"type": config.nodesortpolicy.type, "resource_weights": weights},
        "preemption_enabled": config.preemption.enabled,
        "quota_preemption_enabled": config.preemption.quotapreemptionenabled,
        "state": "Active",
        "last_state_transition_time": nanoseconds(call.replica.status().started_at),
    }
    return [described | await call.ask(_totals)]


@route("/history/apps", list[AppsSample])
async def app_history(call: Call, _: Parameters) -> object:
    """The number of running apps in each minute of the last day."""
    totals = call.request.config_dict[SAMPLES].totals
    return [{"timestamp": nanoseconds(at), "total_applications": str(n)} for at, n, _ in totals]


@route("/history/containers", list[ContainersSample])
async def container_history(call: Call, _: Parameters) -> object:
    """The number of placed pods in each minute of the last day."""
    totals = call.request.config_dict[SAMPLES].totals
    return [{"timestamp": nanoseconds(at), "total_containers": str(n)} for at, _, n in totals]


@route("/scheduler/healthcheck", Health, needs_leader=False)
async def health(call: Call, _: Parameters) -> object:
    """Whether pods can be placed as configured. The status is 200 either way."""
    status = call.replica.status()
    leaderless = "" if status.leader or status.is_dry_run else "No replica holds the Lease."
    checks = [
        HealthCheck(Name=name, Succeeded=not problem, Description=text, DiagnosisMessage=problem)
        for name, text, problem in (
            ("View", "Every watch of the API server is current.", " ".join(status.stale)),
            ("Config", "The latest config is in force.", call.replica.config().error),
            ("Leader", "A replica leads.", leaderless),
        )
    ]
    return {"healthy": all(check.succeeded for check in checks), "checks": checks}


def _totals(engine: Engine) -> dict[str, Any]:
    capacity = amounts(+engine.nodes.capacity)
    used = amounts(allocated(engine.tree.root.account, engine.ledger))
    states: Counter[str] = Counter([app.state for app in engine.apps.by_id.values()])
    if engine.journal.ended:
        states["completed"] = len(engine.journal.ended)
    utilization = percents(used, capacity)
    return {
        "capacity": {"capacity": capacity, "used_capacity": used, "utilization": utilization},
        "total_nodes": len(pool(engine)),
        "total_containers": running_totals(engine)[1],
        "applications": {state.capitalize(): n for state, n in states.items()}
        | {"total": states.total()},
    }
