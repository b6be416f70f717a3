"""The queue tree."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from scheduler.config.names import QUEUE_NAME
from scheduler.config.values import format_duration
from scheduler.engine.engine import Engine
from scheduler.engine.ledger import Standing
from scheduler.engine.views import Pending, allocated
from scheduler.model.reply import Reply
from scheduler.model.resources import Resources
from scheduler.queues.queue import Queue
from scheduler.web.api.units import Amounts, amounts, percents
from scheduler.web.calls import IN_PARTITION, PARTITION, ApiError, Call, InPartition, route

# YuniKorn's priority for a queue in which nothing waits.
NO_PRIORITY = -(2**31)


def _check_path(path: str) -> str:
    if not all(map(QUEUE_NAME.fullmatch, path.split("."))):
        raise ValueError("invalid queue name")
    return path.lower()


QueuePath = Annotated[str, AfterValidator(_check_path)]


class QueueTemplate(Reply):
    max_applications: int = 0
    max_resource: Amounts = {}
    guaranteed_resource: Amounts = {}
    properties: dict[str, str] = {}


class QueueInfo(Reply):
    queuename: str
    status: str
    partition: str
    parent: str = ""
    max_resource: Amounts = {}
    guaranteed_resource: Amounts = {}
    allocated_resource: Amounts = {}
    pending_resource: Amounts = {}
    preempting_resource: Amounts = {}
    headroom: Amounts = {}
    abs_used_capacity: Amounts = {}
    is_leaf: bool
    is_managed: bool
    priority_sorting: bool
    preemption_enabled: bool
    is_preemption_fence: bool
    is_priority_fence: bool
    current_priority: int
    priority_offset: int = 0
    max_running_apps: int = 0
    running_apps: int = 0
    sorting_policy: str
    preemption_delay: str
    quota_preemption_delay: str
    properties: dict[str, str] = {}
    template: QueueTemplate | None = None
    children: list["QueueInfo"] = []
    child_names: list[str] = []


class _OneQueue(InPartition):
    queue: QueuePath
    subtree: str | None = Field(
        default=None, description="With any value, the children are included."
    )


@route(f"{IN_PARTITION}/queues", QueueInfo, InPartition)
async def queue_tree(call: Call, _: InPartition) -> object:
    """The root queue, with the whole tree."""
    return await call.ask(lambda engine: describe_tree(engine) | {"partition": PARTITION})


@route(f"{IN_PARTITION}/queue/{{queue}}", QueueInfo, _OneQueue)
async def one_queue(call: Call, given: _OneQueue) -> object:
    """One queue."""

    def question(engine: Engine) -> dict[str, Any]:
        queue = find_queue(engine, given.queue)
        headroom: Resources = {}
        for above in reversed(queue.lineage[1:]):
            headroom = _headroom(engine, above, headroom)
        return _describe(engine, Pending(engine), queue, headroom, deep=given.subtree is not None)

    return await call.ask(question)


def find_queue(engine: Engine, path: str) -> Queue:
    if path not in engine.tree.queues:
        raise ApiError(404, "Queue not found")
    return engine.tree.queues[path]


def describe_tree(engine: Engine) -> dict[str, Any]:
    return _describe(engine, Pending(engine), engine.tree.root, {}, deep=True)


def _describe(
    engine: Engine, pending: Pending, queue: Queue, above: Resources, deep: bool
) -> dict[str, Any]:
    account, properties = queue.account, queue.properties
    headroom, limits = _headroom(engine, queue, above), amounts(_max_of(engine, queue))
    used, children = amounts(allocated(account, engine.ledger)), queue.children.values()
    return {
        "queuename": queue.path,
        "status": "Draining" if queue.draining else "Active",
        "partition": "",
        "parent": queue.parent.path if queue.parent else "",
        "max_resource": limits,
        "guaranteed_resource": amounts(queue.guaranteed),
        "allocated_resource": used,
        "pending_resource": amounts(pending.of(queue)),
        "preempting_resource": amounts(engine.ledger.part(account, Standing.LEAVING)),
        "headroom": amounts(headroom),
        "abs_used_capacity": percents(used, limits),
        "is_leaf": queue.is_leaf,
        "is_managed": queue.config is not None,
        "priority_sorting": properties.by_priority,
        "preemption_enabled": properties.preemption_policy != "disabled",
        "is_preemption_fence": properties.preemption_policy == "fence",
        "is_priority_fence": properties.priority_fence,
        "current_priority": _priority(queue),
        "priority_offset": properties.priority_offset,
        "max_running_apps": account.max_apps,
        "running_apps": len(account.apps),
        "sorting_policy": "fair" if properties.fair_apps or not queue.is_leaf else "fifo",
        "preemption_delay": format_duration(properties.preemption_delay),
        "quota_preemption_delay": format_duration(properties.quota_preemption_delay),
        "properties": properties.as_written,
        "template": _template(queue),
        "children": [_describe(engine, pending, each, headroom, deep) for each in children]
        if deep
        else [],
        "child_names": [each.path for each in children],
    }


def _max_of(engine: Engine, queue: Queue) -> Resources:
    return queue.account.max if queue.parent else +engine.nodes.capacity


def _headroom(engine: Engine, queue: Queue, above: Resources) -> Resources:
    headroom, used = dict(above), queue.account.used
    for name, limit in _max_of(engine, queue).items():
        left = limit - used.get(name, 0)
        headroom[name] = min(left, headroom.get(name, left))
    return headroom


def _priority(queue: Queue) -> int:
    priority = queue.outer_priority if queue.parent else queue.priorities.top
    return NO_PRIORITY if priority is None else priority


def _template(queue: Queue) -> dict[str, Any] | None:
    if queue.is_leaf or (template := queue.template) is None:
        return None
    return {
        "max_applications": template.maxapplications,
        "max_resource": amounts(template.resources.max),
        "guaranteed_resource": amounts(template.resources.guaranteed),
        "properties": template.properties.as_written,
    }
