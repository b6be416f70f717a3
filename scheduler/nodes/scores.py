"""Ranks suitable nodes by a pod's preferences, with kube-scheduler's weights."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from scheduler.model.objects import Pod
from scheduler.model.shape import Preferences, Stance
from scheduler.nodes.neighbours import Neighbours
from scheduler.nodes.table import NodeTable
from scheduler.nodes.topology import Tally, Topology

Rows = NDArray[np.intp]
Scores = NDArray[np.floating]

_TAINTS, _NODE_AFFINITY, _POD_AFFINITY, _SPREAD = 3, 2, 2, 2
_NONE = Preferences()
# Sums of the same parts in another order must still tie.
_TOLERANCE = 1e-9


class Scorer:
    def __init__(self, table: NodeTable, neighbours: Neighbours, topology: Topology) -> None:
        self._table = table
        self._neighbours = neighbours
        self._topology = topology

    def best(self, rows: Rows, pod: Pod, stances: Sequence[tuple[Stance, Tally]]) -> Rows:
        """The rows with the highest score. `stances` are those of other pods towards this one."""
        parts = list(self._parts(rows, pod, stances)) if len(rows) > 1 else []
        if not parts:
            return rows
        total = sum(parts[1:], parts[0])
        return rows.compress(total >= total.max() - _TOLERANCE)

    def _parts(
        self, rows: Rows, pod: Pod, stances: Sequence[tuple[Stance, Tally]]
    ) -> Iterator[Scores]:
        """Each runs from 0 to its weight, give or take a constant."""
        filters, preferences = self._table.filters(), pod.preferences or _NONE
        if filters.has_soft_taints:
            yield _share_of_most(
                filters.soft_taints(pod.shape.constraints.tolerations).take(rows), -_TAINTS
            )
        if preferences.node_terms:
            yield _share_of_most(
                filters.preferred(preferences.node_terms).take(rows), _NODE_AFFINITY
            )
        own = [(each, self._neighbours.selected[each.selector]) for each in preferences.stances]
        pulls = [
            self._counts(tally, stance.key, rows) * stance.weight
            for stance, tally in (*own, *stances)
            if stance.weight and tally.by_host
        ]
        if pulls:
            pull = sum(pulls[1:], pulls[0])
            yield _share_of_most(pull - pull.min(), _POD_AFFINITY)
        if preferences.spreads:
            yield self._spread(rows, pod, preferences)

    def _counts(self, tally: Tally, key: str, rows: Rows) -> NDArray[np.int64]:
        domains = self._topology.domains(key)
        return self._topology.counts(tally, domains).take(domains.codes.take(rows))

    def _spread(self, rows: Rows, pod: Pod, preferences: Preferences) -> Scores:
        crowding, counted = np.zeros(len(rows)), np.ones(len(rows), dtype=np.bool_)
        for spread in preferences.spreads:
            domains = self._topology.spread_domains(
                spread, preferences.spreads, pod.shape.constraints
            )
            counts = self._topology.counts(self._neighbours.selected[spread.selector], domains)
            codes = domains.codes.take(rows)
            counted &= codes > 0
            # One pod more matters more where there are many domains to choose from.
            weight = math.log(len(domains.existing) + 2)
            crowding += (counts * weight + (spread.max_skew - 1)).take(codes)
        if counted.all():
            # The same scores less a constant, in a third of the passes.
            return crowding * (-_SPREAD / (float(crowding.max()) or 1))
        # A node that lacks one of the labels comes last.
        among = crowding[counted]
        if not len(among):
            return crowding * 0
        least, most = among.min(), among.max()
        scores: Scores = (1 + (least - crowding) / (most or 1)) * counted * _SPREAD
        return scores


def _share_of_most(values: NDArray[np.int64], weight: int) -> Scores:
    return values * (weight / (int(values.max()) or 1))
