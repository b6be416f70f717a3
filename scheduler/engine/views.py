"""Immutable answers for other threads."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from scheduler.engine.engine import Engine
from scheduler.engine.ledger import Ledger, Standing
from scheduler.model.account import Account
from scheduler.model.objects import Record
from scheduler.model.refusal import Why
from scheduler.model.resources import Resources
from scheduler.queues.app import AppState
from scheduler.queues.gang import Phase
from scheduler.queues.queue import Queue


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


class Overview(Struct, frozen=True):
    queues: tuple[QueueView, ...]
    waiting: Mapping[Why, int]
    nodes: int
    capacity: Resources
    binds_in_flight: int
    apps_completed: int
    gangs: Mapping[Phase, int]
    holds: int


class Charge(Struct, frozen=True):
    """Where a pod is or would be charged, and how that queue stands."""

    record: Record
    used: Resources
    max: Resources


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
    _describe(engine.tree.root, engine.ledger, queues)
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
    )


def _describe(queue: Queue, ledger: Ledger, into: list[QueueView]) -> Counter[AppState]:
    apps = Counter(app.state for app in queue.apps)
    for child in queue.children.values():
        apps.update(_describe(child, ledger, into))
    account = queue.account
    pending = {name: amount for name, amount in queue.pending.items() if amount}
    into.append(
        QueueView(
            queue.path,
            queue.draining,
            allocated(account, ledger),
            pending,
            queue.guaranteed,
            account.max,
            account.max_apps,
            apps,
        )
    )
    return apps


def allocated(account: Account, ledger: Ledger) -> Resources:
    """Without the room that is pledged, which its victims still hold."""
    if pledged := ledger.part(account, Standing.PLEDGED):
        return dict(Counter(account.used) - Counter(pledged))
    return dict(account.used)
