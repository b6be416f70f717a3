"""The free volumes of one storage class, filed so that a claim visits neither them nor nodes."""

from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Callable, Container

import numpy as np
from numpy.typing import NDArray

from scheduler.model.labels import NodeTerm, Requirement, matches
from scheduler.model.storage import Volume, VolumeClaim
from scheduler.nodes.columns import Column, Mask
from scheduler.nodes.table import NodeTable

Terms = tuple[NodeTerm, ...] | None
# All that a claim asks of a volume but its size: flavour, access modes and selector.
_Kind = tuple[tuple[str, str], frozenset[str], tuple[Requirement, ...]]

# Each volume that comes or goes visits them all. One that was dropped is rebuilt by a scan.
_MAX_SHELVES = 64
_NO_VOLUME = -1


class _Shelf:
    """The volumes that suit one kind of claim."""

    def __init__(self) -> None:
        # A pool holds those that reach the same nodes, smallest first.
        self.pools: dict[Terms, list[Volume]] = {}
        # By row. None until it is needed.
        self.largest: Column | None = None


class FreeVolumes:
    def __init__(self, table: NodeTable, rows_of: Callable[[Terms], NDArray[np.intp]]) -> None:
        self._table = table
        self._rows_of = rows_of
        self.by_name: dict[str, Volume] = {}
        self._shelves: OrderedDict[_Kind, _Shelf] = OrderedDict()
        self._terms_at: dict[int, list[Terms]] = {}
        self._located: set[Terms] = set()
        self._overlaps: dict[Terms, set[Terms]] = {}

    def nodes_changed(self) -> None:
        for cache in (self._terms_at, self._located, self._overlaps):
            cache.clear()
        for shelf in self._shelves.values():
            shelf.largest = None

    def add(self, volume: Volume) -> None:
        self.by_name[volume.name] = volume
        for kind, shelf in self._shelves.items():
            if _suits(volume, kind):
                insort(shelf.pools.setdefault(volume.node_terms, []), volume, key=_order)
                self._show(shelf, volume.node_terms)

    def discard(self, name: str) -> None:
        if (volume := self.by_name.pop(name, None)) is None:
            return
        terms = volume.node_terms
        for kind, shelf in self._shelves.items():
            if not _suits(volume, kind):
                continue
            pool = shelf.pools[terms]
            del pool[bisect_left(pool, _order(volume), key=_order)]
            if not pool:
                del shelf.pools[terms]
            if shelf.largest is not None and not (pool and pool[-1].size >= volume.size):
                shelf.largest[self._rows_of(terms)] = _NO_VOLUME
                for other in self._overlapping(terms):
                    self._show(shelf, other)

    def nodes_for(self, claim: VolumeClaim) -> Mask:
        """Those that reach a volume which suits the claim."""
        largest = self._shelf_for(claim).largest
        assert largest is not None
        return largest >= claim.size

    def smallest(self, claim: VolumeClaim, row: int, taken: Container[str]) -> Volume | None:
        pools, found = self._shelf_for(claim).pools, []
        for terms in self._terms_at.get(row, ()):
            pool = pools.get(terms, [])
            for index in range(bisect_left(pool, (claim.size, ""), key=_order), len(pool)):
                if pool[index].name not in taken:
                    found.append(pool[index])
                    break
        return min(found, key=_order, default=None)

    def _shelf_for(self, claim: VolumeClaim) -> _Shelf:
        kind = (claim.flavour, claim.access_modes, claim.selector)
        if (shelf := self._shelves.get(kind)) is None:
            shelf = self._shelves[kind] = _Shelf()
            for volume in sorted((v for v in self.by_name.values() if _suits(v, kind)), key=_order):
                shelf.pools.setdefault(volume.node_terms, []).append(volume)
            if len(self._shelves) > _MAX_SHELVES:
                self._shelves.popitem(last=False)
        self._shelves.move_to_end(kind)
        if shelf.largest is None:
            shelf.largest = np.full(self._table.size, _NO_VOLUME, dtype=np.int64)
            for terms in shelf.pools:
                self._show(shelf, terms)
        return shelf

    def _show(self, shelf: _Shelf, terms: Terms) -> None:
        """Let the rows that this pool reaches know of it."""
        if shelf.largest is None or not (pool := shelf.pools.get(terms)):
            return
        rows = self._rows_of(terms)
        shelf.largest[rows] = np.maximum(shelf.largest[rows], pool[-1].size)
        if terms not in self._located:
            self._located.add(terms)
            self._overlaps.clear()
            for row in rows.tolist():
                self._terms_at.setdefault(row, []).append(terms)

    def _overlapping(self, terms: Terms) -> set[Terms]:
        """The pools that share a node with this one, itself included."""
        if terms not in self._overlaps:
            rows = self._rows_of(terms).tolist()
            self._overlaps[terms] = {other for row in rows for other in self._terms_at[row]}
        return self._overlaps[terms]


def _suits(volume: Volume, kind: _Kind) -> bool:
    flavour, access_modes, selector = kind
    return (
        volume.flavour == flavour
        and access_modes <= volume.access_modes
        and matches(selector, volume.labels)
    )


def _order(volume: Volume) -> tuple[int, str]:
    return volume.size, volume.name
