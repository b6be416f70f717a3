"""Clears one node for one pod, or room under one quota, with the victims that are missed least.

Pods that are leaving anyway cost nothing, so they are counted first. That is also why a restart
causes no second round of evictions.
"""

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain, tee
from operator import attrgetter

from msgspec import Struct

from scheduler.engine.ledger import Grant, Standing
from scheduler.engine.preemption.allowance import Allowance, Unit
from scheduler.engine.preemption.protections import Protections
from scheduler.engine.trial import Trial
from scheduler.model.eviction import Motive
from scheduler.model.objects import Pod
from scheduler.model.shape import Shape
from scheduler.nodes.columns import Mask
from scheduler.nodes.fit import Choice
from scheduler.nodes.table import Host
from scheduler.queues.app import Ask
from scheduler.queues.gang import Want
from scheduler.queues.queue import Queue

# Work is counted in microseconds, roughly.
_PER_POD_SEEN, _PER_NODE_TRIED, _PER_LIFT, _PER_SCAN = 1.5, 10.0, 30.0, 300.0
# After this much work on nodes that cannot be cleared, a search stops. The next one skips them.
_MAX_WASTED_WORK = 40_000.0

Shortfall = dict[str, int]
# The nodes that may yet be cleared for a shape, the most promising first.
Lines = dict[Hashable, deque[Host]]
RuledOut = dict[Hashable, set[Host]]


class _Offer(Struct, frozen=True):
    cost: tuple[float, ...]
    host: Host
    units: list[Unit]
    leavers: list[Grant]
    contested: tuple[str, ...]


