"""From the JSON of nodes, namespaces and priority classes to the engine's values."""

from collections.abc import Callable, Mapping
from sys import intern
from typing import TypeVar

import msgspec

from scheduler.kube import keys
from scheduler.kube.conduct import welcomes_eviction
from scheduler.kube.pod_size import node_room
from scheduler.kube.schema import BudgetJson, NodeJson, Object, PriorityClassJson
from scheduler.kube.selectors import requirements_of
from scheduler.model.eviction import DisruptionBudget
from scheduler.model.labels import Requirement, matches
from scheduler.model.objects import Namespace, Node, PriorityClass, Quota
from scheduler.model.resources import CPU, MEMORY, parse_amount, parse_amounts

T = TypeVar("T")


def translate_node(node: NodeJson, pool: tuple[Requirement, ...] = ()) -> Node:
    """A node outside the pool offers no room, but rules between pods still see its labels."""
    in_pool = matches(pool, node.metadata.labels)
    return Node(
        node.metadata.name,
        node_room(node.status.allocatable) if in_pool else {},
        # Thousands of nodes repeat the same few dozen labels.
        {intern(key): intern(value) for key, value in node.metadata.labels.items()},
        tuple(taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule"),
        node.spec.unschedulable,
        tuple(taint for taint in node.spec.taints if taint.effect == "PreferNoSchedule"),
        in_pool,
    )


def translate_priority_class(priority_class: PriorityClassJson) -> PriorityClass:
    meta = priority_class.metadata
    welcomes = welcomes_eviction(meta.annotations) is not False
    return PriorityClass(meta.name, priority_class.value, welcomes)


def translate_budget(budget: BudgetJson) -> DisruptionBudget:
    meta, status = budget.metadata, budget.status
    # The Eviction API trusts no status that is older than the spec.
    allowed = status.disruptions_allowed if status.observed_generation >= meta.generation else 0
    selector = requirements_of(budget.spec.selector)
    disrupted = frozenset(status.disrupted_pods)
    return DisruptionBudget(meta.namespace, meta.name, selector, allowed, disrupted)


def translate_namespace(namespace: Object) -> Namespace:
    name, annotations = namespace.metadata.name, namespace.metadata.annotations
    parent_queue = annotations.get(keys.PARENT_QUEUE, "")
    try:
        quota = _quota(annotations)
    except ValueError as error:
        return Namespace(name, None, parent_queue, str(error), namespace.metadata.labels)
    return Namespace(
        name, None if quota == Quota() else quota, parent_queue, "", namespace.metadata.labels
    )


def _quota(annotations: Mapping[str, str]) -> Quota:
    def read(key: str, parse: Callable[[str], T]) -> T | None:
        text = annotations.get(key, "").strip()
        try:
            return parse(text) if text else None
        except (ValueError, msgspec.DecodeError) as error:
            raise ValueError(f"annotation {key} cannot be read: {error}") from None

    limits = read(keys.NAMESPACE_QUOTA, _amounts)
    if limits is None:
        single = {
            CPU: read(keys.NAMESPACE_MAX_PREFIX + CPU, lambda text: parse_amount(CPU, text)),
            MEMORY: read(keys.NAMESPACE_MAX_PREFIX + MEMORY, lambda t: parse_amount(MEMORY, t)),
        }
        limits = {name: amount for name, amount in single.items() if amount is not None}
    guaranteed = read(keys.NAMESPACE_GUARANTEED, _amounts) or {}
    return Quota(limits, guaranteed, read(keys.NAMESPACE_MAX_APPS, _count) or 0)


def _amounts(text: str) -> dict[str, int]:
    return parse_amounts(msgspec.json.decode(text, type=dict[str, str | int | float]))


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise ValueError(f"{text[:40]!r} is not a whole number")
    return int(text)
