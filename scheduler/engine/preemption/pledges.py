"""Room that is promised to a preemptor while its victims leave.

The preemptor is charged at once, on top of the victims, so nobody else can take what they free.
Its bind is sent once the room is really there.
"""

from collections.abc import Iterator
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from scheduler.engine.gangs.domains import within_domains
from scheduler.engine.ledger import Ledger, Standing
from scheduler.engine.seating import Seats, confirm
from scheduler.engine.trial import Trial
from scheduler.model.refusal import Shortage
from scheduler.model.shape import Shape
from scheduler.model.subscriptions import Subscriptions
from scheduler.nodes.fit import Fit
from scheduler.nodes.table import Host
from scheduler.queues.app import Ask, Member
from scheduler.queues.gang import Gang, Phase, Want, demand_of
from scheduler.queues.headroom import find_shortage, find_shortages


class Pledge(Struct, eq=False):
    seats: Seats
    gang: Gang | None
    # Of its pods and holds.
    uids: list[str]
    awaited: set[str]
    victims: list[Ask]
    is_void: bool = False

    @property
    def asks(self) -> list[Ask]:
        return [want.ask for want, _ in self.seats if want.ask]

    @property
    def has_outlived_its_gang(self) -> bool:
        """It is for one member of a gang that ran, and must now start whole again."""
        gang = None if self.gang else self.asks[0].gang
        return gang is not None and gang.phase is Phase.WAITING


class Pledges:
    def __init__(self, ledger: Ledger, fit: Fit) -> None:
        self._ledger = ledger
        self._fit = fit
        self.of: dict[Ask, Pledge] = {}
        self.waiting: Subscriptions[Pledge] = Subscriptions()
        # Their nodes are clear, and their quota is held by pods that leave for others.
        self._stalled: dict[Pledge, None] = {}

    def add(self, pledge: Pledge) -> None:
        self.of.update(dict.fromkeys(pledge.asks, pledge))
        for uid in pledge.uids:
            self._ledger.set_standing(uid, Standing.PLEDGED)
        self.waiting.add(pledge, pledge.awaited)
        if not pledge.awaited:
            self.waiting.woken[pledge] = None

    def pod_left(self, uid: str) -> None:
        for pledge in self.waiting.waiting_on(uid):
            pledge.awaited.discard(uid)
            if not pledge.awaited:
                self.waiting.woken[pledge] = None
        self._wake_stalled()

    def pod_stays(self, uid: str) -> None:
        for pledge in self.waiting.waiting_on(uid):
            self.void(pledge)
        self._wake_stalled()

    def void(self, pledge: Pledge) -> None:
        pledge.is_void = True
        self.waiting.woken[pledge] = None

    def void_for(self, ask: Ask) -> None:
        if pledge := self.of.get(ask):
            self.void(pledge)

    def limits_changed(self) -> None:
        """A slot of `maxapplications` that only pledges hold must not outlast a lower limit."""
        for ask, pledge in self.of.items():
            if ask.member and _has_lost_its_slot(ask.member):
                self.void(pledge)

    def review(self) -> int:
        """Void those that can no longer come true, and move those that need not wait.

        Returns the number of seats looked at.
        """
        pledges, seen = dict.fromkeys(self.of.values()), 0
        has_room = cache(self._fit.table.find)
        # Where a node cannot keep all its pledges, the latest gives way.
        relieved: set[Host] = set()
        for pledge in reversed(pledges):
            seen += len(pledge.seats)
            hosts = {choice.host for _, choice in pledge.seats}
            pledge.is_void |= pledge.has_outlived_its_gang
            if pledge.is_void or not all(
                self._suits(want, choice.host)
                and (choice.host in relieved or self._will_hold(want, choice.host))
                for want, choice in pledge.seats
            ):
                self.void(pledge)
                relieved |= hosts
            elif not pledge.gang:
                shape = pledge.seats[0][0].pod.shape
                if has_room(Shape(shape.request, shape.constraints)):
                    self._move(pledge)
        return seen

    def take_settled(self) -> Iterator[tuple[Pledge, Seats | None]]:
        """Each pledge that is over, with its seats if they are ready."""
        ledger, woken = self._ledger, self.waiting.woken
        while woken:
            pledge = next(iter(woken))
            del woken[pledge]
            self._stalled.pop(pledge, None)
            # A pod can be resized while it waits.
            pledge.seats = [(_as_it_is(want), choice) for want, choice in pledge.seats]
            demand = demand_of(want for want, _ in pledge.seats)
            shortages = find_shortages(demand, ledger.totals[Standing.PLEDGED])
            if not pledge.is_void and (coming := list(map(self._is_coming, shortages))):
                if all(coming):
                    self._stalled[pledge] = None
                    continue
                pledge.is_void = True
            seats = None if pledge.is_void else self._confirm(pledge)
            self.waiting.discard(pledge)
            for ask in pledge.asks:
                del self.of[ask]
            for uid in pledge.uids:
                if ledger.standing(uid) is Standing.PLEDGED:
                    ledger.set_standing(uid, None)
            yield pledge, seats

    def _suits(self, want: Want, host: Host) -> bool:
        return self._fit.table.suits(host, Shape((), want.known_constraints))

    def _will_hold(self, want: Want, host: Host) -> bool:
        going = self._ledger.part(host, Standing.LEAVING)
        return all(
            host.used.get(name, 0) - going.get(name, 0) <= host.max.get(name, 0)
            for name, _ in want.pod.shape.request
        )

    def _move(self, pledge: Pledge) -> None:
        """To room that is free now, since victims can take long to leave."""
        want = _as_it_is(pledge.seats[0][0])
        pod, fit = want.pod, self._fit
        if want.ask and (gang := want.ask.gang):
            # Its domain may have been chosen since it stood in line, and an update drops it.
            pod = within_domains(pod, gang.localities_of(want.ask), gang)
        with Trial(self._ledger, fit) as trial:
            trial.lift(pod.uid)
            if find_shortage(want.member, pod.shape.request):
                return
            choice = fit.choose(pod, *fit.with_stances(pod, pod.shape))
        if choice:
            self._ledger.charge(pod, choice.host.name, want.member.accounts)
            pledge.seats, pledge.awaited = [(want, choice)], set()
            self.add(pledge)

    def _wake_stalled(self) -> None:
        self.waiting.woken.update(self._stalled)
        self._stalled.clear()

    def _is_coming(self, shortage: Shortage) -> bool:
        account, name = shortage.account, shortage.resource
        going = self._ledger.part(account, Standing.LEAVING).get(name, 0)
        return name in account.max and account.used.get(name, 0) - going <= account.max[name]

    def _confirm(self, pledge: Pledge) -> Seats | None:
        """Other pledges on its nodes wait for victims of their own, and take no room yet."""
        hosts = {choice.host for _, choice in pledge.seats}
        with Trial(self._ledger, self._fit) as trial:
            for uid in (*pledge.uids, *(uid for host in hosts for uid in host.occupants)):
                if self._ledger.standing(uid) is Standing.PLEDGED:
                    trial.lift(uid)
            return confirm(trial, pledge.seats)


def _has_lost_its_slot(member: Member) -> bool:
    route = member.route
    accounts = () if member.ran else route.tracked_accounts
    accounts += () if member.app.ran else route.queue_accounts
    return any(0 < account.max_apps < len(account.apps) for account in accounts)


def _as_it_is(want: Want) -> Want:
    return replace(want, pod=want.ask.pod) if want.ask and not want.ask.pod.node else want
