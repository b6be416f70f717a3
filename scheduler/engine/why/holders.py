"""Who holds what a pod waits for."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import nlargest
from operator import itemgetter

from scheduler.engine.engine import Engine
from scheduler.engine.why.explanation import Share
from scheduler.engine.why.words import spoken
from scheduler.model.account import Account, Holder
from scheduler.model.refusal import APPS
from scheduler.nodes.table import Host
from scheduler.queues.app import App

TOP = 5
OTHERS = "(other schedulers)"
# Beyond this many pods, the nodes in question stand for the whole cluster.
_MAX_PODS_COUNTED = 10_000

Holders = tuple[list[Share], list[Share]]


def of_account(engine: Engine, account: Account, resource: str) -> Holders:
    """The top apps and the top users."""
    queue = engine.tree.queues[account.queue or account.name]
    running: Iterable[App] = account.apps  # type: ignore[assignment]
    if account.holder is Holder.QUEUE:
        accounts = engine.apps.trackers.accounts.values()
        tracked = [a for a in accounts if a.queue == queue.path and a.holder is Holder.USER]
    else:
        routes = engine.apps.trackers.routes.values()
        names = {route.identity.user for route in routes if account in route.tracked_accounts}
        tracked = [engine.apps.trackers.accounts[Holder.USER, name, queue.path] for name in names]
    if resource == APPS:
        apps = ((app, 1) for app in running)
        users = ((each.name, len(each.apps)) for each in tracked)
    else:
        apps = ((app, app.account.used.get(resource, 0)) for app in running)
        users = ((each.name, each.used.get(resource, 0)) for each in tracked)
    named = [(_name(app), amount) for app, amount in nlargest(TOP, apps, key=itemgetter(1))]
    return _top(named, resource), _top(users, resource)


def of_nodes(engine: Engine, hosts: list[Host], resource: str) -> Holders:
    root = engine.tree.root.account
    if sum(len(host.occupants) for host in hosts) > _MAX_PODS_COUNTED:
        return of_account(engine, root, resource)
    apps: Counter[str] = Counter()
    users: Counter[str] = Counter()
    for app, user, amount in _occupants(engine, hosts, resource):
        apps[app] += amount
        users[user] += amount
    return _top(apps.items(), resource), _top(users.items(), resource)


def _occupants(engine: Engine, hosts: list[Host], resource: str) -> Iterator[tuple[str, str, int]]:
    for uid in (uid for host in hosts for uid in host.occupants):
        amount = dict(engine.ledger.grants[uid].pod.shape.request).get(resource, 0)
        ask = engine.pods.asks.get(uid) or engine.holds.by_uid.get(uid)
        if ask and ask.member:
            yield _name(ask.member.app), ask.member.route.identity.user, amount
        else:
            yield OTHERS, OTHERS, amount


def _name(app: App) -> str:
    return f"{app.namespace}/{app.id}"


def _top(amounts: Iterable[tuple[str, int]], resource: str) -> list[Share]:
    largest = nlargest(TOP, amounts, key=itemgetter(1))
    return [Share(name=name, amount=n, text=spoken(resource, n)) for name, n in largest if n]
