"""Finds the pods that a question is about, and explains one for each cause."""

from collections.abc import Hashable, Iterable

from scheduler.engine.engine import Engine
from scheduler.engine.why.explain import explain
from scheduler.engine.why.explanation import Answer
from scheduler.queues.app import Ask

_MAX_CAUSES = 5
# Each costs a walk along the line.
_MAX_IN_DEPTH = 2
_JOB_LABEL = "batch.kubernetes.io/job-name"


def answer(engine: Engine, namespace: str, kind: str, name: str) -> Answer | None:
    """`kind` is pod, app, a kind of controller in lower case, or empty for a pod or else an app."""
    for each in (kind,) if kind else ("pod", "app"):
        if asks := _find(engine, namespace, each, name):
            return _explain_all(engine, f"{each}/{name}", asks)
    return None


def _find(engine: Engine, namespace: str, kind: str, name: str) -> list[Ask]:
    asks = engine.pods.asks.values()
    if kind == "pod":
        # A namesake whose end the watch has yet to show comes first.
        return [ask for ask in asks if ask.pod.name == name and ask.pod.namespace == namespace][-1:]
    if kind == "app":
        app = engine.apps.by_id.get((namespace, name))
        found = [ask for member in app.members.values() for ask in member.asks] if app else []
        unplaced = (ask for ask in engine.deferred.subjects_of if ask.pod.namespace == namespace)
        found += [ask for ask in unplaced if engine.pods.admission.app_id(ask)[0] == name]
        return [ask for ask in found if ask.pod.uid in engine.pods.asks]
    owner = f"{kind}-{name}"
    return [
        ask
        for ask in asks
        if ask.pod.namespace == namespace
        and (ask.claim.default_app == owner or (kind == "job" and _job_of(ask) == name))
    ]


def _job_of(ask: Ask) -> str | None:
    return ask.pod.labels.get(_JOB_LABEL)


def _explain_all(engine: Engine, subject: str, asks: list[Ask]) -> Answer:
    waiting = [ask for ask in asks if not ask.pod.node]
    groups = sorted(_by_cause(waiting or asks), key=lambda group: _age(group[0]))
    explanations = [
        explain(engine, first, alike=size - 1, in_depth=index < _MAX_IN_DEPTH)
        for index, (first, size) in enumerate(groups[:_MAX_CAUSES])
    ]
    bound = len(asks) - len(waiting)
    return Answer(subject=subject, bound=bound, waiting=len(waiting), explanations=explanations)


def _by_cause(asks: Iterable[Ask]) -> list[tuple[Ask, int]]:
    """The oldest of each kind, with the number of that kind."""
    groups: dict[Hashable, list[Ask]] = {}
    for ask in asks:
        # Those whose quota is spoken for differ from their equals only in their place.
        groups.setdefault(ask.cohort or (ask.gang, ask.shown and ask.shown.why), []).append(ask)
    return [(min(group, key=_age), len(group)) for group in groups.values()]


def _age(ask: Ask) -> tuple[int, int]:
    return ask.pod.created, ask.serial
