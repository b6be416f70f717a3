"""The only code that changes usage."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from scheduler.model.account import Account
from scheduler.model.objects import Pod
from scheduler.model.resources import PODS, Resources
from scheduler.nodes.fit import Fit
from scheduler.nodes.table import Host

_NOTHING: Resources = {}


class Standing(Enum):
    """How a grant differs from that of a pod which simply runs."""

    PLEDGED = auto()  # It is charged on top of the victims whose room it will take.
    LEAVING = auto()  # Its pod is terminating, or is about to be evicted.
    STUCK = auto()  # Its pod should have left long ago.


class Grant(Struct, frozen=True, gc=False):
    """Names all that it charged, so that its release is exact whatever has changed since."""

    pod: Pod
    host: Host
    accounts: tuple[Account, ...]
    standing: Standing | None = None


class Ledger:
    def __init__(self, grants: dict[str, Grant], fit: Fit) -> None:
        self._fit = fit
        self._nodes = fit.table
        self.grants = grants
        # The part of each account's usage that has each standing.
        self.totals: dict[Standing, dict[Account, Counter[str]]] = {each: {} for each in Standing}
        self.leaving: dict[str, None] = {}
        # No later than the first end of a grace period among those.
        self.first_grace_end = math.inf
        # Roughly, for the pods that have a deadline.
        self.ends: dict[str, float] = {}
        # Where room has appeared since `Blockers` last looked.
        self.relieved_accounts: dict[Account, None] = {}
        self.relieved_hosts: dict[Host, None] = {}
        # The accounts of the grants that have changed since `Metering` last looked.
        self.touched: dict[tuple[Account, ...], None] = {}
        # Set by a `Trial`, whose changes must wake nothing.
        self.is_trying = False

    def charge(
        self, pod: Pod, node: str, accounts: tuple[Account, ...], standing: Standing | None = None
    ) -> bool:
        """Checks no limit: a pod found running is charged even over quota.

        Replaces the pod's earlier grant. Returns whether that changed any usage.
        """
        old = self.grants.get(pod.uid)
        if old:
            standing = old.standing
        if pod.terminating and standing is not Standing.STUCK:
            standing = Standing.LEAVING
            self.first_grace_end = min(self.first_grace_end, pod.grace_ends)
        if old:
            if (old.host.name, old.accounts) == (node, accounts) and _weigh_alike(old.pod, pod):
                self.grants[pod.uid] = Grant(pod, old.host, accounts, old.standing)
                self._note_end(pod)
                self._fit.neighbours.relabel_pod(old.pod, pod, old.host)
                if standing is not old.standing:
                    self.set_standing(pod.uid, standing)
                return False
            self.release(pod.uid)
        host = self._nodes.host(node)
        grant = self.grants[pod.uid] = Grant(pod, host, accounts, standing)
        host.occupants[pod.uid] = None
        if pod.lifetime:
            self._note_end(pod)
        for name, amount in pod.shape.request:
            host.used[name] += amount
            for account in accounts:
                account.used[name] += amount
        if standing:
            self._total(grant, 1)
        self._nodes.refresh(host)
        self._fit.count(pod, host, 1)
        if not self.is_trying:
            self.touched[accounts] = None
        return True

    def release(self, uid: str) -> Grant | None:
        grant = self.grants.pop(uid, None)
        if grant is None:
            return None
        del grant.host.occupants[uid]
        self.ends.pop(uid, None)
        for account in (grant.host, *grant.accounts):
            used = account.used
            for name, amount in grant.pod.shape.request:
                if left := used[name] - amount:
                    used[name] = left
                else:
                    del used[name]
        if grant.standing:
            self._total(grant, -1)
        self._nodes.refresh(grant.host)
        self._fit.count(grant.pod, grant.host, -1)
        if not self.is_trying:
            self.touched[grant.accounts] = None
            self.relieved_hosts[grant.host] = None
            self.relieved_accounts.update(dict.fromkeys(grant.accounts))
        return grant

    def restore(self, grant: Grant) -> None:
        self.charge(grant.pod, grant.host.name, grant.accounts, grant.standing)

    def part(self, account: Account, standing: Standing) -> Resources:
        return self.totals[standing].get(account) or _NOTHING

    def standing(self, uid: str) -> Standing | None:
        grant = self.grants.get(uid)
        return grant.standing if grant else None

    def stays(self, uid: str) -> bool:
        """Whether it has its room, and is not about to give it up."""
        grant = self.grants.get(uid)
        return grant is not None and grant.standing is None

    def set_standing(self, uid: str, standing: Standing | None) -> None:
        old = self.grants[uid]
        new = self.grants[uid] = replace(old, standing=standing)
        self._total(old, -1)
        self._total(new, 1)
        self.touched[new.accounts] = None

    def having(self, standing: Standing) -> list[Grant]:
        hosts = (each for each in self.totals[standing] if isinstance(each, Host))
        grants = (self.grants[uid] for host in hosts for uid in host.occupants)
        return [grant for grant in grants if grant.standing is standing]

    def mark_stuck(self, grace_ended_by: float) -> list[str]:
        """Stop counting on these pods to leave. Returns their UIDs."""
        if self.first_grace_end > grace_ended_by:
            return []
        pods = [pod for uid in self.leaving if (pod := self.grants[uid].pod).terminating]
        stuck = [pod.uid for pod in pods if pod.grace_ends <= grace_ended_by]
        ends = (pod.grace_ends for pod in pods if pod.grace_ends > grace_ended_by)
        self.first_grace_end = min(ends, default=math.inf)
        for uid in stuck:
            self.set_standing(uid, Standing.STUCK)
        return stuck

    def _note_end(self, pod: Pod) -> None:
        if pod.lifetime and pod.lifetime.deadline:
            self.ends[pod.uid] = pod.lifetime.end_from(pod.created)

    def _total(self, grant: Grant, sign: int) -> None:
        if grant.standing is None:
            return
        if grant.standing is Standing.LEAVING and sign > 0:
            self.leaving[grant.pod.uid] = None
        else:
            self.leaving.pop(grant.pod.uid, None)
        totals = self.totals[grant.standing]
        for account in (grant.host, *grant.accounts):
            amounts = totals.get(account)
            if amounts is None:
                amounts = totals[account] = Counter()
            for name, amount in grant.pod.shape.request:
                amounts[name] = amounts.get(name, 0) + sign * amount
            if not amounts[PODS]:
                del totals[account]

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
