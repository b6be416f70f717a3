"""What it takes to start an ask, given that those ahead of it would use new room first.

Within a trial, the line is served in the fair order, as if the limits in question were lifted.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, takewhile
from typing import NamedTuple

from scheduler.engine.engine import Engine
from scheduler.engine.trial import Trial
from scheduler.model.account import Account, Holder
from scheduler.model.heap import Key
from scheduler.model.objects import Pod
from scheduler.model.refusal import APPS
from scheduler.model.resources import PODS
from scheduler.nodes.fit import Choice
from scheduler.nodes.table import Host
from scheduler.queues.app import App, Ask, Cohort
from scheduler.queues.gang import Want, demand_of, total_of
from scheduler.queues.headroom import find_shortages
from scheduler.queues.queue import Queue
from scheduler.queues.ranking import PENDING_PODS, SATISFIED, app_key, queue_key

# About 20 ms of the scheduling thread's time.
MAX_PODS_AHEAD = 400
_NEW_NODE = Choice(Host(""))

Limit = tuple[Account, str]


class Outlook(NamedTuple):
    # What each limit that is too low would have to be.
    limits: dict[Limit, int]
    # What would find no room on today's nodes.
    overflow: Counter[str]
    is_upper_bound: bool = False


class Lineup:
    def __init__(
        self,
        engine: Engine,
        ask: Ask,
        wants: Sequence[Want],
        suits_new_node: Callable[[Pod], bool] | None = None,
    ) -> None:
        """`ask` holds the place in line. Without a new node, those that find none are passed."""
        self._engine = engine
        self._ask = ask
        self._wants = wants
        self._suits_new_node = suits_new_node
        self._demand = demand_of(wants)
        self._lifted = set(self._needed())
        self._overflow: Counter[str] = Counter()
        self._passed: set[Cohort] = set()
        self._served: Counter[Queue] = Counter()
        self._effort = len(wants)

    def outlook(self) -> Outlook:
        # Those ahead can use up a further limit, and lifting that lets in yet others.
        while True:
            with Trial(self._engine.ledger, self._engine.fit) as trial:
                if not self._serve_those_ahead(trial):
                    break
                limits = self._needed()
                if limits.keys() <= self._lifted:
                    self._overflow += self._seat(trial, self._wants)
                    return Outlook(limits, self._overflow)
            self._lifted |= limits.keys()
        return self._enough_for_all()

    def _needed(self) -> dict[Limit, int]:
        return {
            (each.account, each.resource): _usage(each.account, each.resource) + each.asked
            for each in find_shortages(self._demand)
        }

    def _serve_those_ahead(self, trial: Trial) -> bool:
        """Returns False if there are too many."""
        self._overflow, self._passed, self._served = Counter(), set(), Counter()
        contested = [self._queue_of(account) for account, _ in self._lifted]
        contested += [self._engine.tree.root] if self._suits_new_node else []
        top = min(contested, key=lambda queue: len(queue.lineage), default=None)
        for rival in self._line(top) if top else ():
            if rival is self._ask or self._effort > MAX_PODS_AHEAD:
                break
            assert rival.cohort
            if not self._serve(trial, rival, rival.cohort):
                self._passed.add(rival.cohort)
        return self._effort <= MAX_PODS_AHEAD

    def _serve(self, trial: Trial, rival: Ask, cohort: Cohort) -> bool:
        member, ledger = cohort.member, self._engine.ledger
        wants = rival.gang.wants if rival.gang and rival is rival.gang.whole else None
        wants = wants or [Want(rival.pod, member, rival)]
        self._effort += 1
        shortages = find_shortages(demand_of(wants))
        if any((each.account, each.resource) not in self._lifted for each in shortages):
            return False
        self._effort += len(wants) - 1
        checkpoint = trial.checkpoint()
        if self._effort > MAX_PODS_AHEAD:
            return False
        if overflow := self._seat(trial, wants):
            if not (self._suits_new_node and any(self._suits_new_node(w.pod) for w in wants)):
                trial.roll_back(checkpoint)
                return False
            self._overflow += overflow
        counting = [account for account in member.accounts if account.max_apps]
        ledger.take_slots(member.app, counting)
        trial.on_undo(partial(ledger.return_slots, member.app, counting))
        self._served.update(dict.fromkeys(member.app.queue.lineage, len(wants)))
        return True

    def _seat(self, trial: Trial, wants: Sequence[Want]) -> Counter[str]:
        """Charges them all. Returns the sum of those that have found no node."""
        fit, unseated = self._engine.fit, []
        for want in wants:
            choice = fit.choose(want.pod, *fit.with_stances(want.pod, want.pod.shape))
            trial.place(want, choice or _NEW_NODE)
            if choice is None:
                unseated.append(want.pod)
        return total_of(unseated)

    def _line(self, level: Queue | App) -> Iterator[Ask]:
        """Each ask is taken to be served, or its cohort passed, before the next is asked for."""
        if isinstance(level, App):
            cohorts = (each for m in level.members.values() for each in m.cohorts.values())
            yield from (entry[-1] for entry in heapq.merge(*map(self._entries, cohorts)))
            return
        apps = [(app.key, id(app), app) for app in level.apps if app.priorities.top is not None]
        queues = [(self._key(q), id(q), q) for q in level.children.values() if q.pending.get(PODS)]
        heap: list[tuple[Key, int, Queue | App]] = [*apps, *queues]
        heapq.heapify(heap)
        lines: dict[Queue | App, Iterator[Ask]] = {}
        while heap:
            child = heap[0][-1]
            if ask := next(lines.setdefault(child, self._line(child)), None):
                yield ask
                heapq.heapreplace(heap, (self._key(child), id(child), child))
            else:
                heapq.heappop(heap)

    def _entries(self, cohort: Cohort) -> Iterator[Key]:
        first = heapq.nsmallest(MAX_PODS_AHEAD + 1, cohort.asks.values())
        entries = takewhile(lambda _: cohort not in self._passed, first)
        own = [cohort.asks[self._ask]] if self._ask in cohort.asks else []
        return ((-cohort.priority, *entry) for entry in chain(entries, own))

    def _key(self, level: Queue | App) -> Key:
        if isinstance(level, App):
            return app_key(level)
        assert level.parent
        capacity = self._engine.nodes.capacity
        key = list(queue_key(level, level.parent.properties.by_priority, capacity))
        key[PENDING_PODS] += self._served[level]
        if level.needy_children and not level.guaranteed:
            key[SATISFIED] = all(self._key(child)[SATISFIED] for child in level.needy_children)
        return tuple(key)

    def _queue_of(self, account: Account) -> Queue:
        path = account.name if account.holder is Holder.QUEUE else account.queue
        return self._engine.tree.queues[path]

    def _enough_for_all(self) -> Outlook:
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
        pending_in_all, table = +Counter(self._engine.tree.root.pending), self._engine.nodes
        has_room = not self._suits_new_node and table.could_hold(pending_in_all, None)
        return Outlook(limits, Counter() if has_room else pending_in_all, is_upper_bound=True)


def _usage(account: Account, resource: str) -> int:
    return len(account.apps) if resource == APPS else account.used.get(resource, 0)
