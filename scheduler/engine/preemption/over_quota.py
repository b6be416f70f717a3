"""Brings a queue that stays above its max back to it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heapreplace

from scheduler.engine.ledger import Ledger, Standing
from scheduler.engine.preemption.allowance import Allowance, Unit
from scheduler.engine.preemption.evictions import Evictions
from scheduler.engine.preemption.laws import QuotaMandate
from scheduler.engine.preemption.protections import Protections
from scheduler.engine.trial import Trial
from scheduler.model.eviction import Motive
from scheduler.model.resources import format_amount
from scheduler.nodes.fit import Fit
from scheduler.queues.app import Ask
from scheduler.queues.gang import total_of
from scheduler.queues.queue import Queue

# The rest go in later rounds, so that other work is not held up.
_MAX_UNITS_PER_ROUND = 1000


class OverQuota:
    def __init__(
        self, ledger: Ledger, fit: Fit, protections: Protections, evictions: Evictions
    ) -> None:
        self._ledger = ledger
        self._fit = fit
        self._protections = protections
        self._evictions = evictions
        # Those that enforce their max, children before parents.
        self.queues: list[Queue] = []
        self._over_since: dict[Queue, float] = {}
        self.pods_seen = 0

    def enforce(self, now: float) -> float:
        """Returns when a queue's delay next runs out."""
        self.pods_seen = len(self.queues)
        # Victims count until they have gone, so that a refusal does not start the delay again.
        over = [queue for queue in self.queues if self._excess(queue, [Standing.PLEDGED])]
        self._over_since = {queue: self._over_since.get(queue, now) for queue in over}
        next_due = math.inf
        for queue, since in self._over_since.items():
            due = since + queue.properties.quota_preemption_delay
            if due > now:
                next_due = min(next_due, due)
            elif self._evictions.may_order and (excess := self._excess(queue, Standing)):
                self._trim(queue, excess)
        return next_due

    def _excess(self, queue: Queue, left_out: Iterable[Standing]) -> dict[str, int]:
        account = queue.account
        excess = Counter({name: account.used.get(name, 0) - n for name, n in account.max.items()})
        for standing in left_out if +excess else ():
            excess.subtract(self._ledger.part(account, standing))
        return {name: amount for name, amount in excess.items() if amount > 0}

    def _trim(self, queue: Queue, excess: dict[str, int]) -> None:
        limits = ", ".join(f"{format_amount(n, queue.account.max[n])} {n}" for n in excess)
        note = f"Evicted because queue {queue.path} is above its max of {limits}."
        with Trial(self._ledger, self._fit) as trial:
            units = self._choose(
                queue, excess, Allowance(trial, QuotaMandate(queue), self._protections)
            )
        # Under a cap, the excess may end before a second victim's turn.
        if self._evictions.per_minute is not None:
            del units[1:]
        self._evictions.order(units, lambda _: (Motive.QUOTA, note))

    def _choose(self, queue: Queue, excess: dict[str, int], allowance: Allowance) -> list[Unit]:
        """As in YuniKorn, no victim overshoots: it fits into what is left of some excess."""
        left = dict(excess)
        taken: dict[Unit, Counter[str]] = {}
        for ask in self._in_turn(queue, excess):
            if not allowance.is_candidate(ask):
                continue
            is_whole = allowance.needs_whole_gang(ask)
            unit = allowance.whole_gang_of(ask) if is_whole else Unit((ask,))
            freed = total_of(each.pod for each in (*unit.asks, *unit.holds))
            names = [name for name in left if left[name] > 0 and freed[name]]
            if any(freed[name] <= left[name] for name in names) and allowance.take(unit, names):
                taken[unit] = freed
                left = {name: amount - freed[name] for name, amount in left.items()}
                if max(left.values()) <= 0 or len(taken) == _MAX_UNITS_PER_ROUND:
                    break
        # A victim for one resource may also have freed what an earlier one was taken for.
        for unit, freed in reversed(list(taken.items())):
            is_needless = all(left[name] + freed[name] <= 0 for name in left if freed[name])
            if is_needless and unit.can_stay_without(taken):
                left = {name: amount + freed[name] for name, amount in left.items()}
                del taken[unit]
        return list(taken)

    def _in_turn(self, queue: Queue, excess: dict[str, int]) -> Iterator[Ask]:
        """Leaves give up pods in proportion to what they use above their guarantees."""
        name = next(iter(excess))
        turns = []
        for index, leaf in enumerate(queue.walk()):
            asks = [
                ask
                for app in leaf.apps
                for member in app.members.values()
                for ask in member.asks
                if ask.pod.node and self._ledger.stays(ask.pod.uid)
            ]
            self.pods_seen += len(asks)
            asks.sort(key=self._cheapness, reverse=True)
            above = max(1, leaf.account.used.get(name, 0) - leaf.guaranteed.get(name, 0))
            if asks:
                turns.append((1 / above, index, above, asks))
        heapify(turns)
        while turns:
            given, index, above, asks = turns[0]
            ask = asks.pop()
            yield ask
            given += dict(ask.pod.shape.request).get(name, 0) / above
            _ = heapreplace(turns, (given, index, above, asks)) if asks else heappop(turns)

    def _cheapness(self, ask: Ask) -> tuple[object, ...]:
        opts_out, leads, *rest = self._protections.reluctance(ask)
        return opts_out, leads, ask.gang is not None, *rest
