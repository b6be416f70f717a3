"""Counts of pods by node, and by the domains of a node label."""

from collections import OrderedDict
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from scheduler.model.shape import Constraints, Spread
from scheduler.nodes.columns import Column, Mask
from scheduler.nodes.table import Host, NodeTable

# Each costs up to eight bytes for every node. One that was dropped is rebuilt from its tally.
_MAX_VIEWS = 256


class Domains:
    """A partition of the nodes. Code 0 is for those outside it."""

    def __init__(self, codes: NDArray[np.intp], size: int = 0) -> None:
        self.codes = codes
        self.size = size or int(codes.max()) + 1
        self.outside: Mask = codes == 0
        self.existing = np.bincount(codes).nonzero()[0]
        self.existing = self.existing[self.existing > 0]


class Tally:
    """How many pods of some kind each node holds."""

    __slots__ = ("by_host", "views")

    def __init__(self) -> None:
        self.by_host: dict[Host, int] = {}
        self.views: dict[Domains, Column] = {}

    def add(self, host: Host, change: int) -> None:
        if count := self.by_host.get(host, 0) + change:
            self.by_host[host] = count
        else:
            del self.by_host[host]
        if host.node is not None:
            for domains, counts in self.views.items():
                if code := domains.codes[host.row]:
                    counts[code] += change


class Topology:
    """Holds the views in use, which stay current as pods come and go, while the filters last."""

    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._views: OrderedDict[tuple[Tally, Domains], None] = OrderedDict()
        self.domains = lru_cache(maxsize=64)(self._domains)
        self._counted = lru_cache(maxsize=64)(self._domains_among)

    def nodes_changed(self) -> None:
        while self._views:
            self._drop_oldest()
        self.domains.cache_clear()
        self._counted.cache_clear()

    def forget(self, tally: Tally) -> None:
        for domains in tally.views:
            del self._views[tally, domains]
        tally.views.clear()

    def counts(self, tally: Tally, domains: Domains) -> Column:
        """By domain code. Nodes outside the partition count nothing."""
        counts = tally.views.get(domains)
        if counts is not None:
            self._views.move_to_end((tally, domains))
            return counts
        hosts = [host for host in tally.by_host if host.node is not None]
        counts = tally.views[domains] = np.zeros(domains.size, dtype=np.int64)
        codes = domains.codes[[host.row for host in hosts]]
        np.add.at(counts, codes, [tally.by_host[host] for host in hosts] or 0)
        counts[0] = 0
        self._views[tally, domains] = None
        if len(self._views) > _MAX_VIEWS:
            self._drop_oldest()
        return counts

    def near(self, tally: Tally, key: str | None) -> Mask:
        """The nodes that share a domain of this label with a counted pod."""
        domains = self.domains(key)
        return (self.counts(tally, domains) > 0).take(domains.codes)

    def spread_domains(
        self, spread: Spread, siblings: tuple[Spread, ...], constraints: Constraints
    ) -> Domains:
        """Of the nodes that have every sibling's key and pass the spread's node policies."""
        selection = Constraints(constraints.node_selector, constraints.node_terms)
        return self._counted(
            spread.key,
            tuple([sibling.key for sibling in siblings]),
            selection if spread.honours_affinity else None,
            Constraints(tolerations=constraints.tolerations) if spread.honours_taints else None,
        )

    def _domains(self, key: str | None) -> Domains:
        """With no key, each node is a domain."""
        return Domains(self._table.filters().codes(key))

    def _domains_among(
        self,
        key: str,
        keys: tuple[str, ...],
        selection: Constraints | None,
        tolerating: Constraints | None,
    ) -> Domains:
        filters, codes = self._table.filters(), self.domains(key).codes.copy()
        for other in keys:
            codes[self.domains(other).outside] = 0
        if selection:
            codes[~filters.selected(selection)] = 0
        for _, barred in filters.untolerated(tolerating) if tolerating else ():
            codes[barred] = 0
        # Of the same size, so that its counts can be read by the codes of the whole partition.
        return Domains(codes, self.domains(key).size)

    def _drop_oldest(self) -> None:
        (tally, domains), _ = self._views.popitem(last=False)
        del tally.views[domains]
