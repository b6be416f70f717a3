"""Room for a whole gang, or what it has to wait for."""

from itertools import groupby

from msgspec.structs import replace

from scheduler.engine.blockers import Blockers
from scheduler.engine.ledger import Ledger
from scheduler.engine.seating import Misfit, Seating, Seats, parts_of
from scheduler.engine.timers import Timers
from scheduler.engine.trial import Trial
from scheduler.model.refusal import Refusal, no_domain, too_few_places, within_gang
from scheduler.model.resources import roundest_between
from scheduler.model.shape import ANYWHERE, Constraints, Crowd, Shape
from scheduler.nodes.fit import Fit
from scheduler.queues.gang import Gang, Want
from scheduler.queues.headroom import find_shortages, find_withheld
from scheduler.queues.lots import Cause
from scheduler.queues.order import FairOrder

# After a costly trial has failed, the gang rests about ten times as long as the trial took.
_REST_PER_PLACEMENT = 500e-6
_PLACEMENTS_PER_TRIAL = 10
_SHORTEST_REST = 0.1
# Cheap trials add up. Once the rests that they went without come to this much, gangs take turns.
_LONGEST_DEBT = 0.5
_NOWHERE = Shape((), Constraints(node_terms=()))


class Planner:
    def __init__(
        self, ledger: Ledger, fit: Fit, blockers: Blockers, order: FairOrder, timers: Timers
    ) -> None:
        self._ledger = ledger
        self._fit = fit
        self._blockers = blockers
        self._order = order
        self._timers = timers
        self._in_debt_until = 0.0

    def plan(self, gang: Gang) -> Seats | Cause:
        if shortage := next(find_shortages(gang.demand), None) or find_withheld(gang.demand):
            return shortage.simplified()
        if cause := self._lack_of_room(gang):
            return cause
        if self._timers.now < gang.rests_until:
            return self._rest(gang)
        with Trial(self._ledger, self._fit) as trial:
            seating = Seating(trial)
            found = seating.arrange(gang.wants)
        if not isinstance(found, Misfit):
            return found
        self._note(gang, found.refusal or no_domain(found.domain_key))
        crowd, now = self.crowd(gang, gang.wants), self._timers.now
        rest = (_PLACEMENTS_PER_TRIAL + seating.placements) * _REST_PER_PLACEMENT
        if rest > _SHORTEST_REST:
            gang.rests_until = now + rest
        if not any(part.needs for part in crowd.parts):
            # Only room and the nodes' specs have decided, so one trial speaks for all its equals.
            return replace(crowd, number=_likeness(gang.wants))
        self._in_debt_until = max(self._in_debt_until, now) + rest
        if self._in_debt_until > now + _LONGEST_DEBT:
            gang.rests_until = self._in_debt_until
        return crowd

    def crowd(self, gang: Gang, wants: list[Want]) -> Crowd:
        """A cause of this gang's own, which any change that helps one of these wants ends."""
        shapes = {
            Shape(want.pod.shape.request, ANYWHERE)
            if want.role is None
            else self._fit.with_stances(want.pod, want.pod.shape)[0]
            for want in wants
        }
        return Crowd.of(frozenset(shapes), gang.serial, is_shared=False)

    def _lack_of_room(self, gang: Gang) -> Cause | None:
        """A quick count that spares most trials. Gangs that fail it alike share the cause."""
        for shape, count in parts_of(gang.wants):
            places = int(self._fit.table.copies(shape, count).sum())
            if not places:
                self._note(gang, self._fit.explain(shape))
                return self._blockers.note_misfit(shape)
            if places < count:
                self._note(gang, too_few_places(shape.request, count, places))
                return Crowd.of(frozenset([shape]), roundest_between(places, count), is_shared=True)
        return None

    def _note(self, gang: Gang, refusal: Refusal) -> None:
        gang.lack = within_gang(gang.key.name, len(gang.wants), refusal)

    def _rest(self, gang: Gang) -> Crowd:
        """A cause that no room ends. The timer does."""
        self._timers.call_later(gang.rests_until - self._timers.now, self._try_again, gang)
        return Crowd.of(frozenset([_NOWHERE]), gang.serial, is_shared=False)

    def _try_again(self, gang: Gang) -> None:
        if gang.whole and gang.whole.cohort:
            self._order.unpark(gang.whole.cohort)


def _likeness(wants: list[Want]) -> int:
    kinds = ((w.pod.shape, w.pod.preferences, w.role is None, w.localities) for w in wants)
    return hash(tuple((kind, len(list(run))) for kind, run in groupby(kinds)))
