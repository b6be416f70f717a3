"""Waiting pods by what blocks them, and the latest preemptions."""

from collections import Counter
from heapq import nsmallest
from typing import Annotated, Any

from pydantic import Field

from scheduler.engine.engine import Engine
from scheduler.model.refusal import Refusal
from scheduler.model.reply import Reply
from scheduler.queues.app import Ask
from scheduler.queues.gang import total_of
from scheduler.web.api.units import Amounts, amounts
from scheduler.web.calls import Call, Parameters, route

_EXAMPLES = 5


class WaitingPod(Reply):
    namespace: str
    name: str
    app: str = ""
    created: int


class WaitingGroup(Reply):
    reason: str
    message: str = Field(description="As one of these pods shows it.")
    pods: int
    resource: Amounts
    queues: dict[str, int] = Field(description="The number of pods in each of the main queues.")
    oldest: list[WaitingPod]


class Waiting(Reply):
    pods: int
    causes: int
    groups: list[WaitingGroup] = Field(description="The largest first.")


class Preemption(Reply):
    at: float
    namespace: str
    pod: str
    node: str
    queue: str
    app: str
    cause: str
    note: str
    resource: Amounts


class _Largest(Parameters):
    limit: Annotated[int, Field(gt=0, le=1000)] = 100


@route("/fairlead/waiting", Waiting, _Largest)
async def waiting(call: Call, given: _Largest) -> object:
    """Waiting pods, grouped by their blocker."""

    def question(engine: Engine) -> dict[str, Any]:
        by_cause: dict[tuple[str, str], tuple[Refusal, list[Ask]]] = {}
        for refusal, asks in engine.reports.showing.items():
            by_cause.setdefault(refusal.cause, (refusal, []))[1].extend(asks)
        largest = nsmallest(given.limit, by_cause.values(), key=lambda each: -len(each[1]))
        return {
            "pods": engine.reports.counts.total(),
            "causes": len(by_cause),
            "groups": [_describe(*each) for each in largest],
        }

    return await call.ask(question)


@route("/fairlead/preemptions", list[Preemption])
async def preemptions(call: Call, _: Parameters) -> object:
    """The latest pods that this replica has evicted, the newest first."""
    return [
        {
            "at": at,
            "namespace": victim.pod.namespace,
            "pod": victim.pod.name,
            "node": victim.pod.node,
            "queue": record.queue,
            "app": record.app,
            "cause": victim.motive,
            "note": victim.note,
            "resource": amounts(victim.pod.shape.request),
        }
        for at, victim, record in await call.ask(
            lambda engine: [*reversed(engine.evictions.recent)]
        )
    ]


def _describe(refusal: Refusal, asks: list[Ask]) -> dict[str, Any]:
    queues = Counter([ask.member.app.queue for ask in asks if ask.member])
    return {
        "reason": refusal.why,
        "message": refusal.message,
        "pods": len(asks),
        "resource": amounts(total_of(ask.pod for ask in asks)),
        "queues": {queue.path: number for queue, number in queues.most_common(_EXAMPLES)},
        "oldest": [
            {
                "namespace": ask.pod.namespace,
                "name": ask.pod.name,
                "app": ask.member.app.id if ask.member else "",
                "created": ask.pod.created,
            }
            for ask in nsmallest(_EXAMPLES, asks, key=lambda ask: ask.pod.created)
        ],
    }
