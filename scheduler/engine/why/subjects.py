"""Finds the pods that a question is about, and explains one for each cause."""

import re
from collections.abc import Callable, Hashable, Iterable

from scheduler.engine.engine import Engine
from scheduler.engine.why.explain import explain
from scheduler.engine.why.explanation import Answer, Explanation, Finished
from scheduler.queues.app import AppState, Ask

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


def finished_app(engine: Engine, namespace: str, name: str) -> Answer | None:
    """The latest app of this id that has run, if the journal still has it."""
    app = engine.apps.by_id.get((namespace, name))
    ended = (e for e in reversed(engine.journal.ended) if (e.namespace, e.id) == (namespace, name))
    if app and app.state is AppState.COMPLETING:
        queue, user, past = app.queue.path, app.opened_as[0], app.past
    elif last := next(ended, None):
        queue, user, past = last.queue, last.user, last.past
    else:
        return None
    finished = Finished(queue=queue, user=user, at=past.states[-1].at)
    return Answer(subject=f"app/{name}", bound=0, waiting=0, explanations=[], finished=finished)


def _find(engine: Engine, namespace: str, kind: str, name: str) -> list[Ask]:
    if kind == "pod":
        return list(filter(None, [engine.pods.named(namespace, name)]))
    if kind == "app":
        app = engine.apps.by_id.get((namespace, name))
        found = [ask for member in app.members.values() for ask in member.asks] if app else []
        unplaced = (ask for ask in engine.deferred.subjects_of if ask.pod.namespace == namespace)
        found += [ask for ask in unplaced if engine.pods.admission.app_id(ask)[0] == name]
        return [ask for ask in found if ask.pod.uid in engine.pods.asks]
    owner, is_labelled = f"{kind}-{name}", _by_labels(kind, name)
    return [
        ask
        for ask in engine.pods.asks.values()
        if ask.pod.namespace == namespace
        and (ask.claim.default_app == owner or (is_labelled and is_labelled(ask)))
    ]


def _by_labels(kind: str, name: str) -> Callable[[Ask], object] | None:
    """For the controllers after which a pod's default app may not be named."""
    if kind == "job":
        return lambda ask: ask.pod.labels.get(_JOB_LABEL) == name
    if kind == "cronjob":
        # Its Jobs are named after it and their minute since 1970.
        is_its_job = re.compile(f"{re.escape(name)}-[0-9]{{8}}").fullmatch
        return lambda ask: is_its_job(ask.pod.labels.get(_JOB_LABEL, ""))
    if kind == "replicaset":
        deployment, _, template = name.rpartition("-")
        owner = f"deployment-{deployment}"
        return lambda ask: (
            ask.claim.default_app == owner and ask.pod.labels.get("pod-template-hash") == template
        )
    return None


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
