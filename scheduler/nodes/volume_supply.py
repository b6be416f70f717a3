"""What each storage class can give on each node: free volumes, and room for new ones."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from scheduler.model.shape import Constraints
from scheduler.model.storage import Capacity, Volume
from scheduler.nodes.columns import Column, Mask
from scheduler.nodes.free_volumes import FreeVolumes, Terms
from scheduler.nodes.table import NodeTable

V = TypeVar("V")


class Supply:
    def __init__(self, table: NodeTable) -> None:
        self._table = table
        # By class, for those that have any.
        self.free: dict[str, FreeVolumes] = {}
        # Volumes whose claimRef names a claim, by that claim.
        self.reserved: dict[str, dict[str, Volume]] = {}
        self._capacities: dict[str, dict[str, Capacity]] = {}
        # By node name, the plugins that it has replaced with CSI drivers.
        self._migrated: dict[str, frozenset[str]] = {}
        # These go by row, so they last until a node comes or goes, or changes one of `_keys`.
        self._rows: dict[Terms, NDArray[np.intp]] = {}
        self._keys: set[str] = set()
        self._largest: dict[str, Column] = {}
        self._has_migrated: dict[str, Mask] = {}

    def nodes_changed(self) -> None:
        for cache in (self._rows, self._keys, self._largest, self._has_migrated):
            cache.clear()
        for free in self.free.values():
            free.nodes_changed()

    def reads(self, label_keys: Iterable[str]) -> bool:
        return not self._keys.isdisjoint(label_keys)

    def offer(self, volume: Volume) -> None:
        if volume.claim:
            self.reserved.setdefault(volume.claim, {})[volume.name] = volume
            return
        if volume.storage_class not in self.free:
            self.free[volume.storage_class] = FreeVolumes(self._table, self._rows_of)
        self.free[volume.storage_class].add(volume)

    def withdraw(self, volume: Volume) -> None:
        if volume.claim:
            _take_out(self.reserved, volume.claim, volume.name)
        elif free := self.free.get(volume.storage_class):
            free.discard(volume.name)
            if not free.by_name:
                del self.free[volume.storage_class]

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
        rows = self._rows.get(terms)
        if rows is None:
            rows = self._rows[terms] = self.reached(terms).nonzero()[0]
            self._keys.update(each.key for term in terms or () for each in term.match_expressions)
        return rows


def _take_out(groups: dict[str, dict[str, V]], key: str, name: str) -> None:
    if name not in groups.get(key, ()):
        return
    del groups[key][name]
    if not groups[key]:
        del groups[key]
