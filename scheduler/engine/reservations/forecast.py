"""Where and when there will be room for some wants, if nothing else takes it."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from operator import itemgetter
from typing import NamedTuple, cast

from scheduler.engine.ledger import Grant, Ledger
from scheduler.engine.reservations.ends import Ends
from scheduler.engine.seating import difficulty, parts_of
from scheduler.model.account import Account
from scheduler.model.resources import Resources
from scheduler.model.shape import ANYWHERE, Request, Shape
from scheduler.nodes.columns import Mask
from scheduler.nodes.domains import DomainsOf, in_service
from scheduler.nodes.fit import Fit
from scheduler.nodes.table import Host
from scheduler.queues.app import App
from scheduler.queues.gang import Want

# Beyond the seats' own number, so many nodes are compared: the emptiest, and the first to drain.
_NODES_COMPARED = 64
_DOMAINS_COMPARED = 4
_ENDS_SEARCHED = 5000

# A pod's end, and what that frees.
Departure = tuple[float, Request]


class Wait(NamedTuple):
    # Infinite if it waits on a pod with no known end, and -inf if the room is there.
    until: float
    # The largest share of a resource that is not yet free.
    lack: float


class Forecast(NamedTuple):
    wait: Wait
    room: Mapping[Account, Resources]


class Forecaster:
    """Serves one moment: it keeps what it has read."""

    def __init__(self, ledger: Ledger, fit: Fit, ends: Ends) -> None:
        self._ledger = ledger
        self._fit = fit
        self._ends = ends
        self._departures: dict[Account, list[Departure]] = {}
        self._draining: list[Host] | None = None
        # In pods read, about a microsecond each.
        self.work = 0

    def in_quota(self, asked: Mapping[Account, Resources]) -> Forecast:
        waits = (self._wait(account, amounts) for account, amounts in asked.items())
        return Forecast(max(wait or Wait(math.inf, 1) for wait in waits), asked)

    def on_nodes(
        self, wants: Sequence[Want], among: Mask, own: Collection[Host] = ()
    ) -> Forecast | None:
        """None if they could never fit. Between equals, the `own` nodes are kept."""
        found = (self._seat(wants, area, own) for area in self._areas(wants, among, own))
        return min(filter(None, found), key=lambda forecast: forecast.wait, default=None)

    def grants_of(self, account: Account) -> Iterator[Grant]:
        grants = self._ledger.grants
        if isinstance(account, Host):
            return (grants[uid] for uid in account.occupants)
        members = (m for app in cast(Iterable[App], account.apps) for m in app.members.values())
        uids = (ask.pod.uid for m in members if account in m.accounts for ask in m.asks)
        return filter(None, map(grants.get, uids))

    def _areas(self, wants: Sequence[Want], among: Mask, own: Collection[Host]) -> Iterator[Mask]:
        shared = wants[0].localities[:1]
        if not (
            shared and shared[0].is_required and all(w.localities[:1] == shared for w in wants)
        ):
            yield among
            return
        codes = self._fit.table.filters().codes(shared[0].key)
        for host in islice((each for each in own if each.node), 1):
            yield among & (codes == codes[host.row]) & (codes > 0)
        domains = DomainsOf(self._fit.table, shared[0].key, among)
        yield from islice(domains.large(parts_of(wants)), _DOMAINS_COMPARED)

    def _seat(self, wants: Sequence[Want], among: Mask, own: Collection[Host]) -> Forecast | None:
        fit, room = self._fit, dict[Account, Counter[str]]()
        # The constraints of a hold of unknown shape are only a guess.
        usable = in_service(fit.table) if any(want.role is None for want in wants) else ANYWHERE
        shapes = Counter(
            Shape(shape.request, usable if role is None else shape.constraints, shape.needs)
            for shape, role in ((want.pod.shape, want.role) for want in wants)
        )
        samples = {want.pod.shape.needs: want.pod for want in wants}
        worst, ranks = Wait(-math.inf, 0), difficulty(fit.table, shapes)
        for shape in sorted(shapes, key=ranks.__getitem__):
            nodes = fit.prospects(fit.with_stances(samples[shape.needs], shape)[0])[0] & among
            hosts = self._candidates(shape, nodes, shapes[shape], own)
            self.work += 20 * (len(hosts) + shapes[shape])
            asked = Counter(dict(shape.request))
            offers = [offer for host in hosts if (offer := self._offer(host, room, asked, own))]
            heapq.heapify(offers)
            for _ in range(shapes[shape]):
                if not offers:
                    return None
                wait, *_, host = heapq.heappop(offers)
                worst, room[host] = max(worst, wait), room.get(host, Counter()) + asked
                if not shape.is_apart and (offer := self._offer(host, room, asked, own)):
                    heapq.heappush(offers, offer)
        return Forecast(worst, room)

    def _offer(
        self,
        host: Host,
        room: Mapping[Account, Counter[str]],
        asked: Counter[str],
        own: Collection[Host],
    ) -> tuple[Wait, bool, bool, str, Host] | None:
        wait = self._wait(host, room[host] + asked if host in room else asked)
        return wait and (wait, host not in room, host not in own, host.name, host)

    def _candidates(
        self, shape: Shape, nodes: Mask, seats: int, own: Collection[Host]
    ) -> list[Host]:
        number = 2 * seats + _NODES_COMPARED
        hosts = self._fit.table.nearest_to_fitting(shape, nodes, {})
        if len(hosts) <= number:
            return hosts
        if self._draining is None:
            soonest = heapq.nsmallest(_ENDS_SEARCHED, self._ledger.ends.items(), key=itemgetter(1))
            self._draining = list({self._ledger.grants[uid].host: None for uid, _ in soonest})
            self.work += len(self._ledger.ends) // 4
        draining = (host for host in self._draining if host.node and nodes[host.row])
        kept = (host for host in own if host.node and nodes[host.row])
        return list(dict.fromkeys([*kept, *hosts[:number], *islice(draining, number)]))

    def _wait(self, account: Account, asked: Resources) -> Wait | None:
        """None if no departure would do."""
        used, limits = account.used, account.max
        lacking = {name: used.get(name, 0) + n - limits.get(name, 0) for name, n in asked.items()}
        lacking = {name: amount for name, amount in lacking.items() if amount > 0}
        if not lacking:
            return Wait(-math.inf, 0)
        lack = max(amount / asked[name] for name, amount in lacking.items())
        if not (self._ledger.ends or self._ledger.leaving or isinstance(account, Host)):
            return Wait(math.inf, lack)
        for end, request in self._departures_from(account):
            for name, amount in request:
                if name in lacking:
                    lacking[name] -= amount
            if max(lacking.values()) <= 0:
                return Wait(end, lack)
        return None

    def _departures_from(self, account: Account) -> list[Departure]:
        """The soonest first. Another scheduler's pod with no known end is taken to stay."""
        if account not in self._departures:
            found = [(self._ends.of_placed(grant), grant) for grant in self.grants_of(account)]
            self.work += 2 * len(found)
            self._departures[account] = sorted(
                (end, grant.pod.shape.request)
                for end, grant in found
                if grant.accounts or end < math.inf
            )
        return self._departures[account]
