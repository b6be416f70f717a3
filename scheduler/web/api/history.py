"""The resource-hours of queues and users."""

from collections import defaultdict
from typing import Any

from pydantic import Field

from scheduler.engine.engine import Engine
from scheduler.model.reply import Reply
from scheduler.model.resources import CPU
from scheduler.queues.history import WHOLE_QUEUE, Amounts, Meter
from scheduler.web.calls import Call, route
from scheduler.web.listing import Paging, send_list

_UNITS = "cpu is in cores, memory in bytes."
_InQueue = tuple[str, Meter]


class QueueHours(Reply):
    queue: str
    since: float = Field(description="When the count began, in seconds since 1970.")
    resource_hours: dict[str, float] = Field(description=f"Amounts times hours; {_UNITS}")
    recent_average: dict[str, float] = Field(
        default={}, description=f"The decayed average use, where an order depends on it; {_UNITS}"
    )


class UserHours(Reply):
    user: str
    resource_hours: dict[str, float] = Field(description="The sum over the queues.")
    queues: list[QueueHours]


@route("/fairlead/hours/queues", list[QueueHours], Paging)
async def queue_hours(call: Call, given: Paging) -> object:
    """What each queue's subtree has used. A queue that is gone stays while the history has room."""
    return await send_list(call, given, QueueHours, _queues, _describe_queue)


@route("/fairlead/hours/users", list[UserHours], Paging)
async def user_hours(call: Call, given: Paging) -> object:
    """What each user has used, in all and in each queue."""
    return await send_list(call, given, UserHours, _users, _describe_user)


def _queues(engine: Engine) -> dict[str, _InQueue]:
    meters = engine.metering.read().items()
    return {path: (path, meter) for (path, user), meter in meters if user == WHOLE_QUEUE}


def _users(engine: Engine) -> dict[str, tuple[str, list[_InQueue]]]:
    found: dict[str, tuple[str, list[_InQueue]]] = {}
    for (path, user), meter in engine.metering.read().items():
        if user != WHOLE_QUEUE:
            found.setdefault(user, (user, []))[1].append((path, meter))
    return found


def _describe_queue(engine: Engine, item: _InQueue) -> dict[str, Any]:
    (path, meter), now = item, engine.timers.now
    return {
        "queue": path,
        "since": meter.since,
        "resource_hours": _in_base_units(meter.total_at(now), per=3600),
        "recent_average": _in_base_units(meter.mean_at(now)),
    }


def _describe_user(engine: Engine, item: tuple[str, list[_InQueue]]) -> dict[str, Any]:
    user, meters = item
    queues = [_describe_queue(engine, each) for each in meters]
    in_all: defaultdict[str, float] = defaultdict(float)
    for queue in queues:
        for name, hours in queue["resource_hours"].items():
            in_all[name] += hours
    return {"user": user, "resource_hours": in_all, "queues": queues}


def _in_base_units(amounts: Amounts, per: int = 1) -> dict[str, float]:
    return {name: n / per / (1000 if name == CPU else 1) for name, n in amounts.items()}
