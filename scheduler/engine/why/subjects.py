"""Finds the pods that a question is about, and explains one for each cause."""

from collections.abc import Hashable, Iterable

from scheduler.engine.engine import Engine
from scheduler.engine.why.explain import explain
from scheduler.engine.why.explanation import Answer, Explanation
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
        return list(filter(None, [engine.pods.named(namespace, name)]))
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
    explanations: list[Explanation] = []
    for first, size in groups[:_MAX_CAUSES]:
        was_costly = any(fix.is_upper_bound for each in explanations for fix in each.fixes)
        in_depth = len(explanations) < _MAX_IN_DEPTH and not was_costly
        explanations.append(explain(engine, first, size - 1, in_depth))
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
