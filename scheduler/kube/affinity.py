"""A pod's affinity and topology spread. The pods of an app share one reading of each."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from scheduler.kube.json_struct import Json
from scheduler.kube.rule_limits import Weight, weigh
from scheduler.kube.selectors import LabelSelector, NodeSelector, requirements_of, terms_of
from scheduler.kube.text_cache import cached_by_length
from scheduler.model.labels import (
    NEVER,
    Labels,
    NodeTerm,
    PodSelector,
    Requirement,
    Scope,
    matches,
)
from scheduler.model.shape import Affinity, Spread, Stance

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
# How much a running pod's required affinity draws the pods that it selects, as in kube-scheduler.
_PULL_OF_REQUIRED = 1
_MAX_INDEXED_NAMESPACES = 8


# The API server checks a pod's numbers, but not those in a task group's annotation.
_Weight = Annotated[int, Meta(ge=0, le=100)]
_Int32 = Annotated[int, Meta(ge=0, lt=2**31)]


class _WeightedNodeTerm(Json, frozen=True):
    weight: _Weight
    preference: NodeTerm = NodeTerm()


class _NodeAffinity(Json, frozen=True):
    required: NodeSelector | None = field(name=_REQUIRED, default=None)
    preferred: tuple[_WeightedNodeTerm, ...] = field(name=_PREFERRED, default=())


class _PodTerm(Json, frozen=True):
    topology_key: str = ""
    # The API server has folded matchLabelKeys and mismatchLabelKeys into it.
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class _WeightedPodTerm(Json, frozen=True):
    weight: _Weight
    pod_affinity_term: _PodTerm


class _PodAffinity(Json, frozen=True):
    required: tuple[_PodTerm, ...] = field(name=_REQUIRED, default=())
    preferred: tuple[_WeightedPodTerm, ...] = field(name=_PREFERRED, default=())


class _Affinity(Json, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class _Spread(Json, frozen=True):
    max_skew: _Int32
    topology_key: str
    when_unsatisfiable: str
    label_selector: LabelSelector | None = None
    min_domains: Annotated[int, Meta(ge=1)] = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class Affinities(Struct, frozen=True, gc=False):
    node_terms: tuple[NodeTerm, ...] | None = None
    preferred_node_terms: tuple[tuple[int, NodeTerm], ...] = ()
    required: Affinity | None = None
    forbidding: tuple[Stance, ...] = ()
    preferred: tuple[Stance, ...] = ()
    # All that it holds towards later pods once it is placed.
    lasting: tuple[Stance, ...] = ()
    weight: Weight = Weight()

    def required_for(self, labels: Labels) -> Affinity | None:
        if self.required and matches(self.required.selector.requirements, labels):
            return replace(self.required, matches_own_labels=True)
        return self.required


NO_AFFINITIES = Affinities()


@cached_by_length
def read_affinities(text: bytes, namespace: str) -> Affinities:
    def stance(term: _PodTerm, weight: int | None) -> Stance:
        return Stance(_selector(term, namespace), term.topology_key, weight)

    affinity = msgspec.json.decode(text, type=_Affinity)
    nodes, liked, shunned = (
        affinity.node_affinity,
        affinity.pod_affinity,
        affinity.pod_anti_affinity,
    )
    sought = tuple(stance(term, _PULL_OF_REQUIRED) for term in liked.required)
    forbidding = tuple(stance(term, None) for term in shunned.required)
    preferred = (
        *(stance(term.pod_affinity_term, term.weight) for term in liked.preferred),
        *(stance(term.pod_affinity_term, -term.weight) for term in shunned.preferred),
    )
    stances, node_terms = (*sought, *forbidding, *preferred), terms_of(nodes.required)
    weight = weigh(
        [each.selector for each in stances],
        [*(node_terms or ()), *(term.preference for term in nodes.preferred)],
    )
    return Affinities(
        node_terms,
        tuple((term.weight, term.preference) for term in nodes.preferred),
        _all_at_once(sought) if sought else None,
        forbidding,
        preferred,
        # A pod that is found bound cannot be refused, and must not slow every other placement.
        lasting=() if weight.excess_about_pods() else stances,
        weight=weight,
    )


def read_spreads(text: bytes, namespace: str, labels: Labels) -> Iterator[tuple[Spread, bool]]:
    """Each constraint, and whether it is hard."""
    for spread, is_hard, label_keys in _read_spreads(text, namespace):
        requirements = spread.selector.requirements
        if label_keys:
            own = (Requirement(key, "In", (labels[key],)) for key in label_keys if key in labels)
            requirements = tuple(sorted({*requirements, *own}))
        if label_keys or not requirements:
            # Here, unlike anywhere else, an empty selector counts no pods.
            selector = replace(spread.selector, requirements=requirements or (NEVER,))
            spread = replace(spread, selector=selector)
        if is_hard and matches(requirements, labels):
            spread = replace(spread, matches_own_labels=True)
        yield spread, is_hard


@cached_by_length
def weigh_spreads(text: bytes, namespace: str) -> Weight:
    spreads = _read_spreads(text, namespace)
    label_keys = sum(len(keys) for _, _, keys in spreads)
    return weigh([spread.selector for spread, _, _ in spreads]) + Weight(selector_words=label_keys)


@cached_by_length
def _read_spreads(text: bytes, namespace: str) -> list[tuple[Spread, bool, tuple[str, ...]]]:
    scopes = (Scope((namespace,)),)
    return [
        (
            Spread(
                PodSelector(scopes, requirements_of(each.label_selector), skips_terminating=True),
                each.topology_key,
                each.max_skew,
                each.min_domains,
                honours_affinity=each.node_affinity_policy == "Honor",
                honours_taints=each.node_taints_policy == "Honor",
            ),
            each.when_unsatisfiable == "DoNotSchedule",
            each.match_label_keys,
        )
        for each in msgspec.json.decode(text, type=list[_Spread])
    ]


def _selector(term: _PodTerm, own_namespace: str) -> PodSelector:
    if term.namespace_selector is None and len(term.namespaces) <= _MAX_INDEXED_NAMESPACES:
        scope = Scope(term.namespaces or (own_namespace,))
    else:
        # An absent selector adds no namespace. It keeps the selector from being indexed under
        # each pair of a namespace and a label value.
        scope = Scope(term.namespaces, requirements_of(term.namespace_selector))
    return PodSelector((scope,), requirements_of(term.label_selector))


def _all_at_once(terms: tuple[Stance, ...]) -> Affinity:
    scopes = dict.fromkeys(scope for term in terms for scope in term.selector.scopes)
    requirements = sorted({each for term in terms for each in term.selector.requirements})
    keys = dict.fromkeys(term.key for term in terms)
    return Affinity(PodSelector(tuple(scopes), tuple(requirements)), tuple(keys))
