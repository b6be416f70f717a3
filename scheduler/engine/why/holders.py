"""Who holds what a pod waits for."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from heapq import nlargest
from itertools import islice
from operator import itemgetter
from typing import cast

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
_MAX_APPS_COUNTED, _USERS_SEARCHED = 10_000, 20

Holders = tuple[list[Share], list[Share]]


def of_account(engine: Engine, account: Account, resource: str) -> Holders:
    """The top apps and the top users."""
    queue = engine.tree.queues[account.queue or account.name]
    if account.holder is Holder.QUEUE:
        tracked = list(engine.apps.trackers.users.get(queue.path, ()))
    else:
        members = (
            m
            for app in islice(cast(Iterable[App], account.apps), _MAX_APPS_COUNTED)
            for m in app.members.values()
        )
        names = {each.route.identity.user for each in members if account in each.accounts}
        tracked = [engine.apps.trackers.accounts[Holder.USER, name, queue.path] for name in names]

    def held(holder: Account) -> int:
        return max(1, len(holder.apps)) if resource == APPS else holder.used.get(resource, 0)

    users = nlargest(_USERS_SEARCHED, (each for each in tracked if each.apps), key=held)
    running: Collection[Hashable] = account.apps
    if len(running) > _MAX_APPS_COUNTED:
        # An app that stands out among so many makes its user stand out too.
        theirs = (app for user in users for app in user.apps if app in account.apps)
        running = dict.fromkeys(islice(theirs, _MAX_APPS_COUNTED))
    apps = nlargest(TOP, cast(Iterable[App], running), key=lambda app: held(app.account))
    return (
        _top(((_name(app), held(app.account)) for app in apps), resource),
        _top(((user.name, held(user)) for user in users), resource),
    )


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
