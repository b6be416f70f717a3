"""The nodes as columns: which one a pod goes to, or why none will do."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from scheduler.model.account import Account, Holder
from scheduler.model.objects import Node
from scheduler.model.refusal import Refusal, lack_of, no_node, no_node_for
from scheduler.model.resources import CPU, MAX_AMOUNT, MEMORY, PODS, Resources
from scheduler.model.shape import Request, Shape
from scheduler.nodes.columns import Column, Columns, Mask
from scheduler.nodes.failure import Failure
from scheduler.nodes.filters import Filters

# A node's place in the order is one integer: its score, then its rank by name.
_RANK_BITS = 20
_RANK_MASK = 2**_RANK_BITS - 1
_SCORE_STEPS = 2**36
_MAX_USAGE = 32.0
_LAST = np.iinfo(np.int64).max
_MAX_CAUSES = 8


class Host(Account):
    """A node's account. It outlives the Node object for as long as pods name it."""

    __slots__ = ("node", "occupants", "row", "weights")

    def __init__(self, name: str) -> None:
        super().__init__(Holder.NODE, name)
        self.node: Node | None = None
        # The UIDs that are charged to it.
        self.occupants: dict[str, None] = {}
        self.row = -1
        # Usage is the sum of used * weight, so each weight is already divided by capacity.
        self.weights: list[tuple[str, float]] = []

    @property
    def open_capacity(self) -> Resources:
        return {name: amount - self.withheld.get(name, 0) for name, amount in self.max.items()}

    def has_room(self, request: Request) -> bool:
        """Reserved or not."""
        used, capacity = self.used, self.max
        return all(used.get(name, 0) + n <= capacity.get(name, 0) for name, n in request)


