"""Immutable answers for other threads."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import inf

from msgspec import Struct

from scheduler.engine.engine import Engine
from scheduler.engine.ledger import Ledger, Standing
from scheduler.engine.reports import Reports
from scheduler.model.account import Account
from scheduler.model.objects import Pod, Record
from scheduler.model.refusal import Why
from scheduler.model.resources import Resources
from scheduler.queues.app import AppState
from scheduler.queues.gang import Phase, total_of
from scheduler.queues.queue import Queue

# By reason, when the oldest pod that shows it was created.
Oldest = dict[Why, float]


class QueueView(Struct, frozen=True):
    path: str
    draining: bool
    allocated: Resources
    pending: Resources
    guaranteed: Resources
    max: Resources
    max_apps: int
    # Of the whole subtree, like the amounts.
    apps: Mapping[AppState, int]
    oldest_waiting: Mapping[Why, float]


class Overview(Struct, frozen=True):
    queues: tuple[QueueView, ...]
    waiting: Mapping[Why, int]
    nodes: int
    capacity: Resources
    binds_in_flight: int
    apps_completed: int
    gangs: Mapping[Phase, int]
    holds: int
    reservations: int
    reserved_nodes: int
    is_deciding: bool
    # By queue, amounts times seconds.
    used_seconds: Mapping[str, Mapping[str, float]]


class Charge(Struct, frozen=True):
    """Where a pod is or would be charged, and how that queue stands."""

    record: Record
    used: Resources
    max: Resources


class Pending:
    """What waits in each queue: all that is in line, and the gangs' members that are not."""

    def __init__(self, engine: Engine) -> None:
        self._out_of_line: dict[Queue, Counter[str]] = {}
        by_leaf: dict[Queue, list[Pod]] = {}
        for gang in engine.gangs.by_key.values():
            in_line = {want.ask for want in gang.wants} if gang.whole else ()
            for ask in gang.waiting:
                if ask not in in_line and ask.member:
                    by_leaf.setdefault(ask.member.app.queue, []).append(ask.pod)
        for leaf, pods in by_leaf.items():
            total = total_of(pods)
            for queue in leaf.lineage:
                self._out_of_line.setdefault(queue, Counter()).update(total)

    def of(self, queue: Queue) -> Resources:
        in_line = {name: amount for name, amount in queue.pending.items() if amount}
        more = self._out_of_line.get(queue)
        return dict(Counter(in_line) + more) if more else in_line


def charges(engine: Engine, uids: Iterable[str]) -> dict[str, Charge]:
    """A pod that has no queue is left out."""
    found = {}
    for uid in uids:
        if (ask := engine.pods.asks.get(uid)) and ask.member:
            account = ask.member.app.queue.account
            found[uid] = Charge(ask.member.record, allocated(account, engine.ledger), account.max)
    return found


def overview(engine: Engine) -> Overview:
    queues: list[QueueView] = []
    root = engine.tree.root
    _describe(root, engine.ledger, Pending(engine), _oldest(engine.reports, root), queues)
    waiting = {why: engine.reports.counts[why] for why in Why}
    return Overview(
        queues=tuple(queues),
        waiting=waiting,
        nodes=len(engine.nodes),
        capacity=dict(+engine.nodes.capacity),
        binds_in_flight=len(engine.placer.in_flight) + len(engine.placer.delayed),
        apps_completed=engine.apps.completed,
        gangs=Counter(gang.phase for gang in engine.gangs.by_key.values()),
        holds=len(engine.holds.roles),
        reservations=len(engine.book.by_claimant),
        reserved_nodes=sum(len(each.hosts) for each in engine.book.on_nodes),
        is_deciding=engine.is_placing,
        used_seconds=engine.metering.counters(),
    )


def _oldest(reports: Reports, root: Queue) -> dict[str, Oldest]:
    """Of each queue's own pods. Those that have no queue count for the root."""
    found: dict[str, Oldest] = {}
    for (path, why), created in reports.created.items():
        oldest = found.setdefault(path or root.path, {})
        oldest[why] = min(min(created.values()), oldest.get(why, inf))
    return found


def _describe(
    queue: Queue,
    ledger: Ledger,
    pending: Pending,
    own_oldest: dict[str, Oldest],
    into: list[QueueView],
) -> QueueView:
    account, oldest = queue.account, own_oldest.get(queue.path, {})
    total, completing = len(queue.apps), len(queue.apps) - queue.active_apps
    for child in queue.children.values():
        below = _describe(child, ledger, pending, own_oldest, into)
        total += sum(below.apps.values())
        completing += below.apps.get(AppState.COMPLETING, 0)
        for why, created in below.oldest_waiting.items():
            oldest[why] = min(created, oldest.get(why, inf))
    apps = {
        AppState.ACCEPTED: total - completing - len(account.apps),
        AppState.RUNNING: len(account.apps),
        AppState.COMPLETING: completing,
    }
    into.append(
        QueueView(
            queue.path,
            queue.draining,
            allocated(account, ledger),
            pending.of(queue),
            queue.guaranteed,
            account.max,
            account.max_apps,
            {state: count for state, count in apps.items() if count},
            oldest,
        )
    )
    return into[-1]


def allocated(account: Account, ledger: Ledger) -> Resources:
    """Without the room that is pledged, which its victims still hold."""
    if pledged := ledger.part(account, Standing.PLEDGED):
        return dict(Counter(account.used) - Counter(pledged))
    return dict(account.used)
