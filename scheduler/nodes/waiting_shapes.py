"""The shapes that fit nowhere, and which of them a change to some nodes could help."""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

from scheduler.model.resources import MAX_AMOUNT
from scheduler.model.shape import Constraints, Shape
from scheduler.model.subscriptions import Subscriptions
from scheduler.nodes.columns import Columns
from scheduler.nodes.failure import Change
from scheduler.nodes.fit import Fit
from scheduler.nodes.node_changes import changes_that_help
from scheduler.nodes.table import Host

# Pods may name any resource, and each name would cost a column and a scan.
_MAX_COLUMNS = 16

# A label and its value, or no label and the node's name.
_Mark = tuple[str, str]


class WaitingShapes:
    def __init__(self, fit: Fit, subscriptions: Subscriptions[Shape]) -> None:
        self._fit = fit
        self._table = fit.table
        self._subscriptions = subscriptions
        # For shapes with needs: the nodes that lack only room, as packed bits.
        self._prospects: dict[Shape, NDArray[np.uint8]] = {}
        self._asked: Columns[Shape] = Columns()
        self._askers: Counter[str] = Counter()
        # Shapes that only marked nodes can take, which changes to the others need not look at.
        self._pinned: dict[_Mark, dict[Shape, None]] = {}

    def add(self, shape: Shape) -> None:
        if shape.needs:
            prospects, wake_on = self._fit.prospects(shape)
            if Change.NODES in wake_on:
                wake_on = [each for each in wake_on if each is not Change.NODES]
                wake_on += changes_that_help(shape)
            self._subscriptions.add(shape, wake_on)
            if not prospects.any():
                return
            self._prospects[shape] = np.packbits(prospects)
        elif marks := _marks(shape.constraints):
            for mark in marks:
                self._pinned.setdefault(mark, {})[shape] = None
            return
        elif not self._table.filters().eligible(shape.constraints).any():
            # Every node's spec bars it, so no amount of room helps.
            self._subscriptions.add(shape, changes_that_help(shape))
            return
        row, amounts = self._asked.add(shape), self._asked.amounts
        for name, amount in shape.request:
            self._askers[name] += 1
            if name in amounts or len(amounts) < _MAX_COLUMNS:
                self._asked.column(name)[row] = min(amount, MAX_AMOUNT)

    def discard(self, shape: Shape) -> None:
        self._subscriptions.discard(shape)
        self._prospects.pop(shape, None)
        for mark in () if shape.needs else _marks(shape.constraints):
            del self._pinned[mark][shape]
            if not self._pinned[mark]:
                del self._pinned[mark]
        if shape in self._asked.rows:
            self._asked.remove(shape)
            for name, _ in shape.request:
                self._askers[name] -= 1
                if not self._askers[name]:
                    del self._askers[name]
                    self._asked.amounts.pop(name, None)

    def helped_by(self, hosts: Collection[Host]) -> Iterator[Shape]:
        """At least every shape that now fits one of these hosts, and that no subscription wakes."""
        rows = [host.row for host in hosts if host.node is not None]
        if not rows:
            return
        small_enough = self._asked.live
        for name, free in self._table.most_free(rows, self._asked.amounts).items():
            small_enough = small_enough & (self._asked.amounts[name] <= free)
        shapes = [self._asked.items[row] for row in small_enough.nonzero()[0].tolist()]
        admitted: dict[Constraints, bool] = {}
        for shape in (*shapes, *self._pinned_to(hosts, rows)):
            assert shape is not None
            if shape.needs:
                # Once a node has come or gone, the shape is woken anyway, and its rows are stale.
                bits = self._prospects[shape]
                if shape not in self._subscriptions.woken and np.unpackbits(bits).take(rows).any():
                    yield shape
                continue
            if shape.constraints not in admitted:
                eligible = self._table.filters().eligible(shape.constraints)
                admitted[shape.constraints] = bool(eligible.take(rows).any())
            if admitted[shape.constraints]:
                yield shape

    def _pinned_to(self, hosts: Collection[Host], rows: list[int]) -> list[Shape]:
        shapes: dict[Shape, None] = {}
        nodes = [host.node for host in hosts if host.node] if self._pinned else []
        for mark in {m: None for node in nodes for m in (("", node.name), *node.labels.items())}:
            shapes.update(self._pinned.get(mark, {}))
        free = self._table.most_free(rows, {name for shape in shapes for name, _ in shape.request})
        return [shape for shape in shapes if all(n <= free[name] for name, n in shape.request)]


def _marks(constraints: Constraints) -> set[_Mark]:
    """Marks of which every suitable node has one. Empty if there are no such marks."""
    if constraints.node_selector:
        return {constraints.node_selector[0]}
    marks: set[_Mark] = set()
    for term in constraints.node_terms or ():
        choices = [("", rule.values) for rule in term.match_fields if rule.operator == "In"]
        choices += [(r.key, r.values) for r in term.match_expressions if r.operator == "In"]
        if not choices:
            return set()
        key, values = choices[0]
        marks.update((key, value) for value in values)
    return marks
