"""The victims of one plan, and whether guarantees, budgets and gangs can spare one more."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial

from msgspec import Struct

from scheduler.engine.gangs import holds
from scheduler.engine.gangs.roster import running_members
from scheduler.engine.preemption.laws import Mandate, surplus
from scheduler.engine.preemption.protections import Protections
from scheduler.engine.trial import Trial
from scheduler.model.resources import Resources
from scheduler.queues.app import Ask
from scheduler.queues.gang import Gang, Phase, total_of
from scheduler.queues.queue import Queue


class Unit(Struct, frozen=True, eq=False):
    """Pods that go together: one, or all that is left of a gang."""

    asks: tuple[Ask, ...]
    gang: Gang | None = None
    holds: tuple[Ask, ...] = ()

    @property
    def uids(self) -> list[str]:
        return [ask.pod.uid for ask in (*self.asks, *self.holds)]

    def can_stay_without(self, others: "Iterable[Unit]") -> bool:
        """A surplus member cannot, if the rest of its gang is among them."""
        gang = self.asks[0].gang
        return bool(self.gang or not gang) or all(other.gang is not gang for other in others)


# A queue and a resource, a budget's namespace and name, or a gang and a role or resource.
_Tab = tuple[object, ...]


class Allowance:
    """Every `take` is undone with its trial. Call it before the victims are lifted."""

    def __init__(self, trial: Trial, mandate: Mandate, protections: Protections) -> None:
        self._trial = trial
        self._ledger = trial.ledger
        self.mandate = mandate
        self._protections = protections
        self.units: dict[Unit, None] = {}
        self._taken: set[Ask] = set()
        # What each tab could spare at the outset, and what the plan has taken of that.
        self._spare: dict[_Tab, int] = {}
        self._spent: Counter[_Tab] = Counter()
        self._running: dict[Gang, list[Ask]] = {}
        self._guarded: dict[Queue, list[Queue]] = {}

    def is_candidate(self, ask: Ask) -> bool:
        member = ask.member
        if member is None or ask in self._taken:
            return False
        if ask.gang and ask not in ask.gang.members:
            # A hold goes only with its gang, whose members are judged when that is taken.
            return True
        return self.mandate.allows(ask, member.app.queue) and not self._protections.is_untouchable(
            ask
        )

    def needs_whole_gang(self, ask: Ask) -> bool:
        gang = ask.gang
        if gang is None or gang.phase is Phase.LOOSE:
            return False
        return ask not in gang.members or not self._is_surplus(ask, gang)

    def whole_gang_of(self, ask: Ask) -> Unit:
        gang = ask.gang
        assert gang
        if gang not in self._running:
            self._count_members(gang)
        asks = tuple(each for each in self._running[gang] if each not in self._taken)
        return Unit(asks, gang, tuple(holds.of(gang)))

    def take(self, unit: Unit, contested: Collection[str]) -> bool:
        """`contested` names the resources that the victims are wanted for."""
        if unit.gang and not (unit.asks and all(map(self.is_candidate, unit.asks))):
            return False
        costs: dict[_Tab, int] = {}
        if not (self._bill_budgets(unit, costs) and self._bill_queues(unit, costs, contested)):
            return False
        first = unit.asks[0]
        if first.gang in self._running and not unit.gang:
            costs.update(_share_of_gang(first))
        self._enter(unit, costs, 1)
        self._trial.on_undo(partial(self._enter, unit, costs, -1))
        return True

    def _enter(self, unit: Unit, costs: dict[_Tab, int], sign: int) -> None:
        for tab, cost in costs.items():
            self._spent[tab] += sign * cost
        if sign > 0:
            self.units[unit] = None
            self._taken.update(unit.asks, unit.holds)
        else:
            del self.units[unit]
            self._taken.difference_update(unit.asks, unit.holds)

    def _left(self, tab: _Tab) -> int:
        return self._spare[tab] - self._spent[tab]

    def _is_surplus(self, ask: Ask, gang: Gang) -> bool:
        if gang not in self._running:
            self._count_members(gang)
        share = _share_of_gang(ask).items()
        return not ask.claim.conduct.leads and all(
            cost <= self._left(tab) for tab, cost in share if tab in self._spare
        )

    def _count_members(self, gang: Gang) -> None:
        running = self._running[gang] = running_members(gang, self._ledger)
        declaration = gang.declaration
        # Of a gang whose declaration is gone, nobody can say which members are surplus.
        self._spare[gang,] = len(running) - declaration.min_members if declaration else 0
        if declaration is None:
            return
        roles = Counter(ask.membership.role for ask in running)
        for role in declaration.roles:
            self._spare[gang, "role", role.name] = roles[role.name] - role.count
        total = total_of(ask.pod for ask in running)
        for name, amount in declaration.total:
            self._spare[gang, "amount", name] = total[name] - amount

    def _bill_budgets(self, unit: Unit, costs: dict[_Tab, int]) -> bool:
        for ask in unit.asks:
            budgets = self._protections.budgets_of(ask.pod)
            # The Eviction API refuses a pod that two budgets cover.
            if len(budgets) > 1:
                return False
            for budget in budgets:
                tab = (budget.namespace, budget.name)
                if tab not in self._spare:
                    self._spare[tab] = self._protections.disruptions_left(budget)
                costs[tab] = costs.get(tab, 0) + 1
                if costs[tab] > self._left(tab):
                    return False
        return True

    def _bill_queues(self, unit: Unit, costs: dict[_Tab, int], contested: Collection[str]) -> bool:
        amounts: dict[Queue, dict[str, int]] = {}
        for ask in (*unit.asks, *unit.holds):
            assert ask.member
            for queue in self._guarded_by(ask.member.app.queue):
                taken = amounts.setdefault(queue, {})
                for name, amount in ask.pod.shape.request:
                    if name in queue.guaranteed:
                        taken[name] = taken.get(name, 0) + amount
        for queue, taken in amounts.items():
            if taken and not self._can_spare(queue, taken, contested):
                return False
            for name, amount in taken.items():
                costs[queue, name] = amount
        return True

    def _can_spare(self, queue: Queue, taken: Resources, contested: Collection[str]) -> bool:
        """No resource falls below its guarantee, and one that is below already is not the aim.

        A queue seldom uses all that it is guaranteed of everything. If what it leaves unused of
        one resource shielded its pods, it could keep any excess of another for ever.
        """
        short = [name for name, amount in taken.items() if amount > self._left((queue, name))]
        return len(short) < len(taken) and all(
            self._spare[queue, name] < 0 and name not in contested for name in short
        )

    def _guarded_by(self, leaf: Queue) -> list[Queue]:
        if leaf not in self._guarded:
            mandate = self.mandate
            queues = () if mandate.ignores_guarantees else leaf.lineage
            self._guarded[leaf] = [q for q in queues if q.guaranteed and q not in mandate.exempt]
            for queue in self._guarded[leaf]:
                for name, amount in surplus(self._ledger, queue).items():
                    self._spare.setdefault((queue, name), amount)
        return self._guarded[leaf]


def _share_of_gang(ask: Ask) -> dict[_Tab, int]:
    share: dict[_Tab, int] = {(ask.gang,): 1, (ask.gang, "role", ask.membership.role): 1}
    share.update(((ask.gang, "amount", name), amount) for name, amount in ask.pod.shape.request)
    return share
