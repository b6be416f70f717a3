"""The accounts of users and groups, which exist only while some app needs them."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from scheduler.model.account import UNLIMITED, Account, Holder
from scheduler.model.objects import Identity
from scheduler.queues.queue import Queue

if TYPE_CHECKING:
    from scheduler.queues.app import Member

WILDCARD = "*"


class Route:
    """The accounts that one identity's pods in one queue are charged to."""

    __slots__ = ("group", "identity", "members", "queue", "queue_accounts", "tracked_accounts")

    def __init__(self, queue: Queue, identity: Identity) -> None:
        self.queue = queue
        self.identity = identity
        self.group: str | None = None
        self.members: dict[Member, None] = {}
        self.queue_accounts = tuple(level.account for level in queue.lineage)
        self.tracked_accounts: tuple[Account, ...] = ()

    @property
    def user_account(self) -> Account:
        """In the route's own queue."""
        return self.tracked_accounts[0]


class Trackers:
    def __init__(self) -> None:
        self.routes: dict[tuple[Queue, Identity], Route] = {}
        self.accounts: dict[tuple[Holder, str, str], Account] = {}
        # The users' accounts again, by the path of their queue.
        self.users: dict[str, dict[Account, None]] = {}
        self._references: Counter[Account] = Counter()

    def route(self, queue: Queue, identity: Identity) -> Route:
        route = self.routes.get((queue, identity))
        if route is None:
            route = self.routes[queue, identity] = Route(queue, identity)
            self._link(route)
        return route

    def drop(self, route: Route) -> None:
        del self.routes[route.queue, route.identity]
        self._unlink(route.tracked_accounts)

    def follow_config(self, queues: dict[str, Queue]) -> list[Route]:
        """Take up new limits. Returns the routes that now lead to another group."""
        for account in self.accounts.values():
            _apply_limit(account, queues[account.queue])
        moved = [route for route in self.routes.values() if _charged_group(route) != route.group]
        for route in moved:
            before = route.tracked_accounts
            self._link(route)
            self._unlink(before)
        return moved

    def _link(self, route: Route) -> None:
        route.group = _charged_group(route)
        holders = [(Holder.USER, route.identity.user)]
        if route.group is not None:
            holders.append((Holder.GROUP, route.group))
        # Every level is tracked, with a limit or not, so that a new limit sees what already runs.
        route.tracked_accounts = tuple(
            self._open(holder, name, queue)
            for holder, name in holders
            for queue in route.queue.lineage
        )

    def _open(self, holder: Holder, name: str, queue: Queue) -> Account:
        account = self.accounts.get((holder, name, queue.path))
        if account is None:
            account = self.accounts[holder, name, queue.path] = Account(holder, name, queue.path)
            _apply_limit(account, queue)
            if holder is Holder.USER:
                self.users.setdefault(queue.path, {})[account] = None
        self._references[account] += 1
        return account

    def _unlink(self, accounts: tuple[Account, ...]) -> None:
        for account in accounts:
            self._references[account] -= 1
            if not self._references[account]:
                del self._references[account]
                del self.accounts[account.holder, account.name, account.queue]
                if account.holder is Holder.USER:
                    del self.users[account.queue][account]
                    if not self.users[account.queue]:
                        del self.users[account.queue]


def _charged_group(route: Route) -> str | None:
    """From the leaf up, the first group with a limit that the user is in, or else the wildcard."""
    groups = route.identity.groups
    for queue in route.queue.lineage:
        for name in queue.group_limits:
            # Validation puts the wildcard last.
            if name in groups or name == WILDCARD:
                return name
    return None


def _apply_limit(account: Account, queue: Queue) -> None:
    if account.holder is Holder.USER:
        limit = queue.user_limits.get(account.name) or queue.user_limits.get(WILDCARD)
    else:
        limit = queue.group_limits.get(account.name)
    account.max = limit.maxresources if limit else UNLIMITED
    account.max_apps = limit.maxapplications if limit else 0
