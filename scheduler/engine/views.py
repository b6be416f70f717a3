"""Immutable answers for other threads."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from scheduler.engine.engine import Engine
from scheduler.engine.ledger import Ledger, Standing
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
            dict(Counter(account.used) - Counter(ledger.part(account, Standing.PLEDGED))),
            pending,
            queue.guaranteed,
            account.max,
            account.max_apps,
            apps,
        )
    )
    return apps
