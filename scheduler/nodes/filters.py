"""The rules that depend on a node's spec alone, each as a mask over all nodes."""

import re
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from scheduler.model.labels import NodeTerm, Requirement
from scheduler.model.objects import Node
from scheduler.model.shape import Constraints, Taint, Toleration
from scheduler.nodes.columns import Column, Mask

A = TypeVar("A")
R = TypeVar("R")

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
_INTEGER = re.compile(r"[+-]?[0-9]+")
# Pods may name any label. Beyond this many, all count as read.
_MAX_KEYS_READ = 4096


class _Attribute:
    """One attribute of every node, coded so that a test runs once per distinct value."""

    def __init__(self, values: Sequence[str | None]) -> None:
        # Code 0 is for the nodes that lack it.
        self.codes = {value: code for code, value in enumerate(dict.fromkeys([None, *values]))}
        self.column = np.array([self.codes[value] for value in values], dtype=np.intp)

    def among(self, values: Sequence[str | None]) -> Mask:
        codes = [self.codes[value] for value in values if value in self.codes]
        if len(codes) == 1:
            return np.equal(self.column, codes[0])
        chosen = np.zeros(len(self.codes), dtype=np.bool_)
        chosen[codes] = True
        return chosen.take(self.column)

    def where(self, test: Callable[[str | None], bool]) -> Mask:
        return self.among([value for value in self.codes if test(value)])


class Filters:
    """Masks for one state of the nodes' specs. A change that they show needs a new instance."""

    def __init__(self, nodes: Sequence[Node | None], live: Mask) -> None:
        absent = Node("", {})
        self._nodes = [node or absent for node in nodes]
        self._live = live
        self._keys_read: set[str] = set()
        self.eligible = _cached(self._eligible, 1024)
        self.selected = _cached(self._selected, 1024)
        self.preferred = _cached(self._preferred, 64)
        self.soft_taints = _cached(self._count_soft_taints, 64)
        self._label = _cached(self._read_label, 128)
        self._tainted = _cached(self._any_taint, 128)

    def hold_for(self, row: int, node: Node) -> bool:
        """Whether every answer so far is also true of this new state of the row's node."""
        old = self._nodes[row]
        return (
            (old.taints, old.soft_taints) == (node.taints, node.soft_taints)
            and (old.cordoned, old.in_pool) == (node.cordoned, node.in_pool)
            and len(self._keys_read) < _MAX_KEYS_READ
            and self._keys_read.isdisjoint(relabelled(old, node))
        )

    def follow(self, row: int, node: Node) -> None:
        """For a state that `hold_for` accepts. Its other labels may be read later."""
        self._nodes[row] = node

    def failures(self, constraints: Constraints) -> Iterator[tuple[str, Mask]]:
        """Each rule's words and the nodes that it bars, in kube-scheduler's order."""
        if self._outside_pool is not None:
            yield "node(s) were outside the scheduler's node pool", self._outside_pool
        if (names := named_nodes(constraints)) is not None:
            yield "node(s) didn't satisfy plugin(s) [NodeAffinity]", ~self._names.among([*names])
        if not any(toleration.covers(_CORDON) for toleration in constraints.tolerations):
            yield "node(s) were unschedulable", self._cordoned
        for key, barred in self.untolerated(constraints):
            yield f"node(s) had untolerated taint {{{key}}}", barred
        if constraints.node_selector or constraints.node_terms is not None:
            yield "node(s) didn't match Pod's node affinity/selector", ~self._selected(constraints)

    def untolerated(self, constraints: Constraints) -> Iterator[tuple[str, Mask]]:
        """By the key of the taint."""
        tolerations = constraints.tolerations
        for key, taints in self._taints.items():
            barring = tuple(t for t in taints if not any(tol.covers(t) for tol in tolerations))
            if barring:
                yield key, self._tainted(barring)

    def codes(self, key: str | None) -> NDArray[np.intp]:
        """Equal for nodes with the same value of this label, or with no key, the same name."""
        return (self._names if key is None else self._label(key)).column

    @property
    def has_soft_taints(self) -> bool:
        return bool(self._soft_taints)

    @cached_property
    def _soft_taints(self) -> dict[Taint, list[int]]:
        rows: dict[Taint, list[int]] = {}
        for row, node in enumerate(self._nodes):
            for taint in node.soft_taints:
                rows.setdefault(taint, []).append(row)
        return rows

    def _count_soft_taints(self, tolerations: tuple[Toleration, ...]) -> Column:
        counts = np.zeros(len(self._nodes), dtype=np.int64)
        for taint, rows in self._soft_taints.items():
            if not any(toleration.covers(taint) for toleration in tolerations):
                counts[rows] += 1
        return counts

    def _preferred(self, terms: tuple[tuple[int, NodeTerm], ...]) -> Column:
        total = np.zeros(len(self._nodes), dtype=np.int64)
        for weight, term in terms:
            total += weight * self._matches_term(term)
        return total

    def _eligible(self, constraints: Constraints) -> Mask:
        mask = self._live.copy()
        for _, barred in self.failures(constraints):
            mask &= ~barred
        return mask

    @cached_property
    def _outside_pool(self) -> Mask | None:
        mask = np.array([not node.in_pool for node in self._nodes], dtype=np.bool_)
        return mask if mask.any() else None

    @cached_property
    def _cordoned(self) -> Mask:
        return np.array([node.cordoned for node in self._nodes], dtype=np.bool_)

    @cached_property
    def _taints(self) -> dict[str, dict[Taint, list[int]]]:
        """The rows of each taint, by key."""
        by_key: dict[str, dict[Taint, list[int]]] = {}
        for row, node in enumerate(self._nodes):
            for taint in node.taints:
                by_key.setdefault(taint.key, {}).setdefault(taint, []).append(row)
        return dict(sorted(by_key.items()))

    def _any_taint(self, taints: tuple[Taint, ...]) -> Mask:
        mask = np.zeros_like(self._live)
        mask[[row for taint in taints for row in self._taints[taint.key][taint]]] = True
        return mask

    @cached_property
    def _names(self) -> _Attribute:
        return _Attribute([node.name or None for node in self._nodes])

    def _read_label(self, key: str) -> _Attribute:
        if len(self._keys_read) < _MAX_KEYS_READ:
            self._keys_read.add(key)
        return _Attribute([node.labels.get(key) for node in self._nodes])

    def _selected(self, constraints: Constraints) -> Mask:
        if constraints.node_terms is None:
            mask = self._live.copy()
        else:
            mask = np.zeros_like(self._live)
            for term in constraints.node_terms:
                mask |= self._matches_term(term)
        for key, value in constraints.node_selector:
            mask &= self._label(key).among([value])
        # The pool acts as part of every pod's affinity, so no pod waits for a zone outside it.
        return mask if self._outside_pool is None else mask & ~self._outside_pool

    def _matches_term(self, term: NodeTerm) -> Mask:
        mask = self._live & bool(term.match_expressions or term.match_fields)
        for requirement in term.match_expressions:
            mask &= _meets(self._label(requirement.key), requirement)
        # The API server admits no field but metadata.name.
        for requirement in term.match_fields:
            mask &= _meets(self._names, requirement)
        return mask


