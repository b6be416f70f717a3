"""The rules that depend on where other pods are."""

from collections.abc import Hashable, Iterator

from scheduler.model.shape import Affinity, Constraints, Needs, Token
from scheduler.nodes.failure import Change, Failure
from scheduler.nodes.neighbours import Neighbours
from scheduler.nodes.topology import Topology

_SPREAD = "node(s) didn't match pod topology spread constraints"


class PodRules:
    def __init__(self, neighbours: Neighbours, topology: Topology) -> None:
        self._neighbours = neighbours
        self._topology = topology

    def ports(self, needs: Needs) -> Iterator[Failure]:
        words = "node(s) didn't have free ports for the requested pod ports"
        return self._taken(needs.ports, words)

    def exclusive_disks(self, needs: Needs) -> Iterator[Failure]:
        return self._taken(needs.exclusive_disks, "node(s) had no available disk")

    def spread(self, needs: Needs, constraints: Constraints) -> Iterator[Failure]:
        for spread in needs.spreads:
            whole = self._topology.domains(spread.key)
            yield Failure(f"{_SPREAD} (missing required label)", whole.outside)
            domains = self._topology.spread_domains(spread, needs.spreads, constraints)
            counts = self._topology.counts(self._neighbours.selected[spread.selector], domains)
            least = 0
            if len(domains.existing) >= spread.min_domains:
                least = int(counts.take(domains.existing).min())
            most_allowed = least + spread.max_skew - spread.matches_own_labels
            wake_on = ((Change.MORE, spread.selector), (Change.FEWER, spread.selector))
            yield Failure(_SPREAD, (counts > most_allowed).take(whole.codes), wake_on)

    def affinity(self, needs: Needs) -> Iterator[Failure]:
        if needs.affinity:
            yield from self._attraction(needs.affinity, needs.namespace)
        for stance in needs.anti_affinity:
            near = self._topology.near(self._neighbours.selected[stance.selector], stance.key)
            wake_on = ((Change.FEWER, stance.selector),)
            yield Failure("node(s) didn't match pod anti-affinity rules", near, wake_on)
        for stance in needs.barred_by:
            if tally := self._neighbours.stances.get(stance.selector, {}).get(stance):
                words = "node(s) didn't satisfy existing pods anti-affinity rules"
                yield Failure(
                    words, self._topology.near(tally, stance.key), ((Change.FEWER, stance),)
                )

    def _attraction(self, affinity: Affinity, namespace: str) -> Iterator[Failure]:
        words, selector = "node(s) didn't match pod affinity rules", affinity.selector
        near = [self._topology.near(self._neighbours.selected[selector], k) for k in affinity.keys]
        wake_on: tuple[Hashable, ...] = ((Change.MORE, selector),)
        if affinity.matches_own_labels:
            # The first of a group that seeks its own kind has nobody to be near.
            if self._neighbours.covers(selector, namespace) and not any(m.any() for m in near):
                for key in affinity.keys:
                    yield Failure(words, self._topology.domains(key).outside)
                return
            wake_on += ((Change.FEWER, selector), (Change.NAMESPACE, namespace))
        for mask in near:
            yield Failure(words, ~mask, wake_on)

    def _taken(self, tokens: tuple[Token, ...], words: str) -> Iterator[Failure]:
        for token in tokens:
            if tally := self._neighbours.tokens.get(token):
                yield Failure(words, self._topology.near(tally, None), ((Change.FEWER, token),))
