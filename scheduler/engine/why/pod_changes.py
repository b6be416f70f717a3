"""The changes to a pod that would let it use room that is free today."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from scheduler.engine.why.explanation import Change
from scheduler.engine.why.words import rounded, spoken_all
from scheduler.model.objects import Pod
from scheduler.model.resources import PODS
from scheduler.model.shape import Shape, Taint, Toleration, as_request
from scheduler.nodes.columns import Mask
from scheduler.nodes.domains import in_service
from scheduler.nodes.fit import Choice, Fit
from scheduler.queues.app import Member
from scheduler.queues.headroom import find_shortage

_MAX_RULES = 16
# Fields of `Needs`: what people call each, its place in a pod's spec, and its empty value.
_NEEDS = {
    "affinity": ("required pod affinity", "affinity.podAffinity", None),
    "anti_affinity": ("required pod anti-affinity", "affinity.podAntiAffinity", ()),
    "spreads": ("hard topology spread constraints", "topologySpreadConstraints", ()),
    "ports": ("host ports", "containers.ports.hostPort", ()),
}


class _Rule(NamedTuple):
    change: Change
    drop: Callable[[Shape], Shape]


def seat(fit: Fit, pod: Pod, shape: Shape, among: Mask | None = None) -> Choice | None:
    return fit.choose(pod, *fit.with_stances(pod, shape), among)


def loosened(fit: Fit, pod: Pod) -> tuple[Pod, list[Change]] | None:
    """The pod with no more rules dropped than it takes. A toleration is the lesser change."""
    own = Shape(pod.shape.request, pod.shape.constraints, pod.shape.needs)
    tolerant = tolerating(own, in_service(fit.table).tolerations)
    dropped = list(_rules_of(own))
    if len(dropped) > _MAX_RULES or not seat(fit, pod, _without(tolerant, dropped)):
        return None
    for rule in list(dropped):
        fewer = [each for each in dropped if each is not rule]
        if seat(fit, pod, _without(tolerant, fewer)):
            dropped = fewer
    taints = _fewest_taints(fit, pod, _without(tolerant, dropped))
    tolerations = [Toleration(each.key, "Equal", each.value, each.effect) for each in taints]
    changes = [rule.change for rule in dropped] + [_tolerate(taint) for taint in taints]
    return replace(pod, shape=tolerating(_without(own, dropped), tolerations)), changes


def smaller(fit: Fit, pod: Pod, member: Member) -> Change | None:
    """The largest request that quota and some node allow today. Nobody ahead can use that room."""
    asked = dict(pod.shape.request)
    allowed = dict(asked)
    for account in member.accounts:
        for name in allowed.keys() & account.max.keys():
            allowed[name] = min(allowed[name], account.open(name))
    nodes, _ = fit.prospects(fit.with_stances(pod, pod.shape)[0])
    room = fit.table.nearest_room(allowed, nodes) if min(allowed.values()) > 0 else None
    if room is None:
        return None
    less = {name: rounded(name, n, up=False) for name, n in room.items() if n < asked[name]}
    # With less than a quarter, it would be another job.
    if not less or any(4 * n < asked[name] or name == PODS for name, n in less.items()):
        return None
    request = as_request(asked | less)
    if find_shortage(member, request) or not seat(fit, pod, replace(pod.shape, request=request)):
        return None
    return Change(kind="request", text=f"ask for at most {spoken_all(less)}", amounts=less)


def tolerating(shape: Shape, tolerations: Iterable[Toleration]) -> Shape:
    both = (*shape.constraints.tolerations, *tolerations)
    return replace(shape, constraints=replace(shape.constraints, tolerations=both))


def _rules_of(shape: Shape) -> Iterator[_Rule]:
    """Those that are tried first are the likeliest to be kept."""
    for pair in shape.constraints.node_selector:
        key, value = pair
        text = f"remove {key}={value} from its nodeSelector"
        yield _Rule(Change(kind="drop-selector", text=text, key=key, value=value), _unselect(pair))
    if shape.constraints.node_terms is not None:
        yield _Rule(
            _drop_rule("required node affinity", "affinity.nodeAffinity"),
            lambda each: replace(each, constraints=replace(each.constraints, node_terms=None)),
        )
    for field, (words, key, empty) in _NEEDS.items():
        if getattr(shape.needs, field, None):
            yield _Rule(_drop_rule(words, key), _unneed(field, empty))


def _unselect(pair: tuple[str, str]) -> Callable[[Shape], Shape]:
    def drop(shape: Shape) -> Shape:
        rest = tuple(each for each in shape.constraints.node_selector if each != pair)
        return replace(shape, constraints=replace(shape.constraints, node_selector=rest))

    return drop


def _unneed(field: str, empty: object) -> Callable[[Shape], Shape]:
    return lambda shape: replace(
        shape, needs=shape.needs and replace(shape.needs, **{field: empty})
    )


def _without(shape: Shape, rules: Iterable[_Rule]) -> Shape:
    for rule in rules:
        shape = rule.drop(shape)
    return shape


def _fewest_taints(fit: Fit, pod: Pod, tolerant: Shape) -> list[Taint]:
    """Those that the pod does not tolerate, on the suitable node that has the fewest."""
    own = pod.shape.constraints
    counts = np.zeros(fit.table.size, dtype=np.int64)
    for _, barred in fit.table.filters().untolerated(own):
        counts += barred
    choices = (seat(fit, pod, tolerant, counts <= most) for most in np.unique(counts))
    node = next(filter(None, choices)).host.node
    assert node
    return [each for each in node.taints if not any(t.covers(each) for t in own.tolerations)]


def _drop_rule(words: str, key: str) -> Change:
    return Change(kind="drop-rule", text=f"remove its {words}", key=key)


def _tolerate(taint: Taint) -> Change:
    text = f"tolerate {taint.key}{'=' * bool(taint.value)}{taint.value}:{taint.effect}"
    return Change(kind="tolerate", text=text, key=taint.key, value=taint.value)