class NodeTable:
    def __init__(self) -> None:
        self.hosts: dict[str, Host] = {}
        self.capacity: Counter[str] = Counter()
        self._free: Columns[Host] = Columns()
        self._weights: Mapping[str, float] = {CPU: 1.0, MEMORY: 1.0}
        self._direction = 1
        self._names: list[str] = []
        self._order: Column = np.full(len(self._free.items), _LAST, dtype=np.int64)
        # Rebuilt on demand, so that a burst of node changes is paid for once.
        self._filters: Filters | None = None
        self._capacities: dict[str, Column] = {}
        self._reserved: dict[Host, None] = {}
        # While a preemptor searches, the reserved nodes that it must leave alone.
        self.closed: Mapping[Host, Resources] = {}

    def __len__(self) -> int:
        return len(self._free.rows)

    @property
    def size(self) -> int:
        """The length of every mask and column."""
        return len(self._free.items)

    def row_of(self, name: str) -> int | None:
        host = self.hosts.get(name)
        return host.row if host and host.node else None

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            self.hosts[name] = Host(name)
        return self.hosts[name]

    def keeps_filters(self, node: Node) -> bool:
        """Whether the filters, and all that was derived from them, would outlast `put`."""
        row = self.row_of(node.name)
        return row is not None and self._filters is not None and self._filters.hold_for(row, node)

    def put(self, node: Node) -> Host:
        host = self.host(node.name)
        if self.keeps_filters(node):
            self.filters().follow(host.row, node)
        else:
            self._filters = None
        if host.node is None:
            self._add_row(host)
        self.capacity.subtract(host.max)
        host.node = node
        host.max = {name: min(amount, MAX_AMOUNT) for name, amount in node.allocatable.items()}
        self.capacity.update(host.max)
        self._free.clear(host.row)
        for name in host.max:
            self._free.column(name)
        self._capacities.clear()
        self._weigh(host)
        self.refresh(host)
        return host

    def remove(self, name: str) -> None:
        host = self.hosts.get(name)
        if host is None or host.node is None:
            return
        self.capacity.subtract(host.max)
        self._free.remove(host)
        rank = bisect_left(self._names, name)
        del self._names[rank]
        self._order[host.row] = _LAST
        self._shift_ranks(rank, -1)
        host.node, host.max, host.withheld = None, {}, {}
        self._reserved.pop(host, None)
        self._filters = None
        self.refresh(host)

    def set_order(self, binpacking: bool, weights: Mapping[str, float]) -> None:
        direction = -1 if binpacking else 1
        if (direction, weights) == (self._direction, self._weights):
            return
        self._direction, self._weights = direction, weights
        for host in self._free.rows:
            self._weigh(host)
            self.refresh(host)

    def withhold(self, host: Host, amounts: Resources) -> None:
        """The columns then show only the room that is open to all."""
        host.withheld = amounts
        self._reserved.pop(host, None)
        if host.node:
            self._reserved.update({host: None} if amounts else {})
            self.refresh(host)

    def refresh(self, host: Host) -> None:
        """Bring the columns up to date with the host's account."""
        used = host.used
        if host.node is None:
            if not used.get(PODS):
                del self.hosts[host.name]
            return
        row, free = host.row, self._free.amounts
        for name, capacity in (host.open_capacity if host.withheld else host.max).items():
            left = capacity - used.get(name, 0)
            free[name][row] = left if left > 0 else 0
        self._order[row] = self._score(host) + (self._order.item(row) & _RANK_MASK)

    def find(self, shape: Shape) -> Host | None:
        """The first node in order whose spec suits the shape and that has room for it."""
        order = self._order
        eligible = self.filters().eligible(shape.constraints)
        # The first node of all is nearly always the answer when nodes are filled evenly.
        row = int(order.argmin())
        host = self._free.items[row]
        if host is not None and eligible[row]:
            used, capacity = host.used, host.open_capacity if host.withheld else host.max
            for name, amount in shape.request:
                if used.get(name, 0) + amount > capacity.get(name, 0):
                    break
            else:
                return host
        return self.first_of(self.with_room(shape, eligible).nonzero()[0])

    def suits(self, host: Host, shape: Shape) -> bool:
        """Whether this one node's spec suits the shape, and it has room, reserved or not."""
        if host.node is None or not self.filters().eligible(shape.constraints)[host.row]:
            return False
        return host.has_room(shape.request) and host not in self.closed

    def copies(self, shape: Shape, at_most: int, if_empty: bool = False) -> Column:
        """For how many pods of this shape each node has room."""
        copies = self.filters().eligible(shape.constraints) * at_most
        for name, amount in shape.request:
            room = self._capacity_of(name) if if_empty else self._free_of(name)
            copies = np.minimum(copies, room // min(amount, MAX_AMOUNT))
        return copies

    def could_hold(self, total: Resources, among: Mask | None) -> bool:
        """Whether the free room of these nodes adds up to this much."""
        nodes = self._free.live if among is None else among
        return all(self._free_of(name)[nodes].sum(dtype=float) >= n for name, n in total.items())

    def tightest(self, shape: Shape, among: Mask) -> Host | None:
        """Of nodes that have room, the one that would have the least of it left."""
        rows = among.nonzero()[0]
        left = sum(self._free_of(name).take(rows) / n for name, n in shape.request if name != PODS)
        return self.first_of(rows[left == np.min(left)] if np.size(left) > 1 else rows)

    def nearest_to_fitting(
        self, shape: Shape, among: Mask, leaving: Mapping[Account, Resources]
    ) -> list[Host]:
        """The nodes that could hold the shape, those that would lack the least first."""
        rows = (among & (self.copies(shape, 1, if_empty=True) > 0)).nonzero()[0]
        emptying = [each for each in leaving if isinstance(each, Host) and each.node]
        lack = np.zeros(self.size)
        for name, amount in shape.request:
            free = self._free_of(name).copy()
            for host in emptying:
                used = host.used.get(name, 0) - leaving[host].get(name, 0)
                free[host.row] = max(0, host.max.get(name, 0) - used)
            lack = np.maximum(lack, 1 - free / amount)
        order = np.lexsort((self._order.take(rows) & _RANK_MASK, lack.take(rows)))
        return list(filter(None, map(self._free.items.__getitem__, rows[order].tolist())))

    def hosts_among(self, nodes: Mask) -> list[Host]:
        return list(filter(None, map(self._free.items.__getitem__, nodes.nonzero()[0].tolist())))

    def nearest_room(self, wanted: Resources, among: Mask) -> dict[str, int] | None:
        """As much of each amount as the node has free that falls least short of them all."""
        rows = among.nonzero()[0]
        if not len(rows):
            return None
        free = {name: np.minimum(self._free_of(name).take(rows), n) for name, n in wanted.items()}
        best = np.minimum.reduce([free[name] / n for name, n in wanted.items()]).argmax()
        return {name: int(column[best]) for name, column in free.items()}

    def first_of(self, rows: NDArray[np.intp]) -> Host | None:
        return self._free.items[rows[self._order.take(rows).argmin()]] if len(rows) else None

    def explain(
        self, shape: Shape, before_room: Sequence[Failure], after_room: Sequence[Failure]
    ) -> Refusal:
        """Count the nodes by the first rule that bars the shape from them."""
        causes: Counter[str] = Counter()
        left = self._free.live.copy()

        def count(words: str, barred: Mask | None) -> None:
            assert barred is not None
            if nodes := int(np.count_nonzero(left & barred)):
                listed = words in causes or len(causes) < _MAX_CAUSES
                causes[words if listed else "node(s) had other obstacles"] += nodes
                left[barred] = False

        for failure in after_room:
            if failure.barred is None:
                return no_node_for(len(self), failure.words)
        for words, barred in self.filters().failures(shape.constraints):
            count(words, barred)
        for failure in before_room:
            count(failure.words, failure.barred)
        if reserved := [host.row for host in self._reserved if host.has_room(shape.request)]:
            barred = np.zeros_like(left)
            barred[reserved] = True
            count("node(s) were reserved", barred & ~self.with_room(shape, left))
        short, suitable = [], left.copy()
        for failure in after_room:
            suitable[failure.barred] = False
        for name, amount in shape.request if left.any() else ():
            if nodes := int(np.count_nonzero(self._free_of(name)[left] < amount)):
                causes[lack_of(name)] = nodes
                # A node may have enough of this, and lack another resource.
                if suitable.any() and (most := self.most_free_among(suitable, name)) < amount:
                    short.append((name, amount, most))
        left = self.with_room(shape, left) if after_room else left
        for failure in after_room:
            count(failure.words, failure.barred)
        return no_node(len(self), causes, short)

    def filters(self) -> Filters:
        if self._filters is None:
            nodes = [host.node if host else None for host in self._free.items]
            self._filters = Filters(nodes, self._free.live)
        return self._filters

    def most_free(self, rows: list[int], resources: Iterable[str]) -> dict[str, int]:
        return {name: int(self._free_of(name).take(rows).max()) for name in resources}

    def most_free_among(self, nodes: Mask, resource: str) -> int:
        return int((self._free_of(resource) * nodes).max())

    def mean_per_pod(self, nodes: Mask, resource: str) -> float:
        amount, pods = (
            (self._capacity_of(name) - self._free_of(name))[nodes].sum(dtype=float)
            for name in (resource, PODS)
        )
        return float(amount / max(1.0, pods))

    def _capacity_of(self, name: str) -> Column:
        if name not in self._free.amounts:
            return self._free_of(name)
        if name not in self._capacities:
            amounts = [host.max.get(name, 0) if host else 0 for host in self._free.items]
            self._capacities[name] = np.array(amounts, dtype=np.int64)
        return self._capacities[name]

    def _free_of(self, name: str) -> Column:
        # Names come from pods, and must not add columns.
        column = self._free.amounts.get(name)
        return column if column is not None else np.zeros(len(self._free.items), dtype=np.int64)

    def with_room(self, shape: Shape, mask: Mask) -> Mask:
        for name, amount in shape.request:
            mask = mask & (self._free_of(name) >= amount)
        return mask

    def _weigh(self, host: Host) -> None:
        weights = {name: w for name, w in self._weights.items() if w and host.max.get(name)}
        total = sum(weights.values())
        host.weights = [(name, w / total / host.max[name]) for name, w in weights.items()]

    def _score(self, host: Host) -> int:
        usage, used = 0.0, host.used
        for name, weight in host.weights:
            usage += used.get(name, 0) * weight
        score = round((usage if usage < _MAX_USAGE else _MAX_USAGE) * _SCORE_STEPS)
        return self._direction * score << _RANK_BITS

    def _add_row(self, host: Host) -> None:
        rank = bisect_left(self._names, host.name)
        self._names.insert(rank, host.name)
        self._shift_ranks(rank, 1)
        host.row = self._free.add(host)
        if missing := len(self._free.items) - len(self._order):
            self._order = np.pad(self._order, (0, missing), constant_values=_LAST)
        self._order[host.row] = rank

    def _shift_ranks(self, first: int, step: int) -> None:
        self._order += step * (self._free.live & (self._order & _RANK_MASK >= first))
