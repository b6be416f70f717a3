"""Evictions from the decision to the API server's answer, at the pace that the settings allow."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from itertools import groupby, islice

from msgspec import Struct

from scheduler.engine.gangs.roster import Gangs
from scheduler.engine.journal import Journal
from scheduler.engine.ledger import Ledger, Standing
from scheduler.engine.preemption.allowance import Unit
from scheduler.engine.preemption.protections import Protections
from scheduler.engine.timers import Timers
from scheduler.model.effects import Effect, Evict, Victim
from scheduler.model.eviction import Motive
from scheduler.model.objects import Record
from scheduler.queues.app import Ask
from scheduler.queues.gang import Gang

# How long a pod whose eviction was refused is left out of plans.
REFUSAL_SECONDS = 30.0
MAX_RECENT = 200


class _Order(Struct):
    victim: Victim
    # Equal for the victims of one plan, which are evicted all or none if that can be told ahead.
    plan: object
    # Set if all its gang is to go.
    whole: Gang | None = None


class Evictions:
    def __init__(
        self,
        ledger: Ledger,
        protections: Protections,
        gangs: Gangs,
        timers: Timers,
        effects: list[Effect],
        journal: Journal,
    ) -> None:
        self._journal = journal
        self._ledger = ledger
        self._protections = protections
        self._timers = timers
        self._effects = effects
        self._gangs = gangs
        # Until the API shows the victim terminating or gone.
        self.orders: dict[Ask, _Order] = {}
        self._unsent: dict[Ask, None] = {}
        self.recent: deque[tuple[float, Victim, Record]] = deque(maxlen=MAX_RECENT)
        self.per_minute: int | None = None
        self._sent_at = -math.inf
        # Under a cap, from one eviction until the next may follow.
        self._is_resting = False

    @property
    def may_order(self) -> bool:
        """Under a cap, a plan that waited for its turn would be stale by then."""
        if self.per_minute is None:
            return True
        return self.per_minute > 0 and not (self._unsent or self._is_resting)

    @property
    def next_due(self) -> float:
        if not (self._unsent or self._is_resting) or self.per_minute == 0:
            return math.inf
        return -math.inf if self.per_minute is None else self._sent_at + 60 / self.per_minute

    def order(self, units: Iterable[Unit], why: Callable[[Ask], tuple[Motive, str]]) -> None:
        plan, wholes = object(), {}
        for unit in units:
            if unit.gang:
                wholes[unit.gang] = unit
            for ask in unit.asks:
                pod = ask.pod
                self.orders[ask] = _Order(Victim(pod, *why(ask)), plan)
                self._unsent[ask] = None
                self._protections.unreflected.setdefault(pod.namespace, {})[pod.uid] = pod
                self._ledger.set_standing(pod.uid, Standing.LEAVING)
                self._on_fate_changed(ask)
        # This covers those that were taken as surplus before the rest followed.
        for gang, unit in wholes.items():
            for ask in gang.members.keys() & self.orders.keys():
                self.orders[ask].whole = gang
            is_broken = self.orders[unit.asks[0]].victim.motive is Motive.BROKEN_GANG
            self._gangs.records.note_victims(gang, unit.asks, is_broken)

    def end_gang(self, gang: Gang, running: list[Ask]) -> None:
        if self.per_minute == 0:
            self._timers.call_later(REFUSAL_SECONDS, self._gangs.suspect, gang)
            return
        note = f"Evicted because gang {gang.key.name} lacks members that it cannot run without."
        bound = tuple(ask for ask in running if ask.pod.node)
        self.order([Unit(bound, gang)], lambda _: (Motive.BROKEN_GANG, note))

    def send_due(self) -> bool:
        """Returns whether the cap has made way for new plans."""
        if self.next_due > self._timers.now:
            return False
        asks = list(islice(self._unsent, None if self.per_minute is None else 1))
        self._is_resting = bool(asks) and self.per_minute is not None
        if not asks:
            return True
        self._sent_at = self._timers.now
        for _, orders in groupby((self.orders[ask] for ask in asks), key=lambda order: order.plan):
            self._effects.append(Evict(tuple(order.victim for order in orders)))
        for ask in asks:
            del self._unsent[ask]
        return False

    def unsent(self) -> list[Ask]:
        return list(self._unsent)

    def is_unsent(self, ask: Ask) -> bool:
        return ask in self._unsent

    def settle(self, ask: Ask) -> None:
        """The victim is terminating or gone."""
        was_sent = ask not in self._unsent
        if (order := self._close(ask)) and was_sent and ask.member:
            self.recent.append((self._timers.now, order.victim, ask.member.record))
            self._journal.preempted.add(ask.pod.uid)

    def _close(self, ask: Ask) -> _Order | None:
        order = self.orders.pop(ask, None)
        if order:
            self._unsent.pop(ask, None)
            pods = self._protections.unreflected[ask.pod.namespace]
            del pods[ask.pod.uid]
            if not pods:
                del self._protections.unreflected[ask.pod.namespace]
        return order

    def reprieve(self, ask: Ask, was_refused: bool = False) -> None:
        """The victim stays after all."""
        order = self._close(ask)
        if order is None:
            return
        self._ledger.set_standing(ask.pod.uid, None)
        self._on_fate_changed(ask)
        if was_refused:
            self._protections.refused.add(ask.pod.uid)
            self._timers.call_later(REFUSAL_SECONDS, self._protections.refused.discard, ask.pod.uid)
        if order.whole:
            self._gangs.look_for_losses_later(order.whole)

    def _on_fate_changed(self, ask: Ask) -> None:
        if ask.gang:
            self._gangs.marked[ask.gang] = None
