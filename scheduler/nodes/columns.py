"""Rows of objects with numpy columns beside them."""

from collections.abc import Hashable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T", bound=Hashable)
Mask = NDArray[np.bool_]
Column = NDArray[np.int64]


class Columns(Generic[T]):
    """Gives each item a stable row, and each resource a column in which unset cells read 0."""

    def __init__(self) -> None:
        self.rows: dict[T, int] = {}
        self.items: list[T | None] = [None] * 16
        self.live: Mask = np.zeros(16, dtype=np.bool_)
        self.amounts: dict[str, Column] = {}
        self._spare = list(reversed(range(16)))

    def add(self, item: T) -> int:
        if not self._spare:
            self._grow()
        row = self.rows[item] = self._spare.pop()
        self.items[row] = item
        self.live[row] = True
        return row

    def remove(self, item: T) -> None:
        row = self.rows.pop(item)
        self.items[row] = None
        self.live[row] = False
        self._spare.append(row)
        self.clear(row)

    def clear(self, row: int) -> None:
        for column in self.amounts.values():
            column[row] = 0

    def column(self, name: str) -> Column:
        if name not in self.amounts:
            self.amounts[name] = np.zeros(len(self.items), dtype=np.int64)
        return self.amounts[name]

    def _grow(self) -> None:
        # Every scan pays for spare rows, so they are added in small steps.
        size = len(self.items)
        extra = size // 8 + 16
        self.items += [None] * extra
        self.live = np.pad(self.live, (0, extra))
        self.amounts = {name: np.pad(column, (0, extra)) for name, column in self.amounts.items()}
        self._spare = list(reversed(range(size, size + extra)))
