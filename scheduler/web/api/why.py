"""Why a pod, an app or a job waits."""

from typing import Annotated, Any

from pydantic import Field

from scheduler.engine.why.explanation import Answer, Explanation
from scheduler.engine.why.subjects import answer, finished_app
from scheduler.model.replica import Sighting
from scheduler.web.calls import ApiError, Call, Parameters, route

_MAX_EXPLANATIONS = 5
_SOUGHT = {"": "pod or app", "pod": "pod", "app": "app", "job": "pods of job"}


class _Subject(Parameters):
    namespace: Annotated[str, Field(pattern="^[a-z0-9-]{1,63}$")]
    name: str
    kind: str = Field(
        "",
        pattern="^[a-z0-9]*$",
        description="pod, app, or a controller such as job. Without it, a pod, or else an app.",
    )


@route("/fairlead/why/{namespace}/{name}", Answer, _Subject)
async def why(call: Call, given: _Subject) -> object:
    """What blocks it, who holds that, its place in line, and what would start it."""
    namespace, kind, name = given.namespace, given.kind, given.name
    if found := await call.ask(lambda engine: answer(engine, namespace, kind, name)):
        return await _with_bind_time(call, found)
    # The engine knows only the unfinished pods of this scheduler.
    pods: list[Sighting] | None = []
    if kind in ("", "pod", "job"):
        pods = await call.replica.find_pods(namespace, name, of_job=kind == "job")
    may_be_app = not pods and kind in ("", "app")
    if may_be_app and (found := await call.ask(lambda e: finished_app(e, namespace, name))):
        return found
    if pods is None:
        raise ApiError(503, f"Fairlead has no such {kind or 'pod'}, and cannot ask the API server.")
    if not pods:
        what = _SOUGHT.get(kind, f"unfinished pods of its own for {kind}")
        raise ApiError(404, f"Fairlead finds no {what} {name} in namespace {namespace}.")
    return _answer_from_outside(given, pods, call.replica.status().scheduler_names)


async def _with_bind_time(call: Call, found: Answer) -> Answer:
    first, *rest = found.explanations
    if first.state != "bound":
        return found
    pods = await call.replica.find_pods(first.namespace, first.pod, of_job=False)
    timed = first.model_copy(update={"bound_at": pods[0].bound_at}) if pods else first
    return found.model_copy(update={"explanations": [timed, *rest]})


def _answer_from_outside(given: _Subject, pods: list[Sighting], ours: list[str]) -> Answer:
    by_state: dict[str, list[Sighting]] = {}
    for pod in pods:
        by_state.setdefault(_judge(pod, ours)["state"], []).append(pod)
    explanations = [
        Explanation(
            namespace=given.namespace,
            pod=pod.name,
            alike=len(others),
            node=pod.node,
            bound_at=pod.bound_at,
            queue=pod.annotations.get("fairlead/queue", ""),
            app=pod.annotations.get("fairlead/app", ""),
            **_judge(pod, ours),
        )
        for pod, *others in list(by_state.values())[:_MAX_EXPLANATIONS]
    ]
    unfinished = [pod for pod in pods if pod.phase not in ("Succeeded", "Failed")]
    bound = sum(bool(pod.node) for pod in unfinished)
    return Answer(
        subject=f"{given.kind or 'pod'}/{given.name}",
        bound=bound,
        waiting=len(unfinished) - bound,
        explanations=explanations,
    )


def _judge(pod: Sighting, ours: list[str]) -> dict[str, Any]:
    if pod.scheduler not in ours:
        return {
            "state": "other-scheduler",
            "summary": f"It belongs to the scheduler {pod.scheduler}, not to Fairlead.",
            "advice": "" if pod.node else f"To use Fairlead, set schedulerName: {ours[0]}.",
        }
    if pod.phase in ("Succeeded", "Failed") or (pod.is_deleted and not pod.node):
        outcome = "been deleted" if pod.phase == "Pending" else pod.phase.lower()
        return {"state": "finished", "summary": f"It has {outcome}."}
    if pod.gates:
        return {
            "state": "gated",
            "summary": f"It has scheduling gates: {', '.join(pod.gates)}.",
            "advice": "Whatever added them must remove them.",
        }
    if pod.node:
        return {"state": "bound", "summary": f"It is bound to node {pod.node}."}
    return {"state": "waiting", "summary": "Fairlead has not seen it yet."}