class Clearing:
    def __init__(
        self,
        trial: Trial,
        allowance: Allowance,
        protections: Protections,
        ask_of: Callable[[str], Ask | None],
        is_anchor: Callable[[Pod], bool] | None,
        lines: Lines,
        ruled_out: RuledOut,
        sample: int,
    ) -> None:
        """Up to `sample` nodes that can be cleared are compared for each pod.

        Anchors are the pods that the preemptor must be near. They are the last to be taken.
        """
        self._trial = trial
        self._ledger = trial.ledger
        self._fit = trial.fit
        self._allowance = allowance
        self._protections = protections
        self._ask_of = ask_of
        self._is_anchor = is_anchor
        self._lines = lines
        self._sample = sample
        self._ruled_out = ruled_out
        self._cleared: set[Host] = set()
        self._wasted = 0.0
        self._emptying: Lines = {}
        self.work = 0.0
        self.ran_out_of_time = False
        # All that has been lifted, by UID: victims, their holds, and pods that were leaving.
        self.lifted: dict[str, Grant] = {}

    def make_room(self, want: Want, among: Mask | None) -> Choice | None:
        shape, _ = self._fit.with_stances(want.pod, want.pod.shape)
        area = None if among is None else among.tobytes()
        key = (self._allowance.mandate.identity, shape, area)
        if key not in self._emptying:
            self._emptying[key] = self._soon_free(shape, among)
        while emptying := self._emptying[key]:
            offer = self._offer(emptying[0], want.pod, shape)
            if offer and not offer.units and (choice := self._accept(offer, want.pod)):
                return choice
            emptying.popleft()
        if self._allowance.mandate.identity is None:
            return None
        ruled_out = self._ruled_out.setdefault(key, set())
        if key not in self._lines:
            self._lines[key] = deque(h for h in self._line_up(shape, among) if h not in ruled_out)
        return self._best_of(self._lines[key], ruled_out, want, shape)

    def cover(self, short: Shortfall, leaves: list[Queue], counts: Callable[[Grant], bool]) -> bool:
        """Lift victims until those of their grants that count make up for the shortfall."""
        units = self._pick_either_way(
            short, lambda: self._cheapest_in(leaves), counts, tuple(short)
        )
        for unit in units or ():
            self.lift(unit.uids)
        return units is not None

    def lift(self, uids: Iterable[str]) -> None:
        for uid in uids:
            if grant := self._trial.lift(uid):
                self.work += _PER_LIFT
                self.lifted[uid] = grant
                self._trial.on_undo(self.lifted.popitem)

    def _cheapest_in(self, leaves: list[Queue]) -> Iterator[Ask]:
        """The candidates of these queues, newest apps first, without sorting them all."""
        reluctant: list[Ask] = []
        motive = self._allowance.mandate.motive
        for leaf in sorted(leaves, key=lambda leaf: motive(leaf) is Motive.PRIORITY):
            members = (member for app in reversed(leaf.apps) for member in app.members.values())
            asks: Iterable[Ask] = (ask for member in members for ask in reversed(member.asks))
            if motive(leaf) is Motive.PRIORITY:
                # Else the victim's replacement would go on to evict a lower one.
                asks = sorted(asks, key=attrgetter("priority"))
                self.work += _PER_POD_SEEN * len(asks)
            for ask in asks:
                self.work += _PER_POD_SEEN
                if not (self._ledger.stays(ask.pod.uid) and self._allowance.is_candidate(ask)):
                    continue
                if any(self._protections.reluctance(ask)[:2]):
                    reluctant.append(ask)
                else:
                    yield ask
        yield from sorted(reluctant, key=self._protections.reluctance)

    def _soon_free(self, shape: Shape, among: Mask | None) -> deque[Host]:
        hosts = self._ledger.totals[Standing.LEAVING]
        self.work += len(hosts)
        return deque(
            host
            for host, going in hosts.items()
            if isinstance(host, Host)
            and all(
                host.used.get(n, 0) - going[n] + a <= host.max.get(n, 0) for n, a in shape.request
            )
            and self._fit.table.suits(host, Shape((), shape.constraints))
            and (among is None or among[host.row])
        )

    def _line_up(self, shape: Shape, among: Mask | None) -> list[Host]:
        self.work += _PER_SCAN
        nodes = self._fit.curable(shape)
        leaving = self._ledger.totals[Standing.LEAVING]
        nodes = nodes if among is None else nodes & among
        return self._fit.table.nearest_to_fitting(shape, nodes, leaving)

    def _best_of(
        self, line: deque[Host], ruled_out: set[Host], want: Want, shape: Shape
    ) -> Choice | None:
        sample = self._sample
        while line:
            offers: list[_Offer] = []
            while line and len(offers) < sample:
                if self._wasted > _MAX_WASTED_WORK:
                    self.ran_out_of_time = True
                    break
                host, before = line.popleft(), self.work
                if offer := self._offer(host, want.pod, shape):
                    offers.append(offer)
                    # One willing victim is hard to beat, so a few more nodes will do.
                    if offer.cost[:2] == (0, 0) and offer.cost[3] <= 1:
                        sample = min(sample, 8)
                elif host not in self._cleared:
                    ruled_out.add(host)
                    self._wasted += self.work - before
            if not offers:
                return None
            best = min(offers, key=lambda offer: offer.cost)
            line.extendleft(offer.host for offer in reversed(offers) if offer is not best)
            if choice := self._accept(best, want.pod):
                line.appendleft(best.host)
                self._cleared.add(best.host)
                return choice
        return None

    def _accept(self, offer: _Offer, pod: Pod) -> Choice | None:
        checkpoint = self._trial.checkpoint()
        self.lift(grant.pod.uid for grant in offer.leavers)
        if all(self._allowance.take(unit, offer.contested) for unit in offer.units):
            self.lift(uid for unit in offer.units for uid in unit.uids)
            # A victim may have been the very pod that this one must be near.
            if choice := self._fit.check(pod, offer.host):
                return choice
        self._trial.roll_back(checkpoint)
        return None

    def _offer(self, host: Host, pod: Pod, shape: Shape) -> _Offer | None:
        leavers, candidates = [], []
        grants, ask_of, is_candidate = (
            self._ledger.grants,
            self._ask_of,
            self._allowance.is_candidate,
        )
        for uid in host.occupants:
            grant = grants[uid]
            if grant.standing is Standing.LEAVING:
                leavers.append(grant)
            elif (
                grant.standing is None
                and grant.accounts
                and (ask := ask_of(uid))
                and is_candidate(ask)
            ):
                candidates.append(ask)
        self.work += _PER_POD_SEEN * len(host.occupants)
        if not (leavers or candidates) or host.node is None:
            return None
        self.work += _PER_NODE_TRIED + 3 * len(candidates)
        candidates.sort(key=self._protections.reluctance)
        checkpoint = self._trial.checkpoint()
        try:
            return self._price(host, pod, shape, leavers, candidates)
        finally:
            self._trial.roll_back(checkpoint)

    def _price(
        self, host: Host, pod: Pod, shape: Shape, leavers: list[Grant], candidates: list[Ask]
    ) -> _Offer | None:
        contested = tuple(_shortfall(host, shape))
        units: list[Unit] = []
        awaited: list[Grant] = []
        if shape.needs and not self._fit.check(pod, host, needs_room=False):
            awaited = [grant for grant in leavers if self._fit.concerns(shape, grant.pod)]
            self.lift(grant.pod.uid for grant in awaited)
            rivals = (ask for ask in candidates if self._fit.concerns(shape, ask.pod))
            takeable = self._takeable(rivals, contested)
            while not self._fit.check(pod, host, needs_room=False):
                self.work += _PER_LIFT
                unit = next(takeable, None)
                if unit is None:
                    return None
                units.append(unit)
                self.lift(unit.uids)
        short = _shortfall(host, shape)
        for grant in leavers:
            if grant.pod.uid not in self.lifted and _reduce(short, [grant]):
                awaited.append(grant)

        def is_here(grant: Grant) -> bool:
            return grant.host is host

        more = self._pick_either_way(short, lambda: candidates, is_here, contested)
        if more is None:
            return None
        units += more
        return _Offer(self._cost(units), host, units, awaited, contested)

    def _pick_either_way(
        self,
        short: Shortfall,
        candidates: Callable[[], Iterable[Ask]],
        counts: Callable[[Grant], bool],
        contested: tuple[str, ...],
    ) -> list[Unit] | None:
        """Cheap victims may use up what a queue, budget or gang can spare, where others fit."""
        checkpoint = self._trial.checkpoint()
        first = self._pick(dict(short), candidates(), counts, contested)
        if self._trial.checkpoint() == checkpoint or (first and not _outgrows_surplus(first)):
            return first
        self._trial.roll_back(checkpoint)
        heaviest = sorted(candidates(), key=lambda ask: -_weight(short, ask))
        self.work += 3 * len(heaviest)
        units = self._pick(dict(short), heaviest, counts, contested)
        if units is None and first:
            self._trial.roll_back(checkpoint)
            return self._pick(dict(short), candidates(), counts, contested)
        if units is None and any(ask.gang for ask in heaviest):
            self._trial.roll_back(checkpoint)
            return self._pick(dict(short), heaviest, counts, contested, gangs_wait=False)
        return units

    def _pick(
        self,
        short: Shortfall,
        candidates: Iterable[Ask],
        counts: Callable[[Grant], bool],
        contested: tuple[str, ...],
        gangs_wait: bool = True,
    ) -> list[Unit] | None:
        """Take units until nothing is short, and then return only those that it takes."""
        if not any(amount > 0 for amount in short.values()):
            return []
        grants, checkpoint = self._ledger.grants, self._trial.checkpoint()

        def helps(ask: Ask) -> bool:
            grant = grants.get(ask.pod.uid)
            names = (name for name, _ in ask.pod.shape.request)
            return bool(grant and counts(grant)) and any(short.get(name, 0) > 0 for name in names)

        freed: dict[Unit, list[Grant]] = {}
        takeable = self._takeable(filter(helps, candidates), contested, helps)
        if not gangs_wait:
            members = (ask for ask in candidates if ask.gang and helps(ask))
            takeable = chain(self._takeable(members, contested, helps), takeable)
        for unit in takeable:
            freed[unit] = [grants[uid] for uid in unit.uids if counts(grants[uid])]
            _reduce(short, freed[unit])
            if all(amount <= 0 for amount in short.values()):
                break
        else:
            return None
        taken = len(freed)
        for unit in reversed(list(freed)) if taken > 1 else ():
            without = dict(short)
            _reduce(without, freed[unit], sign=-1)
            if all(amount <= 0 for amount in without.values()) and unit.can_stay_without(freed):
                short = without
                del freed[unit]
        if len(freed) < taken:
            self._trial.roll_back(checkpoint)
            if not all(self._allowance.take(unit, contested) for unit in freed):
                return None
        return list(freed)

    def _takeable(
        self,
        candidates: Iterable[Ask],
        contested: tuple[str, ...],
        still_helps: Callable[[Ask], bool] = lambda _: True,
    ) -> Iterator[Unit]:
        """Takes each unit as it yields it. Whole gangs come late, and anchors last."""
        if is_anchor := self._is_anchor:
            first, second = tee(candidates)
            others = (ask for ask in first if not is_anchor(ask.pod))
            yield from self._take_each(others, contested, still_helps)
            candidates = (ask for ask in second if is_anchor(ask.pod) and still_helps(ask))
        yield from self._take_each(candidates, contested, still_helps)

    def _take_each(
        self,
        candidates: Iterable[Ask],
        contested: tuple[str, ...],
        still_helps: Callable[[Ask], bool],
    ) -> Iterator[Unit]:
        allowance, wholes = self._allowance, []
        for ask in candidates:
            if allowance.is_candidate(ask):
                if allowance.needs_whole_gang(ask):
                    wholes.append(ask)
                elif allowance.take(unit := Unit((ask,)), contested):
                    yield unit
        tried = set()
        for ask in sorted(wholes, key=lambda ask: len(ask.gang.members) if ask.gang else 0):
            if ask.gang not in tried and still_helps(ask):
                tried.add(ask.gang)
                unit = allowance.whole_gang_of(ask)
                self.work += 2 * len(unit.asks)
                if allowance.take(unit, contested):
                    yield unit

    def _cost(self, units: list[Unit]) -> tuple[float, ...]:
        """Opt-outs, heads of jobs, the top priority in its own queue, pods, and then age."""
        asks = [ask for unit in units for ask in unit.asks]
        if not asks:
            return (0, 0, -math.inf, 0)
        opt_outs, heads, priorities, ages, _ = zip(
            *map(self._protections.reluctance, asks), strict=True
        )
        motive = self._allowance.mandate.motive
        own = (
            a.priority for a in asks if a.member and motive(a.member.app.queue) is Motive.PRIORITY
        )
        return (
            sum(opt_outs),
            sum(heads),
            max(own, default=-math.inf),
            len(asks),
            max(priorities),
            max(ages),
        )


def _shortfall(host: Host, shape: Shape) -> Shortfall:
    excess = ((n, host.used.get(n, 0) + amount - host.max.get(n, 0)) for n, amount in shape.request)
    return {name: amount for name, amount in excess if amount > 0}


def _reduce(short: Shortfall, grants: Iterable[Grant], sign: int = 1) -> bool:
    """Returns whether that helped."""
    helped = False
    for grant in grants:
        for name, amount in grant.pod.shape.request:
            if name in short:
                helped |= short[name] > 0
                short[name] -= sign * amount
    return helped


def _outgrows_surplus(units: list[Unit]) -> bool:
    """Whether a gang goes whole although it has members to spare."""
    wholes = {unit.gang for unit in units if unit.gang}
    return any(not unit.gang and unit.asks[0].gang in wholes for unit in units)


def _weight(short: Shortfall, ask: Ask) -> float:
    """How much of the shortfall it makes up for."""
    request = ask.pod.shape.request
    return sum(min(1.0, n / short[name]) for name, n in request if short.get(name, 0) > 0)
