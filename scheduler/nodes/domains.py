"""Where many pods could go together, judged by room and by the nodes' specs alone."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from scheduler.model.shape import Constraints, Shape, Toleration
from scheduler.nodes.columns import Mask
from scheduler.nodes.table import NodeTable

# Each shape with the number of pods that have it, the most numerous first.
Parts = Sequence[tuple[Shape, int]]

# More than any node runs, so that a roomy node never ties with a tight one.
_MANY = 2**20
# The taints of nodes that are unwell, on their way out, or kept for the control plane.
_OUT_OF_SERVICE = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node-role.kubernetes.io/",
    "karpenter.sh/",
    "ToBeDeletedByClusterAutoscaler",
)


class DomainsOf:
    """The domains of one node label, as far as they lie within some nodes."""

    def __init__(self, table: NodeTable, key: str, within: Mask | None) -> None:
        self._table = table
        codes = table.filters().codes(key)
        self._codes = codes if within is None else codes * within

    def roomy(self, parts: Parts, tightest_first: bool = True) -> Iterator[Mask]:
        """Those with room for each part."""
        room = [self._room(shape) for shape, _ in parts]
        suits = np.logical_and.reduce([r >= n for r, (_, n) in zip(room, parts, strict=True)])
        return self._in_order(suits, room[0] if tightest_first else -room[0])

    def large(self, parts: Parts) -> Iterator[Mask]:
        """Those that would do if they were empty, the roomiest first."""
        shape, count = parts[0]
        return self._in_order(self._room(shape, if_empty=True) >= count, -self._room(shape))

    def fewest(self, parts: Parts) -> Mask:
        """The roomiest together, as many as the first part needs."""
        shape, count = parts[0]
        room = self._room(shape)
        order = (-room).argsort(kind="stable")
        chosen = order[: int(np.searchsorted(room[order].cumsum(), count)) + 1]
        return np.isin(self._codes, chosen[chosen > 0])

    def _room(self, shape: Shape, if_empty: bool = False) -> NDArray[np.intp]:
        room = np.bincount(self._codes, self._table.copies(shape, _MANY, if_empty))
        room[0] = 0
        return room

    def _in_order(self, suits: Mask, rank: NDArray[np.intp]) -> Iterator[Mask]:
        candidates = suits.nonzero()[0]
        for code in candidates[rank[candidates].argsort(kind="stable")].tolist():
            yield self._codes == code


def in_service(table: NodeTable) -> Constraints:
    """Admits every node that some job's pods might be meant for."""
    keys = (key for key, _ in table.filters().untolerated(Constraints()))
    tolerated = (key for key in keys if not key.startswith(_OUT_OF_SERVICE))
    return Constraints(tolerations=tuple(Toleration(key, "Exists") for key in tolerated))
