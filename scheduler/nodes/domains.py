"""Where many pods could go together, judged by room and by the nodes' specs alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from scheduler.model.shape import Shape
from scheduler.nodes.columns import Mask
from scheduler.nodes.table import NodeTable

# Each shape with the number of pods that have it, the most numerous first.
Parts = Sequence[tuple[Shape, int]]


def roomy_domains(table: NodeTable, key: str, parts: Parts) -> Iterator[Mask]:
    """The domains of this label with room for each part, the tightest first."""
    codes = table.filters().codes(key)
    room = [np.bincount(codes, table.copies(shape, count)) for shape, count in parts]
    suits = np.logical_and.reduce([each >= n for each, (_, n) in zip(room, parts, strict=True)])
    suits[0] = False
    candidates = suits.nonzero()[0]
    for code in candidates[room[0][candidates].argsort(kind="stable")].tolist():
        yield codes == code


def fewest_domains(table: NodeTable, key: str, parts: Parts) -> Mask:
    """The roomiest domains, as many as the first part needs."""
    codes, (shape, count) = table.filters().codes(key), parts[0]
    room = np.bincount(codes, table.copies(shape, count))
    room[0] = 0
    order = (-room).argsort(kind="stable")
    return np.isin(codes, order[: int(np.searchsorted(room[order].cumsum(), count)) + 1])


def large_domains(table: NodeTable, key: str, parts: Parts) -> Iterator[Mask]:
    """The domains that would do if they were empty, those with the most room first."""
    codes, (shape, count) = table.filters().codes(key), parts[0]
    suits = np.bincount(codes, table.copies(shape, count, if_empty=True)) >= count
    suits[0] = False
    candidates, room = suits.nonzero()[0], np.bincount(codes, table.copies(shape, count))
    for code in candidates[(-room[candidates]).argsort(kind="stable")].tolist():
        yield codes == code
