"""From which queues, and up to which priority, a waiting pod or gang may take room."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator

from scheduler.engine.ledger import Ledger, Standing
from scheduler.model.eviction import Motive
from scheduler.model.shape import Request
from scheduler.queues.app import App, Ask
from scheduler.queues.queue import Queue

NOBODY = -math.inf


def guarantor(leaf: Queue) -> Queue | None:
    """The nearest queue with a guarantee. Its own subtree shares it, and takes from outside."""
    return next((queue for queue in leaf.lineage if queue.guaranteed), None)


def surplus(ledger: Ledger, queue: Queue) -> Counter[str]:
    """By guaranteed resource, what will be used above the guarantee once leavers have gone."""
    account = queue.account
    going = ledger.part(account, Standing.LEAVING)
    stuck = ledger.part(account, Standing.STUCK)
    return Counter(
        {
            name: account.used.get(name, 0) - going.get(name, 0) - stuck.get(name, 0) - amount
            for name, amount in queue.guaranteed.items()
        }
    )


def is_within_guarantee(ledger: Ledger, leaf: Queue, request: Request) -> bool:
    queue = guarantor(leaf)
    if queue is None:
        return False
    over = surplus(ledger, queue)
    amounts = [over[name] + amount for name, amount in request if name in over]
    return bool(amounts) and max(amounts) <= 0


class Mandate:
    """Whom one preemptor may evict. Whether a queue can spare a victim is for `Allowance`."""

    # Below these queues, guarantees do not protect.
    exempt: frozenset[Queue] = frozenset()
    # Equal for mandates that allow the same victims.
    identity: Hashable = None
    ignores_guarantees = False

    def allows(self, victim: Ask, leaf: Queue) -> bool:
        return False

    def leaves(self, under: Queue) -> Iterator[Queue]:
        """Those that may hold victims."""
        return iter(())

    def motive(self, leaf: Queue) -> Motive:
        raise NotImplementedError


class DaemonMandate(Mandate):
    ignores_guarantees = True

    def __init__(self, priority: int) -> None:
        self._priority = priority
        self.identity = (Motive.DAEMON_SET, priority)

    def allows(self, victim: Ask, leaf: Queue) -> bool:
        return victim.priority <= self._priority

    def motive(self, leaf: Queue) -> Motive:
        return Motive.DAEMON_SET


class QuotaMandate(Mandate):
    def __init__(self, queue: Queue) -> None:
        self.exempt = frozenset(queue.lineage[1:])

    def allows(self, victim: Ask, leaf: Queue) -> bool:
        return True

    def motive(self, leaf: Queue) -> Motive:
        return Motive.QUOTA


class QueueMandate(Mandate):
    """From other queues by right of a guarantee, and from its own by right of priority."""

    def __init__(self, ledger: Ledger, app: App, priority: int, request: Request) -> None:
        self._ledger = ledger
        self._app = app
        self._priority = priority
        self._leaf = leaf = app.queue
        self.exempt = frozenset(leaf.lineage)
        self.takes_from_own = leaf.properties.preempts_within and not _is_shielded(leaf)
        # The priority that the preemptor has as a child of each queue from which it may take.
        self._priority_in: dict[Queue, int] = {}
        if is_within_guarantee(ledger, leaf, request):
            self._climb(request)
        self._ceilings: dict[Queue, float] = {leaf: priority - 1 if self.takes_from_own else NOBODY}
        self.identity = (leaf, priority, len(self._priority_in), self.takes_from_own and app)

    def allows(self, victim: Ask, leaf: Queue) -> bool:
        ceiling = self._ceilings.get(leaf)
        if ceiling is None:
            ceiling = self._ceilings[leaf] = self._ceiling(leaf)
        if victim.priority > ceiling:
            return False
        return leaf is not self._leaf or not (victim.member and victim.member.app is self._app)

    def leaves(self, under: Queue) -> Iterator[Queue]:
        if not under.account.used or not (under in self.exempt or self._has_surplus(under)):
            return
        if under.apps and self._ceilings.get(under, self._ceiling(under)) > NOBODY:
            yield under
        for child in under.children.values():
            yield from self.leaves(child)

    def motive(self, leaf: Queue) -> Motive:
        return Motive.PRIORITY if leaf is self._leaf else Motive.GUARANTEE

    def _climb(self, request: Request) -> None:
        priority, has_passed_guarantor = self._priority, False
        for queue in self._leaf.lineage:
            properties = queue.properties
            if not queue.parent or properties.preemption_policy == "fence":
                return
            if self._would_exceed_max(queue, request):
                return
            priority = properties.priority_offset + (0 if properties.priority_fence else priority)
            has_passed_guarantor |= bool(queue.guaranteed)
            if has_passed_guarantor:
                self._priority_in[queue.parent] = priority

    def _would_exceed_max(self, queue: Queue, request: Request) -> bool:
        used, limits = queue.account.used, queue.account.max
        going = self._ledger.part(queue.account, Standing.LEAVING)
        return any(
            used.get(name, 0) - going.get(name, 0) + amount > limits[name]
            for name, amount in request
            if name in limits
        )

    def _ceiling(self, leaf: Queue) -> float:
        """The highest priority that a victim in this other leaf may have."""
        way_up = [queue for queue in leaf.lineage if queue not in self.exempt]
        if not way_up or way_up[-1].parent not in self._priority_in or _is_shielded(leaf):
            return NOBODY
        if not all(map(self._has_surplus, way_up)):
            return NOBODY
        priority = self._priority_in[way_up[-1].parent]
        for queue in reversed(way_up):
            offset = queue.properties.priority_offset
            if queue.properties.priority_fence:
                return NOBODY if offset > priority else math.inf
            priority -= offset
        return priority

    def _has_surplus(self, queue: Queue) -> bool:
        return not queue.guaranteed or max(surplus(self._ledger, queue).values()) > 0


def _is_shielded(leaf: Queue) -> bool:
    return leaf.properties.preemption_policy == "disabled"
