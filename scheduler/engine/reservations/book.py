"""The reservations that stand, and the room that each withholds from everybody else.

A reservation withholds what it asks for, less what pods that end by its start will give back. So
whatever fits beside it cannot delay it.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from scheduler.engine.ledger import Ledger
from scheduler.model.account import UNLIMITED, Account
from scheduler.model.resources import Resources
from scheduler.model.shape import Shape
from scheduler.nodes.table import Host, NodeTable
from scheduler.queues.app import Ask, Cohort
from scheduler.queues.gang import Gang
from scheduler.queues.order import FairOrder
from scheduler.queues.queue import Queue

Claimant = Ask | Gang


def claimant_of(ask: Ask) -> Claimant:
    """The ask that stands for a gang is replaced whenever the gang changes."""
    return ask.gang if ask.gang and ask is ask.gang.whole else ask


class Reservation:
    def __init__(self, claimant: Claimant, serial: int, now: float) -> None:
        self.claimant = claimant
        # An earlier reservation goes before a later one, so no two can wait for each other.
        self.serial = serial
        self.room: Mapping[Account, Resources] = {}
        self.hosts: list[Host] = []
        # Infinite while it waits on a pod with no known end.
        self.start = math.inf
        self.unknown_since = self.planned_at = now
        # The UIDs of those that end by the start.
        self.awaited: dict[Account, list[str]] = {}
        # The claimant's, when this was planned.
        self.shape: Shape | None = None
        self.is_outdated = False
        # Its room was all there, and would not do.
        self.is_futile = False
        self.rests_until = 0.0

    def __str__(self) -> str:
        if isinstance(claimant := self.claimant, Gang):
            return f"gang {claimant.key.namespace}/{claimant.key.name}"
        return f"pod {claimant.pod.namespace}/{claimant.pod.name}"

    @property
    def uids(self) -> list[str]:
        asks = self.claimant.waiting if isinstance(self.claimant, Gang) else [self.claimant]
        return [ask.pod.uid for ask in asks]

    @property
    def cohort(self) -> Cohort | None:
        """None once the claimant no longer stands in line."""
        ask = self.claimant.whole if isinstance(self.claimant, Gang) else self.claimant
        return ask.cohort if ask else None

    @property
    def leaf(self) -> Queue | None:
        return cohort.member.app.queue if (cohort := self.cohort) else None

    @property
    def is_ripe(self) -> bool:
        return all(
            account.used.get(name, 0) + amount <= account.max.get(name, 0)
            for account, amounts in self.room.items()
            for name, amount in amounts.items()
            if name in account.max or isinstance(account, Host)
        )


class Book:
    def __init__(self, ledger: Ledger, table: NodeTable, order: FairOrder) -> None:
        self._ledger = ledger
        self._table = table
        self._order = order
        self.by_claimant: dict[Claimant, Reservation] = {}
        # Of nodes, queues, users and groups. Each has at most one.
        self.by_account: dict[Account, Reservation] = {}
        self.on_nodes: dict[Reservation, None] = {}
        self._have_nodes_changed = False

    def enter(
        self,
        reservation: Reservation,
        room: Mapping[Account, Resources],
        start: float,
        awaited: dict[Account, list[str]],
    ) -> None:
        for account in reservation.room.keys() - room.keys():
            self._give_back(account)
        reservation.room, reservation.start, reservation.awaited = room, start, awaited
        reservation.hosts = [account for account in room if isinstance(account, Host)]
        self.by_claimant[reservation.claimant] = reservation
        self.on_nodes.pop(reservation, None)
        if reservation.hosts:
            self.on_nodes[reservation] = None
        for account in room:
            self.by_account[account], before = reservation, account.withheld
            self._count(account)
            if Counter(before) - Counter(account.withheld):
                self._announce_room(account)

    def cancel(self, reservation: Reservation) -> None:
        del self.by_claimant[reservation.claimant]
        self.on_nodes.pop(reservation, None)
        for account in reservation.room:
            self._give_back(account)

    def cancel_for(self, claimant: Claimant | None) -> None:
        if reservation := self.by_claimant.get(claimant) if claimant else None:
            self.cancel(reservation)

    def cancel_all(self) -> None:
        for reservation in list(self.by_claimant.values()):
            self.cancel(reservation)

    def node_changed(self, host: Host | None) -> None:
        self._have_nodes_changed = bool(self.on_nodes)
        if host and (reservation := self.by_account.get(host)):
            reservation.is_outdated = True
            if host.node is None:
                rest = {each: n for each, n in reservation.room.items() if each is not host}
                self.enter(reservation, rest, reservation.start, reservation.awaited)

    def await_too(self, uid: str, reservations: Iterable[Reservation]) -> None:
        """A pod has backfilled."""
        grant = self._ledger.grants[uid]
        for account in (grant.host, *grant.accounts):
            if (reservation := self.by_account.get(account)) and reservation in reservations:
                reservation.awaited.setdefault(account, []).append(uid)
                self._count(account)

    def follow_releases(self, now: float) -> None:
        """Before anybody else hears of the room. The claimants' own room hides it from them."""
        ledger, touched = self._ledger, dict[Reservation, None]()
        for account in (*ledger.relieved_hosts, *ledger.relieved_accounts):
            if reservation := self.by_account.get(account):
                touched[reservation] = None
                reservation.is_outdated = True
                self._count(account)
        # It may also start on its own nodes and others together.
        has_room = ledger.relieved_hosts or self._have_nodes_changed
        self._have_nodes_changed = False
        for reservation in touched | (self.on_nodes if has_room else {}):
            is_due = now >= reservation.rests_until or (
                reservation in touched and reservation.is_ripe
            )
            if is_due and (cohort := reservation.cohort):
                self._order.unpark(cohort)

    def lifted(self, reservations: Iterable[Reservation]) -> AbstractContextManager[None]:
        """Within it, their room is anybody's. Nothing is woken by that."""
        return self.opened(account for each in reservations for account in each.room)

    def lifted_for(self, claimant: Claimant) -> AbstractContextManager[None]:
        return self.lifted(filter(None, [self.by_claimant.get(claimant)]))

    def opened(self, accounts: Iterable[Account]) -> AbstractContextManager[None]:
        return self._withholding(dict.fromkeys(accounts, UNLIMITED))

    @contextmanager
    def closed(self, reservations: Iterable[Reservation]) -> Iterator[None]:
        """Within it, nothing suits their nodes, whoever leaves them."""
        self._table.closed = {host: host.max for each in reservations for host in each.hosts}
        try:
            with self._withholding(dict(self._table.closed.items())):
                yield
        finally:
            self._table.closed = {}

    def is_delayed_by(self, account: Account, asked: Resources, victims: Iterable[str]) -> bool:
        """Whether to take this much in exchange for the victims would take reserved room."""
        awaited = set(self.by_account[account].awaited.get(account, ()))
        freed = self._held_by((uid for uid in victims if uid not in awaited), account)
        return any(
            amount - freed[name] > max(0, account.open(name))
            for name, amount in asked.items()
            if name in self.by_account[account].room[account]
        )

    @contextmanager
    def _withholding(self, amounts: Mapping[Account, Resources]) -> Iterator[None]:
        before = {account: account.withheld for account in amounts}
        for account, kept in amounts.items():
            self._withhold(account, kept)
        try:
            yield
        finally:
            for account, kept in before.items():
                self._withhold(account, kept)

    def _held_by(self, uids: Iterable[str], account: Account) -> Counter[str]:
        held = Counter[str]()
        for grant in filter(None, map(self._ledger.grants.get, uids)):
            if account is grant.host or account in grant.accounts:
                for name, amount in grant.pod.shape.request:
                    held[name] += amount
        return held

    def _count(self, account: Account) -> None:
        reservation = self.by_account[account]
        # A pod whose bind was refused may come back with a later end.
        awaited = list(filter(self._ledger.grants.get, reservation.awaited.get(account, ())))
        reservation.awaited[account] = awaited
        account.withheld_for = str(reservation)
        asked = Counter(reservation.room[account])
        self._withhold(account, asked - self._held_by(awaited, account))

    def _give_back(self, account: Account) -> None:
        del self.by_account[account]
        account.withheld_for = ""
        self._withhold(account, UNLIMITED)
        self._announce_room(account)

    def _withhold(self, account: Account, amounts: Resources) -> None:
        if isinstance(account, Host):
            self._table.withhold(account, amounts)
        else:
            account.withheld = amounts

    def _announce_room(self, account: Account) -> None:
        if isinstance(account, Host):
            self._ledger.relieved_hosts[account] = None
        else:
            self._ledger.relieved_accounts[account] = None
