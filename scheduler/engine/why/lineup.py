"""What it takes to start an ask, given that those ahead of it would use new room first.

Within a trial, the line is served in the fair order, as if the limits in question were lifted.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain, takewhile
from operator import attrgetter
from typing import NamedTuple

from scheduler.engine.engine import Engine
from scheduler.engine.reservations.book import Reservation, claimant_of
from scheduler.engine.trial import Trial
from scheduler.engine.why.new_nodes import NodeKind, nodes_for, size_for
from scheduler.model.account import Account, Holder
from scheduler.model.heap import Key
from scheduler.model.objects import Pod
from scheduler.model.refusal import APPS
from scheduler.model.resources import MAX_AMOUNT, PODS, Resources
from scheduler.nodes.fit import Choice
from scheduler.nodes.table import Host
from scheduler.queues.app import App, Ask, Cohort
from scheduler.queues.gang import Want, demand_of, wants_of
from scheduler.queues.headroom import find_shortage, find_shortages, totals_by_account
from scheduler.queues.queue import Queue
from scheduler.queues.ranking import PENDING_PODS, SATISFIED, app_key, line_key, queue_key
from scheduler.queues.user_line import UserLine

# In all passes together. That is about 25 ms of the scheduling thread's time.
MAX_PODS_AHEAD = 400
_NEW_NODE = Choice(Host(""))

Limit = tuple[Account, str]
_Level = Queue | UserLine | App


class Outlook(NamedTuple):
    # What each limit that is too low would have to be.
    limits: dict[Limit, int]
    # How many nodes would have to be added, and the room of each.
    nodes: int = 0
    size: Resources = {}
    is_upper_bound: bool = False


class Lineup:
    def __init__(
        self, engine: Engine, ask: Ask, wants: Sequence[Want], kind: NodeKind | None = None
    ) -> None:
        """`ask` holds the place in line. `kind` is that of the nodes that may be added."""
        self._engine = engine
        self._ask = ask
        self._wants = wants
        self._kind = kind
        self._demand = demand_of(wants)
        self._slotless = [member for member in self._demand if not member.slots]
        # Reservations whose claimants have been served, and so withhold nothing more.
        self._redeemed: set[Reservation] = set()
        self._granted = Outlook({})
        self._granted = Outlook(self._needed())
        self._capacity = engine.nodes.capacity
        self._on_new_nodes: list[Pod] = []
        # Those that have nothing more to be served.
        self._passed: set[Cohort | _Level] = set()
        self._served: Counter[Queue] = Counter()
        self._effort = 0
        self._first_children = lru_cache(maxsize=None)(_first_children)

    def outlook(self, position: int) -> Outlook | None:
        """None if it takes a node, and none may be added. `position` is that in its own queue."""
        if position > MAX_PODS_AHEAD and (self._kind or self._granted.limits):
            return self._enough_for_all()
        # Higher limits and more nodes change the shares, and with them who is ahead.
        while True:
            with Trial(self._engine.ledger, self._engine.fit) as trial:
                with self._limits_lifted():
                    if not self._serve_those_ahead(trial):
                        break
                limits, unseated = self._needed(), self._seat(trial, self._wants)
            if unseated and not self._kind:
                return None
            before = self._granted
            # Even if it has a seat: without the new nodes, those ahead would take that.
            self._grant(limits, [*self._on_new_nodes, *unseated])
            if self._granted == before:
                return before
        return self._enough_for_all()

    def _needed(self) -> dict[Limit, int]:
        needed = {
            (each.account, each.resource): _usage(each.account, each.resource) + each.asked
            for each in find_shortages(self._demand)
        }
        for account, amounts in totals_by_account(self._demand).items():
            if account.withheld and self._engine.book.by_account[account] not in self._redeemed:
                for name in amounts.keys() & account.withheld.keys():
                    total = _usage(account, name) + amounts[name] + account.withheld[name]
                    if total > account.max[name] or (account, name) in self._granted.limits:
                        needed[account, name] = total
        # A pod of its own app may have gone ahead, and taken the slot for it.
        for account in (each for member in self._demand for each in member.accounts):
            if 0 < account.max_apps < len(account.apps) and self._has_slot_by_trial(account):
                needed[account, APPS] = len(account.apps)
        return needed

    def _has_slot_by_trial(self, account: Account) -> bool:
        return any(member.app in account.apps for member in self._slotless)

    def _grant(self, limits: dict[Limit, int], pods: list[Pod]) -> None:
        old, nodes, size, _ = self._granted
        limits = old | {limit: max(n, old.get(limit, 0)) for limit, n in limits.items()}
        if pods and self._kind:
            size = self._kind.size or Counter(size) | size_for(pods)
            nodes = max(nodes, nodes_for(pods, size))
        added = Counter({name: nodes * amount for name, amount in size.items()})
        self._granted = Outlook(limits, nodes, size)
        self._capacity = self._engine.nodes.capacity + added

    @contextmanager
    def _limits_lifted(self) -> Iterator[None]:
        before = {account: (account.max, account.max_apps) for account, _ in self._granted.limits}
        for account, resource in self._granted.limits:
            if resource == APPS:
                account.max_apps = MAX_AMOUNT
            else:
                account.max = {**account.max, resource: MAX_AMOUNT}
        try:
            yield
        finally:
            for account, limits in before.items():
                account.max, account.max_apps = limits

    def _serve_those_ahead(self, trial: Trial) -> bool:
        """Returns False if there are too many."""
        self._on_new_nodes, self._passed, self._served = [], set(), Counter()
        self._redeemed = set()
        self._effort += len(self._wants)
        contested = [self._queue_of(account) for account, _ in self._granted.limits]
        contested += [self._engine.tree.root] if self._kind else []
        top = min(contested, key=lambda queue: len(queue.lineage), default=None)
        for rival in self._line(top) if top else ():
            if rival is self._ask or self._effort > MAX_PODS_AHEAD:
                break
            assert rival.cohort
            if not self._serve(trial, rival, rival.cohort):
                self._passed.add(rival.cohort)
        return self._effort <= MAX_PODS_AHEAD

    def _serve(self, trial: Trial, rival: Ask, cohort: Cohort) -> bool:
        member, ledger, book = cohort.member, self._engine.ledger, self._engine.book
        wants, _ = wants_of(cohort, rival)
        self._effort += 1
        if find_shortage(member, cohort.shape.request):
            return False
        self._effort += len(wants) - 1
        if self._effort > MAX_PODS_AHEAD:
            return False
        checkpoint, kind = trial.checkpoint(), self._kind
        newcomers = [want.pod for want in wants if kind and kind.takes(want.pod)]
        # Any that a new node would take may go there, even if an old one has room.
        with book.lifted(self._engine.passes.open_to(rival) if book.on_nodes else ()):
            unseated = self._seat(trial, wants)
        if len(unseated) > len(newcomers):
            trial.roll_back(checkpoint)
            return False
        if reservation := book.by_claimant.get(claimant_of(rival)):
            self._redeemed.add(reservation)
        self._on_new_nodes += newcomers
        counting = [account for account in member.accounts if account.max_apps]
        ledger.take_slots(member.app, counting)
        trial.on_undo(partial(ledger.return_slots, member.app, counting))
        self._served.update(dict.fromkeys(member.app.queue.lineage, len(wants)))
        return True

    def _seat(self, trial: Trial, wants: Sequence[Want]) -> list[Pod]:
        """Charges them all. Returns those that have found none of today's nodes."""
        fit, unseated = self._engine.fit, []
        for want in wants:
            choice = fit.choose(want.pod, *fit.with_stances(want.pod, want.pod.shape))
            trial.place(want, choice or _NEW_NODE)
            if choice is None:
                unseated.append(want.pod)
        return unseated

    def _line(self, level: _Level) -> Iterator[Ask]:
        """Each ask is taken to be served, or its cohort passed, before the next is asked for."""
        if isinstance(level, App):
            cohorts = (each for m in level.members.values() for each in m.cohorts.values())
            yield from (entry[-1] for entry in heapq.merge(*map(self._entries, cohorts)))
            return
        heap: list[tuple[Key, int, _Level]] = [
            (each.key if isinstance(each, App) else self._key(each), id(each), each)
            for each in self._first_children(level)
        ]
        heapq.heapify(heap)
        lines: dict[_Level, Iterator[Ask]] = {}
        while heap:
            child = heap[0][-1]
            if ask := next(lines.setdefault(child, self._line(child)), None):
                yield ask
                heapq.heapreplace(heap, (self._key(child), id(child), child))
            else:
                self._passed.add(heapq.heappop(heap)[-1])

    def _entries(self, cohort: Cohort) -> Iterator[Key]:
        first = heapq.nsmallest(MAX_PODS_AHEAD + 1, cohort.asks.values())
        entries = takewhile(lambda _: cohort not in self._passed, first)
        own = [cohort.asks[self._ask]] if self._ask in cohort.asks else []
        return ((-cohort.priority, *entry) for entry in chain(entries, own))

    def _key(self, level: _Level) -> Key:
        if isinstance(level, App):
            return app_key(level)
        limits, history = self._granted.limits, self._engine.order.history
        queue = level.queue if isinstance(level, UserLine) else level
        nearest_max = {
            name: limits.get((above.account, name), amount)
            for above in reversed(queue.lineage)
            for name, amount in above.account.max.items()
        }
        if isinstance(level, UserLine):
            return line_key(level, self._capacity, nearest_max, history)
        assert level.parent
        by_priority = level.parent.properties.by_priority
        key = list(queue_key(level, by_priority, self._capacity, nearest_max, history))
        key[PENDING_PODS] += self._served[level]
        if level.needy_children and not level.guaranteed:
            left = level.needy_children - self._passed
            needy = (child for child in left if self._served[child] < child.pending[PODS])
            key[SATISFIED] = all(self._key(child)[SATISFIED] for child in needy)
        return tuple(key)

    def _queue_of(self, account: Account) -> Queue:
        path = account.name if account.holder is Holder.QUEUE else account.queue
        return self._engine.tree.queues[path]

    def _enough_for_all(self) -> Outlook | None:
        limits = {}
        for member, request in self._demand.items():
            for account in member.accounts:
                asked = [(name, account.max[name]) for name, _ in request if name in account.max]
                if account.max_apps and member.app not in account.apps:
                    asked.append((APPS, account.max_apps))
                for name, limit in asked:
                    pending = self._queue_of(account).pending[PODS if name == APPS else name]
                    if (needed := _usage(account, name) + pending) > limit:
                        limits[account, name] = needed
        in_all = +Counter(self._engine.tree.root.pending)
        if self._kind is None:
            has_room = self._engine.nodes.could_hold(in_all, None)
            return Outlook(limits, is_upper_bound=True) if has_room else None
        size = self._kind.size or size_for([want.pod for want in self._wants])
        nodes = max(-(-amount // size[name]) for name, amount in in_all.items() if size.get(name))
        return Outlook(limits, nodes, size, is_upper_bound=True)


def _usage(account: Account, resource: str) -> int:
    return len(account.apps) if resource == APPS else account.used.get(resource, 0)


def _first_children(level: Queue | UserLine) -> list[_Level]:
    in_line: list[_Level]
    if isinstance(level, Queue) and level.lines:
        in_line = [line for lines in level.lines.values() for line in lines.values()]
    else:
        in_line = [app for app in level.apps if app.priorities.size]
    queues = level.children.values() if isinstance(level, Queue) else ()
    first = heapq.nsmallest(MAX_PODS_AHEAD + 1, in_line, key=attrgetter("key"))
    return [*first, *(queue for queue in queues if queue.pending.get(PODS))]
