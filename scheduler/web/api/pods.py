"""Pods as YuniKorn's asks and allocations.

A row is taken on the scheduling thread and shares nothing mutable. It is described on another.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from scheduler.engine.engine import Engine
from scheduler.model.objects import Pod
from scheduler.model.refusal import Refusal, Why
from scheduler.model.reply import Reply
from scheduler.queues.app import Ask
from scheduler.web.api.units import Amounts, amounts, nanoseconds

# Scripts look for these words.
_AS_YUNIKORN_SAYS = {
    Why.QUEUE_MAX: "Not enough queue quota",
    Why.USER_LIMIT: "Not enough user quota",
    Why.GROUP_LIMIT: "Not enough user quota",
}


class _PodInfo(Reply):
    allocation_key: str
    allocation_tags: dict[str, str] = {}
    request_time: int = 0
    resource: Amounts = {}
    priority: str = ""
    application_id: str = ""
    # True for the room that a gang holds for a member to come.
    placeholder: bool = False
    task_group_name: str = ""
    originator: bool = False


class LogEntry(Reply):
    message: str
    count: int


class AskInfo(_PodInfo):
    scheduling_attempted: bool = False
    triggered_preemption: bool = False
    triggered_scale_up: bool = False
    allocation_log: list[LogEntry] = []


class AllocationInfo(_PodInfo):
    node_id: str = ""
    preempted: bool = False
    allocation_time: int = 0
    allocation_delay: int = 0
    preemptable: bool = False


class Row(NamedTuple):
    pod: Pod
    node: str = ""
    app: str = ""
    role: str = ""
    is_first: bool = False
    bound_at: float = 0.0
    is_victim: bool = False
    shown: Refusal | None = None


def row_of(ask: Ask, node: str = "", role: str | None = None, is_victim: bool = False) -> Row:
    app = ask.member.app if ask.member else None
    is_first = bool(app and app.first_uid == ask.pod.uid)
    role = role or ask.membership.role
    return Row(
        ask.pod, node, app.id if app else "", role, is_first, ask.bound_at, is_victim, ask.shown
    )


def placed_row(engine: Engine, ask: Ask, node: str) -> Row:
    is_victim = ask in engine.evictions.orders or ask.pod.uid in engine.journal.preempted
    return row_of(ask, node, engine.holds.roles.get(ask), is_victim)


def as_asks(rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    for row in rows:
        why = row.shown.why if row.shown else None
        texts = (row.shown.message, _AS_YUNIKORN_SAYS.get(row.shown.why)) if row.shown else ()
        yield _common(row) | {
            "scheduling_attempted": why is not None,
            "triggered_preemption": why is Why.WAITING_FOR_VICTIMS,
            "triggered_scale_up": why is Why.NO_NODE,
            "allocation_log": [{"message": text, "count": 1} for text in texts if text],
        }


def as_allocations(rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    for row in rows:
        created, bound = nanoseconds(row.pod.created), nanoseconds(row.bound_at)
        info: dict[str, Any] = _common(row) | {
            "node_id": row.node,
            "preempted": row.is_victim,
            "allocation_time": bound or created,
            "allocation_delay": max(0, bound - created),
        }
        if not row.app:
            info["allocation_tags"]["foreign"] = "default"
        yield info


def _common(row: Row) -> dict[str, Any]:
    pod = row.pod
    tags = {f"kubernetes.io/label/{key}": value for key, value in pod.labels.items()}
    tags["kubernetes.io/meta/namespace"] = pod.namespace
    tags["kubernetes.io/meta/podName"] = pod.name
    tags["creationTime"] = str(pod.created)
    return {
        "allocation_key": pod.uid,
        "allocation_tags": tags,
        "request_time": nanoseconds(pod.created),
        "resource": amounts(pod.shape.request),
        "priority": str(pod.priority or 0),
        "application_id": row.app,
        "placeholder": bool(row.app) and pod.claim is None,
        "task_group_name": row.role,
        "originator": row.is_first,
    }
