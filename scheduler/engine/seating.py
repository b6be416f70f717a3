"""Nodes for several pods at once, or for none of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from scheduler.engine.trial import Trial
from scheduler.model.gang import Locality
from scheduler.model.refusal import Refusal
from scheduler.model.shape import ANYWHERE, Shape
from scheduler.nodes.columns import Mask
from scheduler.nodes.domains import Parts, fewest_domains, large_domains, roomy_domains
from scheduler.nodes.fit import Choice
from scheduler.queues.gang import Want

# Further tries, in other domains or packed otherwise, stop once this many pods have been placed.
_MAX_PLACEMENTS = 3000
# A bound on room costs a scan of the nodes, so only the most numerous shapes get one.
_MAX_PARTS = 4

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
    shapes = Counter(
        Shape(want.pod.shape.request, ANYWHERE if want.role is None else want.pod.shape.constraints)
        for want in wants
    )
    return shapes.most_common(_MAX_PARTS)


class Seating:
    def __init__(self, trial: Trial, make_room: MakeRoom | None = None) -> None:
        self._trial = trial
        self._fit = trial.fit
        self._make_room = make_room
        self.placements = 0
        self._misfit = Misfit()

    def arrange(self, wants: Sequence[Want]) -> Seats | Misfit:
        """On success the wants stay placed in the trial."""
        groups: dict[Locality | None, list[Want]] = {}
        for want in wants:
            groups.setdefault(want.locality, []).append(want)
        seats: Seats = []
        # Those that are bound to one domain have the fewest choices.
        for locality in sorted(groups, key=lambda each: not (each and each.is_required)):
            found = self._arrange_group(self._hardest_first(groups[locality]), locality)
            if found is None:
                key = locality.key if locality and locality.is_required else ""
                return Misfit(None, key) if key else self._misfit
            seats += found
        return seats

    def _arrange_group(self, wants: list[Want], locality: Locality | None) -> Seats | None:
        is_mixed = len({want.pod.shape.request for want in wants}) > 1
        tries = ((among, packed) for among in self._areas(wants, locality) for packed in (0, 1))
        for among, packed in tries:
            # Equal pods fill the same room in any order.
            if packed and (self._make_room or not is_mixed):
                continue
            checkpoint = self._trial.checkpoint()
            if seats := self._fill(wants, among, bool(packed)):
                return seats
            self._trial.roll_back(checkpoint)
        return None

    def _areas(self, wants: list[Want], locality: Locality | None) -> Iterator[Mask | None]:
        table = self._fit.table
        key = locality.key if locality else _own_affinity_key(wants)
        if not key:
            yield None
            return
        parts, is_required = parts_of(wants), bool(locality and locality.is_required)
        tries = max(1, _MAX_PLACEMENTS // len(wants) // 2)
        if self._make_room is None:
            yield from islice(roomy_domains(table, key, parts), tries)
        elif is_required or locality is None:
            yield from islice(large_domains(table, key, parts), tries)
        if locality and not is_required and self._make_room is None:
            yield fewest_domains(table, key, parts)
        if not is_required:
            yield None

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
            choice = fit.choose(want.pod, replace(shape, constraints=ANYWHERE), (), among, packed)
        if choice is None and self._make_room:
            choice = self._make_room(want, among)
        return choice

    def _explain(self, want: Want) -> None:
        if self._make_room is None:
            shape, _ = self._fit.with_stances(want.pod, want.pod.shape)
            self._misfit = Misfit(self._fit.explain(shape))

    def _hardest_first(self, wants: list[Want]) -> list[Want]:
        table = self._fit.table
        shapes = {want.pod.shape for want in wants}
        if len(shapes) == 1:
            return wants
        nodes = {
            constraints: int(table.filters().eligible(constraints).sum())
            for constraints in {shape.constraints for shape in shapes}
        }
        ranks = {
            shape: (
                nodes[shape.constraints],
                -max(amount / (table.capacity[name] or 1) for name, amount in shape.request),
            )
            for shape in shapes
        }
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


def _own_affinity_key(wants: list[Want]) -> str:
    """Pods that must be near their own kind need a domain for all, not one for the first."""
    for want in wants if len(wants) > 1 else ():
        needs = want.pod.shape.needs
        if needs and needs.affinity and needs.affinity.matches_own_labels:
            return needs.affinity.keys[0]
    return ""
