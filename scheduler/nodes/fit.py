"""Every rule and preference together: the node for a pod, or why there is none."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from scheduler.model.gang import Template
from scheduler.model.labels import PodSelector
from scheduler.model.objects import Node, Pod
from scheduler.model.refusal import Refusal, no_node_for
from scheduler.model.shape import Crowd, Needs, Shape, Spread, Stance
from scheduler.model.storage import VolumePlan
from scheduler.nodes.columns import Mask
from scheduler.nodes.failure import Change, Failure
from scheduler.nodes.filters import named_nodes, relabelled
from scheduler.nodes.neighbours import Neighbours, Occupant
from scheduler.nodes.pod_rules import PodRules
from scheduler.nodes.scores import Scorer
from scheduler.nodes.storage import Storage
from scheduler.nodes.table import Host, NodeTable
from scheduler.nodes.topology import Tally, Topology
from scheduler.nodes.volume_rules import VolumeCheck

Stances = Sequence[tuple[Stance, Tally]]


class Choice(Struct, frozen=True, gc=False):
    host: Host
    # The claims that must be bound before the pod is.
    volumes: tuple[VolumePlan, ...] = ()


class Fit:
    def __init__(
        self,
        table: NodeTable,
        occupants: Mapping[str, Occupant],
        announce: Callable[[Hashable], None],
    ) -> None:
        """`announce` hears of each change that a `Failure` may wait for."""
        self.table = table
        self._announce = announce
        self._topology = Topology(table)
        self.neighbours = Neighbours(occupants, self._topology, announce)
        self.storage = Storage(table, announce)
        self._rules = PodRules(self.neighbours, self._topology)
        self._scorer = Scorer(table, self.neighbours, self._topology)

    def put_node(self, node: Node) -> Host:
        old = self.table.host(node.name).node
        if old is None or self.storage.supply.reads(relabelled(old, node)):
            self._nodes_changed()
        elif not self.table.keeps_filters(node):
            self._topology.nodes_changed()
            self._announce(Change.NODES)
        return self.table.put(node)

    def remove_node(self, name: str) -> None:
        self._nodes_changed()
        self.table.remove(name)

    def count(self, pod: Pod, host: Host, change: int) -> None:
        """A pod has come to a node (1) or left it (-1)."""
        if pod.presence or self.neighbours.is_indexed:
            self.neighbours.count(pod, host, change)
        if pod.presence:
            self.storage.attachments.count_pod(pod.presence, host.name, change)

    def with_stances(self, pod: Pod, shape: Shape) -> tuple[Shape, Stances]:
        """The shape with the anti-affinity that bars this pod, and all stances towards it.

        Labels are no part of a shape, since most pods have one of their own. Pods of one shape
        part only here, when something that runs tells them apart.
        """
        if not self.neighbours.stances:
            return shape, ()
        stances = list(self.neighbours.stances_on(pod))
        bars = {stance for stance, _ in stances if stance.weight is None}
        if not bars:
            return shape, stances
        needs = shape.needs or Needs(pod.namespace)
        if not bars <= needs.barred_by:
            shape = replace(shape, needs=replace(needs, barred_by=frozenset(bars)))
        return shape, stances

    def choose(
        self,
        pod: Pod,
        shape: Shape,
        stances: Stances,
        among: Mask | None = None,
        packed: bool = False,
    ) -> Choice | None:
        """With `packed`, the tightest fit goes before preferences and the node order."""
        table = self.table
        if among is None and not (shape.needs or pod.preferences or stances or packed):
            host = table.find(shape)
            if host is None or not (host.node and host.node.soft_taints):
                return Choice(host) if host else None
        volumes = self._volumes(shape)
        mask = table.filters().eligible(shape.constraints)
        mask = table.with_room(shape, mask if among is None else mask & among)
        for failure in self._failures(shape, volumes):
            if failure.barred is None:
                return None
            mask = mask & ~failure.barred
        host = table.tightest(shape, mask) if packed else self._best(mask, pod, stances)
        if host is None or volumes is None:
            return Choice(host) if host else None
        plans = volumes.plan(host.row)
        if plans is None:
            host = self._best(mask & ~volumes.unplannable(mask), pod, stances)
            plans = volumes.plan(host.row) if host else None
        return Choice(host, plans) if host and plans is not None else None

    def check(self, pod: Pod, host: Host, needs_room: bool = True) -> Choice | None:
        """The verdict on one node."""
        shape, _ = self.with_stances(pod, pod.shape)
        if not self.table.suits(host, shape if needs_room else Shape((), shape.constraints)):
            return None
        volumes = self._volumes(shape)
        for failure in self._failures(shape, volumes):
            if failure.barred is None or failure.barred[host.row]:
                return None
        plans = volumes.plan(host.row) if volumes else ()
        return None if plans is None else Choice(host, plans)

    def curable(self, shape: Shape) -> Mask:
        """At least the nodes that would do if some pods left."""
        mask = self.table.filters().eligible(shape.constraints)
        for failure in self._failures(shape, self._volumes(shape)):
            if failure.barred is None:
                return mask & False
            if not any(type(each) is tuple and each[0] is Change.FEWER for each in failure.wake_on):
                mask = mask & ~failure.barred
        return mask

    def concerns(self, shape: Shape, other: Pod) -> bool:
        """Whether the other pod could bar the shape from a node, room aside."""
        needs, presence = shape.needs, other.presence
        if needs is None:
            return False
        if presence and (
            not needs.barred_by.isdisjoint(presence.stances)
            or not set(presence.tokens).isdisjoint((*needs.ports, *needs.exclusive_disks))
            or ((needs.mounts or needs.disks) and (presence.claims or presence.disks))
        ):
            return True
        rules: tuple[Stance | Spread, ...] = (*needs.anti_affinity, *needs.spreads)
        return any(self.neighbours.selects(rule.selector, other) for rule in rules)

    def prospects(self, shape: Shape) -> tuple[Mask, list[Hashable]]:
        """The nodes that need only room, and the changes that could add to them."""
        if isinstance(shape, Crowd):
            return self._prospects_together(shape)
        mask = self.table.filters().eligible(shape.constraints)
        eligible = mask
        wake_on: list[Hashable] = [Change.NODES]
        for failure in self._exact_failures(shape):
            if failure.barred is None:
                return mask & False, list(failure.wake_on)
            if (eligible & failure.barred).any():
                mask = mask & ~failure.barred
                wake_on += failure.wake_on
        return mask, wake_on

    def explain(self, shape: Shape) -> Refusal:
        if named_nodes(shape.constraints) == set():
            return no_node_for(len(self.table), "pod affinity terms conflict")
        ports = list(self._rules.ports(shape.needs)) if shape.needs else []
        return self.table.explain(shape, ports, list(self._exact_failures(shape)))

    def _prospects_together(self, crowd: Crowd) -> tuple[Mask, list[Hashable]]:
        """Its pods bar each other, so a rule that bars none of them now may still be the cause."""
        masks = [self.table.filters().eligible(part.constraints) for part in crowd.parts]
        wake_on: list[Hashable] = [Change.NODES]
        for part in crowd.parts:
            for failure in self._failures(part, self._volumes(part)):
                wake_on += failure.wake_on
        return np.logical_or.reduce(masks), wake_on

    def _volumes(self, shape: Shape) -> VolumeCheck | None:
        needs = shape.needs
        uses_storage = needs and (needs.mounts or needs.disks)
        return VolumeCheck(needs, self.storage, self.table) if needs and uses_storage else None

    def _failures(
        self, shape: Shape, volumes: VolumeCheck | None, exact_among: Mask | None = None
    ) -> Iterator[Failure]:
        """In kube-scheduler's order, which decides the cause that a node is counted under."""
        needs, rules = shape.needs, self._rules
        if needs is None:
            return iter(())
        if volumes and volumes.obstacle:
            return iter([Failure(volumes.obstacle, None, tuple(volumes.wake_on))])
        return chain(
            rules.ports(needs),
            rules.exclusive_disks(needs),
            volumes.failures(exact_among) if volumes else (),
            rules.spread(needs, shape.constraints),
            rules.affinity(needs),
        )

    def _exact_failures(self, shape: Shape) -> Iterator[Failure]:
        eligible = self.table.filters().eligible(shape.constraints)
        return self._failures(shape, self._volumes(shape), eligible)

    def _best(self, mask: Mask, pod: Pod, stances: Stances) -> Host | None:
        return self.table.first_of(self._scorer.best(mask.nonzero()[0], pod, stances))

    def _nodes_changed(self) -> None:
        self._topology.nodes_changed()
        self.storage.supply.nodes_changed()
        self.storage.attachments.nodes_changed()
        self._announce(Change.NODES)


def selectors_of(pod: Pod | Template) -> Iterator[PodSelector]:
    """Those whose pods must be counted before this one can be placed."""
    if needs := pod.shape.needs:
        if needs.affinity:
            yield needs.affinity.selector
        yield from (stance.selector for stance in needs.anti_affinity)
        yield from (spread.selector for spread in needs.spreads)
    if preferences := pod.preferences:
        yield from (stance.selector for stance in preferences.stances)
        yield from (spread.selector for spread in preferences.spreads)
