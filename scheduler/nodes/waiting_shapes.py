"""The shapes that fit nowhere, and which of them a change to some nodes could help."""

from collections import Counter
from collections.abc import Iterable, Iterator

from scheduler.model.shape import Constraints, Shape
from scheduler.nodes.columns import Columns
from scheduler.nodes.table import Host, NodeTable

# Pods may name any resource, and each name would cost a column and a scan.
_MAX_COLUMNS = 16


class WaitingShapes:
    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._asked: Columns[Shape] = Columns()
        self._askers: Counter[str] = Counter()
        # Shapes that every node's spec bars, so that no amount of room helps them.
        self._barred: dict[Shape, None] = {}

    def add(self, shape: Shape) -> None:
        if not self._table.filters().eligible(shape.constraints).any():
            self._barred[shape] = None
            return
        row, amounts = self._asked.add(shape), self._asked.amounts
        for name, amount in shape.request:
            self._askers[name] += 1
            if name in amounts or len(amounts) < _MAX_COLUMNS:
                self._asked.column(name)[row] = amount

    def discard(self, shape: Shape) -> None:
        self._barred.pop(shape, None)
        if shape in self._asked.rows:
            self._asked.remove(shape)
            for name, _ in shape.request:
                self._askers[name] -= 1
                if not self._askers[name]:
                    del self._askers[name]
                    self._asked.amounts.pop(name, None)

    def helped_by(self, hosts: Iterable[Host], specs_changed: bool) -> Iterator[Shape]:
        """At least every shape that now fits one of these hosts."""
        rows = [host.row for host in hosts if host.node is not None]
        if not rows:
            return
        if specs_changed:
            yield from self._barred
        small_enough = self._asked.live
        for name, free in self._table.most_free(rows, self._asked.amounts).items():
            small_enough = small_enough & (self._asked.amounts[name] <= free)
        admitted: dict[Constraints, bool] = {}
        for row in small_enough.nonzero()[0].tolist():
            shape = self._asked.items[row]
            assert shape is not None
            if shape.constraints not in admitted:
                eligible = self._table.filters().eligible(shape.constraints)
                admitted[shape.constraints] = bool(eligible.take(rows).any())
            if admitted[shape.constraints]:
                yield shape
