"""Apps and their pods."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from scheduler.engine.engine import Engine
from scheduler.engine.journal import Ended
from scheduler.engine.ledger import Standing
from scheduler.model.objects import Identity
from scheduler.model.refusal import Why
from scheduler.model.reply import Reply
from scheduler.model.resources import Resources
from scheduler.queues.app import App, Ask
from scheduler.queues.gang import Gang, total_of
from scheduler.queues.past import Past
from scheduler.web.api.pods import (
    AllocationInfo,
    AskInfo,
    Row,
    as_allocations,
    as_asks,
    placed_row,
    row_of,
)
from scheduler.web.api.queues import QueuePath, find_queue
from scheduler.web.api.units import Amounts, amounts, nanoseconds
from scheduler.web.calls import IN_PARTITION, PARTITION, ApiError, Call, InPartition, route
from scheduler.web.listing import Paging, send_list

# Go's zero time, which YuniKorn gives for an app that has not run.
_NOT_STARTED = -62_135_596_800_000
_IN_QUEUE = f"{IN_PARTITION}/queue/{{queue}}"
_AnyCase = BeforeValidator(str.lower)


class PlaceholderData(Reply):
    task_group_name: str = ""
    count: int = 0
    min_resource: Amounts = {}
    replaced: int = Field(default=0, description="The members that have been bound.")
    timedout: int = 0


class GangInfo(Reply):
    name: str
    state: Literal["waiting", "pledged", "running", "loose"]
    min_members: int
    members: int
    holds: int


class StateChange(Reply):
    time: int
    application_state: str


class ResourceHistory(Reply):
    """By instance type, which is always UNKNOWN: amounts times seconds, of ended pods."""

    resource_usage: dict[str, Amounts] = {}
    preempted_resource: dict[str, Amounts] = {}


class AppInfo(Reply):
    application_id: str = Field(alias="applicationID")
    partition: str
    queue_name: str
    application_state: str
    user: str = ""
    groups: list[str] = []
    used_resource: Amounts = {}
    max_used_resource: Amounts = {}
    pending_resource: Amounts = {}
    submission_time: int = 0
    finished_time: int = 0
    start_time: int = Field(description="In milliseconds.")
    requests: list[AskInfo] = []
    allocations: list[AllocationInfo] = []
    rejected_message: str = ""
    state_log: list[StateChange] = []
    placeholder_data: list[PlaceholderData] = []
    has_reserved: bool = False
    reservations: list[str] = Field(default=[], description="Pods for which room is reserved.")
    max_request_priority: int = 0
    resource_history: ResourceHistory
    # The rest are Fairlead's own.
    namespace: str
    bound_pods: int = 0
    waiting_pods: int = 0
    waiting_reasons: dict[str, int] = {}
    gangs: list[GangInfo] = []


class _Detail(InPartition):
    namespace: str = Field(default="", description="Ids are unique only within a namespace.")
    pods: bool = Field(default=True, description="false leaves out requests and allocations.")


class _Filters(_Detail, Paging):
    status: Annotated[
        Literal["new", "accepted", "running", "completing", "failing", "resuming"] | None, _AnyCase
    ] = None
    user: str = ""
    waiting: bool = Field(default=False, description="true leaves out apps with no pod in line.")


class _InQueue(_Filters):
    queue: QueuePath


class _ActiveInQueue(_InQueue):
    state: Annotated[Literal["active"], _AnyCase]


class _ByState(_Filters):
    state: Annotated[Literal["active", "completed", "rejected"], _AnyCase]
    queue: Annotated[QueuePath | None, Field(description="This queue and all below it.")] = None


class _OneApp(_Detail):
    id: str


class _OneInQueue(_OneApp):
    queue: QueuePath


class _Rejected(NamedTuple):
    id: str
    identity: Identity
    message: str
    asks: list[Ask]


@route(f"{_IN_QUEUE}/applications", list[AppInfo], _InQueue)
@route(f"{_IN_QUEUE}/applications/{{state}}", list[AppInfo], _ActiveInQueue)
async def apps_of_queue(call: Call, given: _InQueue) -> object:
    """The apps of that queue alone."""

    def select(engine: Engine) -> dict[tuple[str, str], App]:
        return _filtered(find_queue(engine, given.queue).apps, given)

    return await send_list(call, given, AppInfo, select, partial(describe_app, pods=given.pods))


@route(f"{IN_PARTITION}/applications/{{state}}", list[AppInfo], _ByState)
async def apps_by_state(call: Call, given: _ByState) -> object:
    """The apps of all queues. A rejected app has pods to which no rule gives a queue."""
    if given.state == "completed":
        return await send_list(call, given, AppInfo, partial(_completed, given), _describe_ended)
    if given.state == "rejected":
        describe = partial(_describe_rejected, pods=given.pods)
        return await send_list(call, given, AppInfo, partial(_rejected, given), describe)

    def select(engine: Engine) -> dict[tuple[str, str], App]:
        if given.queue:
            queues = find_queue(engine, given.queue).walk()
            return _filtered((app for queue in queues for app in queue.apps), given)
        is_narrowed = given.namespace or given.status or given.user or given.waiting
        return _filtered(engine.apps.by_id.values(), given) if is_narrowed else engine.apps.by_id

    return await send_list(call, given, AppInfo, select, partial(describe_app, pods=given.pods))


@route(f"{IN_PARTITION}/application/{{id}}", AppInfo, _OneApp)
@route(f"{_IN_QUEUE}/application/{{id}}", AppInfo, _OneInQueue)
async def one_app(call: Call, given: _OneApp) -> object:
    """One active app."""

    def question(engine: Engine) -> dict[str, Any]:
        namespaces = [given.namespace] if given.namespace else engine.apps.namespaces()
        found = list(filter(None, (engine.apps.by_id.get((n, given.id)) for n in namespaces)))
        if isinstance(given, _OneInQueue):
            queue = find_queue(engine, given.queue)
            found = [app for app in found if app.queue is queue]
        if len(found) > 1:
            names = ", ".join(sorted(app.namespace for app in found)[:10])
            raise ApiError(400, f"Several namespaces have this app: {names}. Add ?namespace=.")
        if not found:
            raise ApiError(404, "Application not found")
        return describe_app(engine, found[0], given.pods)

    return await call.ask(question)


def _filtered(apps: Iterable[App], given: _Filters) -> dict[tuple[str, str], App]:
    if given.namespace:
        apps = [app for app in apps if app.namespace == given.namespace]
    if given.waiting:
        apps = [app for app in apps if app.priorities.size or app.has_unplaced]
    if given.user:
        apps = [app for app in apps if any(each.user == given.user for each in app.members)]
    if given.status:
        apps = [app for app in apps if app.state == given.status]
    return {(app.namespace, app.id): app for app in apps}


def _completed(given: _ByState, engine: Engine) -> dict[tuple[str, str], Ended]:
    return {
        (each.namespace, f"{each.id}/{each.number}"): each
        for each in engine.journal.ended
        if given.namespace in ("", each.namespace) and given.user in ("", each.user)
        if not given.queue or f"{each.queue}.".startswith(f"{given.queue}.")
        if not given.waiting
    }


def _rejected(given: _ByState, engine: Engine) -> dict[tuple[str, str], _Rejected]:
    found: dict[tuple[str, str], _Rejected] = {}
    admission = engine.pods.admission
    for refusal, asks in engine.reports.showing.items():
        for ask in asks if refusal.why is Why.NO_QUEUE and not given.queue else ():
            if given.namespace not in ("", ask.pod.namespace):
                continue
            key = (ask.pod.namespace, admission.app_id(ask)[0])
            if key not in found:
                identity = admission.identity_of(ask, engine.timers.now)
                found[key] = _Rejected(key[1], identity, refusal.message, [])
            found[key].asks.append(ask)
    return {key: each for key, each in found.items() if given.user in ("", each.identity.user)}


def _describe_ended(_: Engine, app: Ended) -> dict[str, Any]:
    described = _describe_past(app.past)
    finished = nanoseconds(app.finished)
    described["state_log"].append({"time": finished, "application_state": "Completed"})
    return described | {
        "application_id": app.id,
        "partition": PARTITION,
        "queue_name": app.queue,
        "application_state": "Completed",
        "user": app.user,
        "groups": app.past.groups,
        "submission_time": nanoseconds(app.submitted),
        "start_time": round(app.started * 1000),
        "finished_time": finished,
        "namespace": app.namespace,
    }


def _describe_rejected(_: Engine, app: _Rejected, pods: bool) -> dict[str, Any]:
    first = min(app.asks, key=lambda ask: ask.pod.created)
    return {
        "application_id": app.id,
        "partition": PARTITION,
        "queue_name": first.claim.queue,
        "application_state": "Rejected",
        "user": app.identity.user,
        "groups": app.identity.groups,
        "pending_resource": amounts(total_of(ask.pod for ask in app.asks)),
        "submission_time": nanoseconds(first.pod.created),
        "start_time": _NOT_STARTED,
        "requests": as_asks([row_of(ask)._replace(app=app.id) for ask in app.asks if pods]),
        "rejected_message": app.message,
        "resource_history": {},
        "namespace": first.pod.namespace,
        "waiting_pods": len(app.asks),
        "waiting_reasons": {Why.NO_QUEUE: len(app.asks)},
    }


def _describe_past(past: Past, used: Resources | None = None) -> dict[str, Any]:
    totals = {"resource_usage": past.spent, "preempted_resource": past.preempted}
    return {
        "max_used_resource": amounts(Counter(past.peak) | Counter(used)),
        "state_log": [
            {"time": nanoseconds(each.at), "application_state": each.state.capitalize()}
            for each in past.states
        ],
        "resource_history": {
            key: {"UNKNOWN": amounts((name, int(amount)) for name, amount in spent.items())}
            for key, spent in totals.items()
            if spent
        },
    }


def describe_app(engine: Engine, app: App, pods: bool) -> dict[str, Any]:
    asks = [ask for member in app.members.values() for ask in member.asks]
    holds = [ask for ask in asks if ask.pod.claim is None]
    waiting = [ask for ask in asks if ask.pod.claim and not ask.pod.node]
    pledged = engine.ledger.part(app.account, Standing.PLEDGED)
    held = total_of(hold.pod for hold in holds if engine.ledger.stays(hold.pod.uid))
    unplaced = total_of(ask.pod for ask in waiting if not engine.ledger.stays(ask.pod.uid))
    gangs = list(dict.fromkeys(ask.gang for ask in asks if ask.gang))
    user = app.opened_as[0]
    requests, allocations = _rows(engine, app) if pods else ([], [])
    used = Counter(app.account.used) - held - Counter(pledged)
    uids = [ask.pod.uid for ask in waiting] if pledged else []
    reserved = [uid for uid in uids if engine.ledger.standing(uid) is Standing.PLEDGED]
    for each in engine.book.by_claimant.values():
        reserved += each.uids if each.cohort and each.cohort.member.app is app else []
    return _describe_past(app.past, used) | {
        "application_id": app.id,
        "partition": PARTITION,
        "queue_name": app.queue.path,
        "application_state": app.state.capitalize(),
        "user": user,
        "groups": next((each.groups for each in app.members if each.user == user), app.past.groups),
        "used_resource": amounts(used),
        "pending_resource": amounts(unplaced),
        "submission_time": nanoseconds(app.submitted),
        "start_time": round(app.started * 1000) if app.started else _NOT_STARTED,
        "requests": as_asks(requests),
        "allocations": as_allocations(allocations),
        "placeholder_data": [each for gang in gangs for each in _task_groups(gang, app.past)],
        "has_reserved": bool(reserved),
        "reservations": reserved,
        "max_request_priority": app.priorities.top or 0,
        "namespace": app.namespace,
        "bound_pods": len(asks) - len(holds) - len(waiting),
        "waiting_pods": len(waiting),
        "waiting_reasons": Counter(ask.shown.why for ask in waiting if ask.shown),
        "gangs": [_describe_gang(gang) for gang in gangs],
    }


def _rows(engine: Engine, app: App) -> tuple[list[Row], list[Row]]:
    requests, allocations = [], []
    for ask in (ask for member in app.members.values() for ask in member.asks):
        grant = engine.ledger.grants.get(ask.pod.uid)
        if grant and grant.standing is not Standing.PLEDGED:
            allocations.append(placed_row(engine, ask, grant.host.name))
        elif ask.pod.claim:
            requests.append(row_of(ask))
    return requests, allocations


def _task_groups(gang: Gang, past: Past) -> list[dict[str, Any]]:
    return [
        {
            "task_group_name": role.name,
            "count": role.count,
            "min_resource": amounts(role.template.shape.request) if role.template else {},
            "replaced": min(role.count, past.members.get(role.name, 0)),
            "timedout": min(role.count, past.timed_out.get(role.name, 0)),
        }
        for role in (gang.declaration.roles if gang.declaration else ())
    ]


def _describe_gang(gang: Gang) -> dict[str, Any]:
    return {
        "name": gang.key.name,
        "state": gang.phase.name.lower(),
        "min_members": gang.declaration.min_members if gang.declaration else 0,
        "members": len(gang.members),
        "holds": sum(map(len, gang.holds.values())),
    }
