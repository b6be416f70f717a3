"""Keeps the members that come later in the domains where their gang has settled."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from scheduler.model.gang import Locality
from scheduler.model.labels import NodeTerm, Requirement
from scheduler.model.objects import Pod
from scheduler.model.shape import Constraints, Preferences
from scheduler.nodes.table import Host
from scheduler.queues.gang import Gang

_HEAVIEST_WEIGHT = 100


def settle(gang: Gang, placed: Iterable[tuple[tuple[Locality, ...], Host]]) -> bool:
    """Gives each locality without a domain the one where most of its pods are. Returns if any."""
    values = Counter(
        (locality, host.node.labels[locality.key])
        for localities, host in placed
        for locality in localities
        if locality not in gang.domains and host.node and locality.key in host.node.labels
    )
    for (locality, value), _ in values.most_common():
        gang.domains.setdefault(locality, value)
    return bool(values)


def within_domains(pod: Pod, localities: tuple[Locality, ...], gang: Gang) -> Pod:
    """The pod, confined to its required domains and drawn to its preferred ones."""
    if not localities:
        return pod
    preferences = pod.preferences
    for locality in localities:
        if locality in gang.domains and not locality.is_required:
            rule = Requirement(locality.key, "In", (gang.domains[locality],))
            preferences = preferences or Preferences()
            terms = (*preferences.node_terms, (_HEAVIEST_WEIGHT, NodeTerm((rule,))))
            preferences = replace(preferences, node_terms=tuple(dict.fromkeys(terms)))
    shape = replace(pod.shape, constraints=confined(pod.shape.constraints, localities, gang))
    return replace(pod, shape=shape, preferences=preferences)


def confined(constraints: Constraints, localities: tuple[Locality, ...], gang: Gang) -> Constraints:
    selector, terms = set(constraints.node_selector), constraints.node_terms
    for locality in (each for each in localities if each.is_required):
        if locality in gang.domains:
            selector.add((locality.key, gang.domains[locality]))
        else:
            terms = _with_rule(terms, Requirement(locality.key, "Exists"))
    return Constraints(tuple(sorted(selector)), terms, constraints.tolerations)


def _with_rule(terms: tuple[NodeTerm, ...] | None, rule: Requirement) -> tuple[NodeTerm, ...]:
    if terms is None:
        return (NodeTerm((rule,)),)
    # An empty term admits no node, and must go on doing so.
    valid = (term for term in terms if term.match_expressions or term.match_fields)
    return tuple(replace(t, match_expressions=(*t.match_expressions, rule)) for t in valid)
