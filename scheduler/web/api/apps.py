"""Apps and their pods."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from scheduler.engine.engine import Engine
from scheduler.engine.ledger import Standing
from scheduler.model.reply import Reply
from scheduler.queues.app import App
from scheduler.queues.gang import Gang, total_of
from scheduler.web.api.pods import AllocationInfo, AskInfo, Row, as_allocations, as_asks, row_of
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


class GangInfo(Reply):
    name: str
    state: Literal["waiting", "pledged", "running", "loose"]
    min_members: int
    members: int
    holds: int


class AppInfo(Reply):
    application_id: str = Field(alias="applicationID")
    partition: str
    queue_name: str
    application_state: str
    user: str = ""
    groups: list[str] = []
    used_resource: Amounts = {}
    pending_resource: Amounts = {}
    submission_time: int = 0
    start_time: int = Field(description="In milliseconds.")
    requests: list[AskInfo] = []
    allocations: list[AllocationInfo] = []
    placeholder_data: list[PlaceholderData] = []
    max_request_priority: int = 0
    resource_history: dict[str, Any]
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
    state: Annotated[Literal["active"], _AnyCase]
    queue: Annotated[QueuePath | None, Field(description="This queue and all below it.")] = None


class _OneApp(_Detail):
    id: str


class _OneInQueue(_OneApp):
    queue: QueuePath


@route(f"{_IN_QUEUE}/applications", list[AppInfo], _InQueue)
@route(f"{_IN_QUEUE}/applications/{{state}}", list[AppInfo], _ActiveInQueue)
async def apps_of_queue(call: Call, given: _InQueue) -> object:
    """The apps of that queue alone."""

    def select(engine: Engine) -> dict[tuple[str, str], App]:
        return _filtered(find_queue(engine, given.queue).apps, given)

    return await send_list(call, given, AppInfo, select, partial(describe_app, pods=given.pods))


@route(f"{IN_PARTITION}/applications/{{state}}", list[AppInfo], _ByState)
async def apps_by_state(call: Call, given: _ByState) -> object:
    """The apps of all queues."""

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
    return {
        "application_id": app.id,
        "partition": PARTITION,
        "queue_name": app.queue.path,
        "application_state": app.state.capitalize(),
        "user": user,
        "groups": next((each.groups for each in app.members if each.user == user), ()),
        "used_resource": amounts(Counter(app.account.used) - held - Counter(pledged)),
        "pending_resource": amounts(unplaced),
        "submission_time": nanoseconds(app.submitted),
        "start_time": round(app.started * 1000) if app.started else _NOT_STARTED,
        "requests": as_asks(requests),
        "allocations": as_allocations(allocations),
        "placeholder_data": [each for gang in gangs for each in _task_groups(gang)],
        "max_request_priority": app.priorities.top or 0,
        "resource_history": {},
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
            role, is_victim = engine.holds.roles.get(ask), ask in engine.evictions.orders
            allocations.append(row_of(ask, grant.host.name, role, is_victim))
        elif ask.pod.claim:
            requests.append(row_of(ask))
    return requests, allocations


def _task_groups(gang: Gang) -> list[dict[str, Any]]:
    return [
        {
            "task_group_name": role.name,
            "count": role.count,
            "min_resource": amounts(role.template.shape.request) if role.template else {},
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
