"""The only code that changes usage."""

from collections.abc import Hashable, Iterable

from msgspec import Struct

from scheduler.model.account import Account
from scheduler.model.shape import Request
from scheduler.nodes.table import Host, NodeTable


class Grant(Struct, frozen=True, gc=False):
    """Names all that it charged, so that its release is exact whatever has changed since."""

    request: Request
    host: Host
    accounts: tuple[Account, ...]


class Ledger:
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self.grants: dict[str, Grant] = {}
        # Where room has appeared since `Blockers` last looked.
        self.relieved_accounts: dict[Account, None] = {}
        self.relieved_hosts: dict[Host, None] = {}

    def charge(self, uid: str, request: Request, node: str, accounts: tuple[Account, ...]) -> None:
        """Checks no limit: a pod found running is charged even over quota."""
        if uid in self.grants:
            self.release(uid)
        host = self._nodes.host(node)
        self.grants[uid] = Grant(request, host, accounts)
        for name, amount in request:
            host.used[name] += amount
            for account in accounts:
                account.used[name] += amount
        self._nodes.refresh(host)

    def release(self, uid: str) -> Grant | None:
        grant = self.grants.pop(uid, None)
        if grant is None:
            return None
        for account in (grant.host, *grant.accounts):
            used = account.used
            for name, amount in grant.request:
                if left := used[name] - amount:
                    used[name] = left
                else:
                    del used[name]
        self._nodes.refresh(grant.host)
        self.relieved_hosts[grant.host] = None
        self.relieved_accounts.update(dict.fromkeys(grant.accounts))
        return grant

    def take_slots(self, app: Hashable, accounts: Iterable[Account]) -> None:
        for account in accounts:
            account.apps[app] = account.apps.get(app, 0) + 1

    def return_slots(self, app: Hashable, accounts: Iterable[Account]) -> None:
        for account in accounts:
            account.apps[app] -= 1
            if not account.apps[app]:
                del account.apps[app]
                self.relieved_accounts[account] = None
