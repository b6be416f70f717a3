"""Nodes for several pods at once, or for none of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from scheduler.engine.trial import Trial
from scheduler.model.gang import Locality
from scheduler.model.refusal import Refusal
from scheduler.model.shape import ANYWHERE, Shape
from scheduler.nodes.columns import Mask
from scheduler.nodes.domains import DomainsOf, Parts, in_service
from scheduler.nodes.fit import Choice
from scheduler.nodes.table import NodeTable
from scheduler.queues.gang import Want, total_of

# Further tries, in other domains or packed otherwise, stop once this many pods have been placed.
_MAX_PLACEMENTS = 3000
# A bound on room costs a scan of the nodes, so only the most numerous shapes get one.
_MAX_PARTS = 4
# Where greedy packing fails a gang of up to this size, so many placements go into backtracking.
_MAX_SEARCHED, _SEARCH_PLACEMENTS = 12, 60

Seats = list[tuple[Want, Choice]]
# Clears a node among these for the want, within the trial.
MakeRoom = Callable[[Want, Mask | None], Choice | None]


class Misfit(Struct, frozen=True):
    """Why the wants could not all be seated."""

    refusal: Refusal | None = None
    # The label of which no single domain would do.
    domain_key: str = ""


def parts_of(wants: Iterable[Want]) -> Parts:
    """Holds of unknown shape can go anywhere, and other pods bar no room."""
    shapes = Counter(Shape(want.pod.shape.request, want.known_constraints) for want in wants)
    return shapes.most_common(_MAX_PARTS)


def difficulty(table: NodeTable, shapes: Iterable[Shape]) -> dict[Shape, tuple[int, float]]:
    """A key that sorts those with the fewest nodes first, and then the largest."""
    return {
        shape: (
            int(np.count_nonzero(table.filters().eligible(shape.constraints))),
            -max(amount / (table.capacity[name] or 1) for name, amount in shape.request),
        )
        for shape in set(shapes)
    }


class Seating:
    def __init__(self, trial: Trial, make_room: MakeRoom | None = None) -> None:
        self._trial = trial
        self._fit = trial.fit
        self._make_room = make_room
        self.placements = 0
        self._misfit = Misfit()
        self._is_alone = False

    def arrange(self, wants: Sequence[Want]) -> Seats | Misfit:
        """On success the wants stay placed in the trial."""
        self._is_alone = len(wants) == 1
        return self._arrange(self._hardest_first(list(wants)), 0, None) or self._misfit

    def _arrange(self, wants: list[Want], depth: int, within: Mask | None) -> Seats | None:
        """For wants that share their first `depth` localities, which have led to these nodes."""
        groups: dict[Locality | None, list[Want]] = {}
        for want in wants:
            locality = want.localities[depth] if depth < len(want.localities) else None
            groups.setdefault(locality, []).append(want)
        seats: Seats = []
        # Those that are bound to one domain have the fewest choices.
        for locality in sorted(groups, key=lambda each: not (each and each.is_required)):
            found = self._arrange_group(groups[locality], locality, depth, within)
            if found is None:
                return None
            seats += found
        return seats

    def _arrange_group(
        self, wants: list[Want], locality: Locality | None, depth: int, within: Mask | None
    ) -> Seats | None:
        checkpoint = self._trial.checkpoint()
        for among in self._areas(wants, locality, within):
            seats = self._arrange(wants, depth + 1, among) if locality else self._pack(wants, among)
            if seats:
                return seats
            self._trial.roll_back(checkpoint)
        refusal = self._misfit.refusal
        if locality and locality.is_required and not (refusal and refusal.lies_with_pod):
            self._misfit = Misfit(None, locality.key)
        return None

    def _areas(
        self, wants: list[Want], locality: Locality | None, within: Mask | None
    ) -> Iterator[Mask | None]:
        is_required, is_free = bool(locality and locality.is_required), self._make_room is None
        if key := locality.key if locality else self._affinity_key(wants):
            domains, parts = DomainsOf(self._fit.table, key, within), parts_of(wants)
            # A pod that goes alone chooses for those that follow, whose number is unknown.
            found = domains.roomy(parts, not self._is_alone) if is_free else domains.large(parts)
            for among in found if is_free or is_required or locality is None else ():
                self.placements += 1
                yield among
                if self.placements + len(wants) > _MAX_PLACEMENTS:
                    break
            if locality and is_free and not is_required:
                yield domains.fewest(parts)
        if not is_required:
            yield within

    def _affinity_key(self, wants: list[Want]) -> str:
        """Pods that must be near each other need a domain for all, not one for the first."""
        rules = (want.pod.shape.needs.affinity for want in wants if want.pod.shape.needs)
        selects = self._fit.neighbours.selects
        for rule in islice(dict.fromkeys(filter(None, rules)), _MAX_PARTS * (len(wants) > 1)):
            if any(selects(rule.selector, want.pod) for want in wants):
                return rule.keys[0]
        return ""

    def _pack(self, wants: list[Want], among: Mask | None) -> Seats | None:
        """In the nodes' own order if that will do, else as tightly as it takes."""
        checkpoint = self._trial.checkpoint()
        seats = self._fill(wants, among, packed=False)
        # Equal pods fill the same room in any order.
        kinds = {(want.pod.shape.request, want.pod.shape.constraints) for want in wants}
        if seats or self._make_room or len(kinds) == 1:
            return seats
        self._trial.roll_back(checkpoint)
        if seats := self._fill(wants, among, packed=True):
            return seats
        self._trial.roll_back(checkpoint)
        is_small = len(wants) <= _MAX_SEARCHED and self.placements < _MAX_PLACEMENTS
        if not (is_small and self._fit.table.could_hold(total_of(w.pod for w in wants), among)):
            return None
        nodes = self._fit.table.filters().eligible(ANYWHERE) if among is None else among
        return self._search(wants, nodes, nodes, self.placements + _SEARCH_PLACEMENTS)

    def _search(self, wants: list[Want], nodes: Mask, left: Mask, limit: int) -> Seats | None:
        """Tries the first want on each node that is `left`, and the rest after it."""
        want, *rest = wants
        checkpoint, left = self._trial.checkpoint(), left.copy()
        while self.placements < limit and (choice := self._choose(want, left, packed=True)):
            self._trial.place(want, choice)
            if not rest:
                return [(want, choice)]
            # An equal pod would fare no better on the nodes that this one has tried in vain.
            is_equal = rest[0].pod.shape == want.pod.shape
            if seats := self._search(rest, nodes, left if is_equal else nodes, limit):
                return [(want, choice), *seats]
            self._trial.roll_back(checkpoint)
            left[choice.host.row] = False
        return None

    def _fill(self, wants: list[Want], among: Mask | None, packed: bool) -> Seats | None:
        seats: Seats = []
        while wants:
            # A pod that must be near a fellow member can be placed only after it.
            later = []
            for want in wants:
                if choice := self._choose(want, among, packed):
                    self._trial.place(want, choice)
                    seats.append((want, choice))
                elif (needs := want.pod.shape.needs) and (needs.affinity or needs.spreads):
                    later.append(want)
                else:
                    self._explain(want)
                    return None
            if len(later) == len(wants) or (later and self.placements > _MAX_PLACEMENTS * 2):
                self._explain(later[0])
                return None
            wants = later
        return seats

    def _choose(self, want: Want, among: Mask | None, packed: bool) -> Choice | None:
        self.placements += 1
        fit = self._fit
        shape, stances = fit.with_stances(want.pod, want.pod.shape)
        choice = fit.choose(want.pod, shape, stances, among, packed)
        if choice is None and want.role is None:
            # Its constraints are only a guess, taken from another member.
            shape = replace(shape, constraints=in_service(fit.table))
            choice = fit.choose(want.pod, shape, (), among, packed)
        if choice is None and self._make_room:
            choice = self._make_room(want, among)
        return choice

    def _explain(self, want: Want) -> None:
        if self._make_room is None:
            shape, _ = self._fit.with_stances(want.pod, want.pod.shape)
            self._misfit = Misfit(self._fit.explain(shape))

    def _hardest_first(self, wants: list[Want]) -> list[Want]:
        shapes = {want.pod.shape for want in wants}
        if len(shapes) == 1:
            return wants
        ranks = difficulty(self._fit.table, shapes)
        return sorted(wants, key=lambda want: (want.role is None, ranks[want.pod.shape]))


def confirm(trial: Trial, wants: Iterable[tuple[Want, Choice]]) -> Seats | None:
    """The same seats, if they still hold. Claims are planned afresh."""
    seats: Seats = []
    for want, planned in wants:
        pod = want.pod
        if want.role is None:
            pod = replace(pod, shape=Shape(pod.shape.request, ANYWHERE))
        choice = trial.fit.check(pod, planned.host)
        if choice is None:
            return None
        trial.place(want, choice)
        seats.append((want, choice))
    return seats