def _cached(method: Callable[[A], R], size: int) -> Callable[[A], R]:
    """Through a weak reference, or megabytes of outdated masks would wait for the collector."""
    weak = weakref.WeakMethod(method)

    def call(argument: A) -> R:
        alive = weak()
        assert alive
        return alive(argument)

    return lru_cache(maxsize=size)(call)


def relabelled(old: Node, new: Node) -> set[str]:
    """The keys of the labels that differ."""
    return {key for key, _ in old.labels.items() ^ new.labels.items()}


def named_nodes(constraints: Constraints) -> set[str] | None:
    """If every term asks for a node by name, as a DaemonSet's does, the names that could do."""
    names: set[str] = set()
    for term in constraints.node_terms or ():
        asked = [set(each.values) for each in term.match_fields if each.operator == "In"]
        if not asked:
            return None
        names |= set.intersection(*asked)
    return names if constraints.node_terms else None


def _meets(attribute: _Attribute, requirement: Requirement) -> Mask:
    match requirement.operator, [_integer(value) for value in requirement.values[:2]]:
        case "In", _:
            return attribute.among(requirement.values)
        case "NotIn", _:
            return ~attribute.among(requirement.values)
        case "Exists", _:
            return ~attribute.among([None])
        case "DoesNotExist", _:
            return attribute.among([None])
        case "Gt", [int(bound)]:
            return attribute.where(lambda text: (n := _integer(text)) is not None and n > bound)
        case "Lt", [int(bound)]:
            return attribute.where(lambda text: (n := _integer(text)) is not None and n < bound)
    return attribute.among([])


def _integer(text: str | None) -> int | None:
    """The value as Go reads an int64, or None."""
    if text is None or len(text) > 63 or not _INTEGER.fullmatch(text):
        return None
    return number if -(2**63) <= (number := int(text)) < 2**63 else None
