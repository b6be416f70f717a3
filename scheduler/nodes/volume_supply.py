"""What each storage class can give on each node: free volumes, and room for new ones."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from scheduler.model.labels import NodeTerm
from scheduler.model.shape import Constraints
from scheduler.model.storage import Capacity, Volume
from scheduler.nodes.columns import Column, Mask
from scheduler.nodes.table import NodeTable

K = TypeVar("K")
V = TypeVar("V")
Terms = tuple[NodeTerm, ...] | None
# Free volumes that reach the same nodes.
Pool = dict[str, Volume]


class _Reach:
    """The pools of one class, by the rows that they reach."""

    def __init__(self, size: int) -> None:
        self.volumes = np.zeros(size, dtype=np.int64)
        self.terms: defaultdict[int, list[Terms]] = defaultdict(list)
        self.known: set[Terms] = set()


class Supply:
    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._pools: dict[str, dict[Terms, Pool]] = {}
        # Volumes whose claimRef names a claim, by that claim.
        self.reserved: dict[str, Pool] = {}
        self._capacities: dict[str, dict[str, Capacity]] = {}
        # By node name, the plugins that it has replaced with CSI drivers.
        self._migrated: dict[str, frozenset[str]] = {}
        # These go by row, so they last until a node changes.
        self._rows: dict[Terms, NDArray[np.intp]] = {}
        self._reach: dict[str, _Reach] = {}
        self._largest: dict[str, Column] = {}
        self._has_migrated: dict[str, Mask] = {}

    def nodes_changed(self) -> None:
        for cache in (self._rows, self._reach, self._largest, self._has_migrated):
            cache.clear()

    def offer(self, volume: Volume) -> None:
        if volume.claim:
            self.reserved.setdefault(volume.claim, {})[volume.name] = volume
            return
        pools = self._pools.setdefault(volume.storage_class, {})
        pools.setdefault(volume.node_terms, {})[volume.name] = volume
        if reach := self._reach.get(volume.storage_class):
            self._extend(reach, volume.node_terms, 1)

    def withdraw(self, volume: Volume) -> None:
        if volume.claim:
            _take_out(self.reserved, volume.claim, volume.name)
            return
        pools = self._pools.get(volume.storage_class, {})
        if _take_out(pools, volume.node_terms, volume.name):
            if not pools:
                del self._pools[volume.storage_class]
                self._reach.pop(volume.storage_class, None)
            elif reach := self._reach.get(volume.storage_class):
                self._extend(reach, volume.node_terms, -1)

    def has_free_volume(self, storage_class: str) -> Mask | None:
        """None if no node has."""
        return self._reach_of(storage_class).volumes > 0 if storage_class in self._pools else None

    def free_volumes(self, storage_class: str, row: int) -> Iterator[Volume]:
        if pools := self._pools.get(storage_class):
            for terms in self._reach_of(storage_class).terms.get(row, ()):
                yield from pools.get(terms, {}).values()

    def replace_capacity(self, old: Capacity | None, new: Capacity | None) -> None:
        if old:
            _take_out(self._capacities, old.storage_class, old.name)
            self._largest.pop(old.storage_class, None)
        if new:
            self._capacities.setdefault(new.storage_class, {})[new.name] = new
            self._largest.pop(new.storage_class, None)

    def largest_new_volume(self, storage_class: str) -> Column:
        if storage_class not in self._largest:
            largest = self._largest[storage_class] = np.full(self._table.size, -1, dtype=np.int64)
            capacities = self._capacities.get(storage_class, {}).values()
            for capacity in sorted(capacities, key=lambda each: each.largest_volume):
                largest[self._rows_of(capacity.node_terms)] = capacity.largest_volume
        return self._largest[storage_class]

    def reached(self, terms: Terms) -> Mask:
        return self._table.filters().selected(Constraints(node_terms=terms))

    def set_migrated(self, node: str, plugins: frozenset[str]) -> frozenset[str]:
        """Returns the plugins for which this is a change."""
        changed = self._migrated.pop(node, frozenset()) ^ plugins
        if plugins:
            self._migrated[node] = plugins
        for plugin in changed:
            self._has_migrated.pop(plugin, None)
        return changed

    def reached_by_bound(self, volume: Volume) -> Mask:
        if volume.migrated_terms is None:
            return self.reached(volume.node_terms)
        if volume.plugin not in self._has_migrated:
            mask = self._has_migrated[volume.plugin] = np.zeros(self._table.size, dtype=np.bool_)
            for node, plugins in self._migrated.items():
                if volume.plugin in plugins and (row := self._table.row_of(node)) is not None:
                    mask[row] = True
        has_migrated = self._has_migrated[volume.plugin]
        return np.where(
            has_migrated, self.reached(volume.migrated_terms), self.reached(volume.node_terms)
        )

    def _rows_of(self, terms: Terms) -> NDArray[np.intp]:
        if terms not in self._rows:
            self._rows[terms] = self.reached(terms).nonzero()[0]
        return self._rows[terms]

    def _reach_of(self, storage_class: str) -> _Reach:
        if storage_class not in self._reach:
            reach = self._reach[storage_class] = _Reach(self._table.size)
            for terms, pool in self._pools[storage_class].items():
                self._extend(reach, terms, len(pool))
        return self._reach[storage_class]

    def _extend(self, reach: _Reach, terms: Terms, volumes: int) -> None:
        rows = self._rows_of(terms)
        reach.volumes[rows] += volumes
        if terms not in reach.known:
            reach.known.add(terms)
            for row in rows.tolist():
                reach.terms[row].append(terms)


def _take_out(groups: dict[K, dict[str, V]], key: K, name: str) -> bool:
    if name not in groups.get(key, ()):
        return False
    del groups[key][name]
    if not groups[key]:
        del groups[key]
    return True
