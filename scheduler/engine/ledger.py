"""The only code that changes usage."""

from collections.abc import Hashable, Iterable

from msgspec import Struct

from scheduler.model.account import Account
from scheduler.model.objects import Pod
from scheduler.nodes.fit import Fit
from scheduler.nodes.table import Host


class Grant(Struct, frozen=True, gc=False):
    """Names all that it charged, so that its release is exact whatever has changed since."""

    pod: Pod
    host: Host
    accounts: tuple[Account, ...]


class Ledger:
    def __init__(self, grants: dict[str, Grant], fit: Fit) -> None:
        self._fit = fit
        self._nodes = fit.table
        self.grants = grants
        # Where room has appeared since `Blockers` last looked.
        self.relieved_accounts: dict[Account, None] = {}
        self.relieved_hosts: dict[Host, None] = {}

    def charge(self, pod: Pod, node: str, accounts: tuple[Account, ...]) -> bool:
        """Checks no limit: a pod found running is charged even over quota.

        Replaces the pod's earlier grant. Returns whether that changed any usage.
        """
        if old := self.grants.get(pod.uid):
            if (old.host.name, old.accounts) == (node, accounts) and _weigh_alike(old.pod, pod):
                self.grants[pod.uid] = Grant(pod, old.host, accounts)
                self._fit.neighbours.relabel_pod(old.pod, pod, old.host)
                return False
            self.release(pod.uid)
        host = self._nodes.host(node)
        self.grants[pod.uid] = Grant(pod, host, accounts)
        for name, amount in pod.shape.request:
            host.used[name] += amount
            for account in accounts:
                account.used[name] += amount
        self._nodes.refresh(host)
        self._fit.count(pod, host, 1)
        return True

    def release(self, uid: str) -> Grant | None:
        grant = self.grants.pop(uid, None)
        if grant is None:
            return None
        for account in (grant.host, *grant.accounts):
            used = account.used
            for name, amount in grant.pod.shape.request:
                if left := used[name] - amount:
                    used[name] = left
                else:
                    del used[name]
        self._nodes.refresh(grant.host)
        self._fit.count(grant.pod, grant.host, -1)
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


def _weigh_alike(old: Pod, new: Pod) -> bool:
    return old.shape.request == new.shape.request and old.presence == new.presence
