"""Puts together the explanation of one pod."""

from collections.abc import Sequence
from typing import Any

from scheduler.engine.engine import Engine
from scheduler.engine.reservations.book import claimant_of
from scheduler.engine.why import holders, start
from scheduler.engine.why.explanation import Explanation, Obstacle, Place, Start
from scheduler.engine.why.fixes import Fixes
from scheduler.engine.why.pod_changes import seat
from scheduler.engine.why.queue_fixes import queue_fixes
from scheduler.model.refusal import Refusal, Shortage, Why
from scheduler.model.resources import PODS
from scheduler.queues.app import Ask, Cohort
from scheduler.queues.gang import Want, demand_of, wants_of
from scheduler.queues.headroom import find_shortages, find_withheld
from scheduler.queues.ranking import place_in_queue

_MAX_SHORTAGES = 3
_ADVICE = {
    Why.NO_CONFIG: "The queue file must be mended. `fairlead validate` lists its errors.",
    Why.NO_NAMESPACE: "This passes by itself.",
    Why.UNSUPPORTED: "Remove the named field, or use the default scheduler.",
    Why.INVALID: "Correct the named annotation or object.",
    Why.WAITING_FOR_GANG: "If this lasts, check the job's operator, PodGroup and minMember.",
    Why.WAITING_FOR_VOLUMES: "If this lasts, check the claims' events and their provisioner.",
    Why.WAITING_FOR_VICTIMS: "It starts when their grace periods are over.",
    Why.BIND_REFUSED: "It is tried again. Check the cluster's admission rules and permissions.",
    Why.BIND_DELAYED: "It is being sent again. Check the API server.",
}


def explain(engine: Engine, ask: Ask, alike: int = 0, in_depth: bool = True) -> Explanation:
    """Without `in_depth`, it gives only what the pod's condition says."""
    pod = ask.pod
    facts = {"namespace": pod.namespace, "pod": pod.name, "alike": alike, **_belonging(ask)}
    if pod.node:
        summary = f"It is bound to node {pod.node}{', and terminating' * pod.terminating}."
        return Explanation(state="bound", summary=summary, node=pod.node, **facts)
    facts["waiting_since"] = pod.created
    if grant := engine.ledger.grants.get(pod.uid):
        told = _as_shown(ask.shown) or {"summary": f"It is being bound to node {grant.host.name}."}
        return Explanation(state="starting", node=grant.host.name, **told, **facts)
    turn = ask.gang.whole if ask.gang and ask in ask.gang.waiting else ask
    told = _as_shown(ask.shown) or {"summary": "It has only just arrived."}
    if in_depth and turn and turn.cohort and not (ask.shown and ask.shown.why is Why.BIND_REFUSED):
        with engine.book.lifted(engine.passes.open_to(turn)):
            told = _in_line(engine, turn, turn.cohort)
    elif in_depth and ask.shown and ask.shown.why is Why.NO_QUEUE:
        identity = engine.pods.admission.identity_of(ask, engine.timers.now)
        told |= {"user": identity.user, "fixes": queue_fixes(engine, ask, identity)}
    return Explanation(state="waiting", **facts | told)


def _belonging(ask: Ask) -> dict[str, Any]:
    if ask.member is None:
        return {}
    app, gang = ask.member.app, ask.gang.key.name if ask.gang else ""
    user = ask.member.route.identity.user
    return {"queue": app.queue.path, "rule": app.rule, "app": app.id, "user": user, "gang": gang}


def _as_shown(refusal: Refusal | None) -> dict[str, Any]:
    if refusal is None:
        return {}
    obstacles = [Obstacle(reason=refusal.why, message=refusal.message)]
    advice = _ADVICE.get(refusal.why, "")
    return {"summary": refusal.message, "obstacles": obstacles, "advice": advice}


def _in_line(engine: Engine, turn: Ask, cohort: Cohort) -> dict[str, Any]:
    wants, gang = wants_of(cohort, turn)
    demand, asker = demand_of(wants), "gang" if gang else "pod"
    shortages = sorted(find_shortages(demand), key=lambda each: not each.is_for_ever)
    lacks = [(each, each.refusal(asker)) for each in shortages[:_MAX_SHORTAGES]]
    if not lacks and (kept := find_withheld(demand)):
        lacks = [(kept, kept.reserved(asker))]
    if turn.gang and turn.gang.hold_key(turn) in turn.gang.holds:
        # Its quota is held for it.
        lacks = []
    obstacles = [_lack_of_quota(engine, *each) for each in lacks]
    lack = _lack_of_nodes(engine, turn, wants)
    obstacles += [lack] if lack else []
    place = _place(turn, cohort)
    fixes = Fixes(engine, turn, wants, place.position, has_node=not lack)
    return {
        "summary": obstacles[0].message
        if obstacles
        else "Nothing blocks it, and its turn is near.",
        "place": place,
        "start": _start(engine, turn, wants) if obstacles else None,
        "obstacles": obstacles,
        "fixes": fixes.find() if obstacles else [],
    }


def _start(engine: Engine, turn: Ask, wants: Sequence[Want]) -> Start:
    own = engine.book.by_claimant.get(claimant_of(turn))
    return start.promised(own) if own and own.hosts else start.estimated(engine, wants, own)


def _lack_of_quota(engine: Engine, shortage: Shortage, refusal: Refusal) -> Obstacle:
    top = holders.of_account(engine, shortage.account, shortage.resource)
    return _obstacle(refusal, shortage.resource, top)


def _lack_of_nodes(engine: Engine, turn: Ask, wants: Sequence[Want]) -> Obstacle | None:
    fit, pod = engine.fit, wants[-1].pod
    shape = fit.with_stances(pod, pod.shape)[0]
    if turn.gang and turn is turn.gang.whole:
        refusal = turn.gang.lack
    else:
        refusal = None if seat(fit, pod, pod.shape) else fit.explain(shape)
    if refusal is None:
        return None
    hosts = fit.table.hosts_among(fit.prospects(shape)[0])
    if not hosts:
        return Obstacle(reason=refusal.why, message=refusal.message)
    rows = [host.row for host in hosts]
    free = fit.table.most_free(rows, dict(shape.request))
    scarcest = min(shape.request, key=lambda each: (free[each[0]] / each[1], each[0] == PODS))[0]
    return _obstacle(refusal, scarcest, holders.of_nodes(engine, hosts, scarcest))


def _obstacle(refusal: Refusal, resource: str, top: holders.Holders) -> Obstacle:
    apps, users = top
    return Obstacle(
        reason=refusal.why,
        message=refusal.message,
        resource=resource,
        top_apps=apps,
        top_users=users,
    )


def _place(turn: Ask, cohort: Cohort) -> Place:
    app = cohort.member.app
    key = place_in_queue(app)
    ahead = sum(
        [
            size
            for each in app.queue.apps
            if (size := each.priorities.size) and place_in_queue(each) < key
        ]
    )
    entry = cohort.asks[turn]
    for other in (each for member in app.members.values() for each in member.cohorts.values()):
        if other.priority == cohort.priority:
            ahead += sum(map(entry.__gt__, other.asks.values()))
        elif other.priority > cohort.priority:
            ahead += len(other.asks)
    return Place(position=ahead + 1, waiting=app.queue.priorities.size)
