"""A gang before it starts: its place in line, what its pods are told, and its timeout."""

from collections import Counter

from msgspec.structs import replace

from scheduler.engine.ledger import Ledger
from scheduler.engine.reports import Reports
from scheduler.engine.timers import Timers
from scheduler.model.effects import CountSucceeded, Effect, Fail, StandIns
from scheduler.model.gang import Declaration, Style, Template
from scheduler.model.refusal import Refusal, Why
from scheduler.model.shape import GangShape, Shape, as_request
from scheduler.nodes.fit import Fit
from scheduler.queues.app import Ask
from scheduler.queues.gang import Gang, total_of
from scheduler.queues.headroom import find_shortage
from scheduler.queues.order import FairOrder

# A pod may name a role and no gang. After this long without a declaration it goes alone.
DECLARATION_SECONDS = 30.0
# Pods come in bursts, so a gang that lacks members is not worth a word at once.
_QUORUM_SECONDS = 1.0
# A large gang in line counts its new pods at intervals, about ten times as long as that takes.
_RECOUNT_SECONDS_PER_WANT, _MAX_WANTS_RECOUNTED_AT_ONCE = 100e-6, 100


class Waiting:
    def __init__(
        self,
        ledger: Ledger,
        fit: Fit,
        order: FairOrder,
        timers: Timers,
        reports: Reports,
        effects: list[Effect],
    ) -> None:
        self._ledger = ledger
        self._fit = fit
        self._order = order
        self._timers = timers
        self._reports = reports
        self._effects = effects
        # The gangs that something has happened to.
        self.marked: dict[Gang, None] = {}
        self.stand_ins: dict[Gang, StandIns] = {}
        self._missing: dict[Gang, str] = {}
        # Told to fail, and still in their gangs until the API shows it.
        self._failing: dict[Gang, list[Ask]] = {}

    def add(self, ask: Ask, gang: Gang) -> None:
        size, is_new = len(gang.wants), ask not in gang.waiting
        gang.waiting[ask] = None
        if not (is_new and gang.whole and size > _MAX_WANTS_RECOUNTED_AT_ONCE):
            self._mark(gang)
        elif not self._timers.is_set(self._mark, gang):
            # Should the gang start meanwhile, the pod fills the hold that stands for it.
            self._timers.call_later(size * _RECOUNT_SECONDS_PER_WANT, self._mark, gang)

    def step_in(self, gang: Gang) -> bool:
        """Put the gang in line if it can be. Returns False if its pods should go one by one."""
        self.step_out(gang)
        declaration = gang.declaration
        if not gang.waiting or self._has_members_to_lose(gang):
            self.forget(gang)
            return True
        is_hard = declaration is not None and declaration.style is Style.HARD
        # A declaration that has come just in time gets a timeout of its own.
        gang.is_overdue &= gang.has_deadline or declaration is None
        if gang.is_overdue:
            self.forget(gang)
            if not (declaration and is_hard):
                return False
            self._fail(gang, declaration)
        elif declaration is None:
            self._wait_for(gang, "one of its pods to declare it")
            if not self._timers.is_set(self._time_out, gang):
                self._timers.call_later(DECLARATION_SECONDS, self._time_out, gang)
        elif missing := gang.find_wants(declaration):
            self._wait_for(gang, missing)
        elif len(gang.wants) == 1 and not (gang.wants[0].localities or gang.succeeded or is_hard):
            self.forget(gang)
            return False
        else:
            self._line_up(gang)
        return True

    def step_out(self, gang: Gang) -> None:
        if whole := gang.whole:
            assert whole.cohort
            self._order.remove(whole, whole.cohort)
            gang.whole = None

    def forget(self, gang: Gang) -> None:
        """It waits no longer."""
        self.step_out(gang)
        for callback in (self._time_out, self._tell_missing, self._mark):
            self._timers.cancel(callback, gang)
        self._missing.pop(gang, None)
        self.ask_for_nodes(gang, False)
        gang.wants, gang.demand, gang.lack = [], {}, None
        gang.has_deadline = gang.is_overdue = False
        if not gang.members:
            self._failing.pop(gang, None)

    def stand_down(self) -> None:
        failing, self._failing = self._failing, {}
        for gang, asks in failing.items():
            gang.waiting.update(dict.fromkeys(ask for ask in asks if ask.gang is gang))

    def ask_for_nodes(self, gang: Gang, wanted: bool) -> None:
        """Autoscalers see only pods, so members that do not exist yet get stand-ins."""
        if not wanted:
            if stand_ins := self.stand_ins.pop(gang, None):
                self._effects.append(replace(stand_ins, pods=()))
            return
        assert gang.declaration
        roles = {role.name: role.template for role in gang.declaration.roles}
        missing = Counter((want.role, want.pod.shape) for want in gang.wants if not want.ask)
        pods = tuple(
            ((role is not None and roles[role]) or Template(shape), number)
            for (role, shape), number in missing.items()
        )
        if not pods:
            self.ask_for_nodes(gang, False)
        elif (stand_ins := StandIns(gang.key, gang.wants[0].pod, pods)) != self.stand_ins.get(gang):
            self.stand_ins[gang] = stand_ins
            self._effects.append(stand_ins)

    def start_deadline(self, gang: Gang) -> None:
        """For a gang whose turn it is. Until a first member could run, it merely queues."""
        declaration = gang.declaration
        if gang.has_deadline or declaration is None or declaration.style is Style.PATIENT:
            return
        table, is_hard = self._fit.table, declaration.style is Style.HARD
        sample = {(want.member, want.pod.shape.request): want for want in gang.wants}
        for want in list(sample.values())[:8]:
            shape = Shape(want.pod.shape.request, want.pod.shape.constraints)
            if find_shortage(want.member, shape.request):
                continue
            is_too_large = is_hard and len(table) and not table.copies(shape, 1, True).any()
            if is_too_large or table.find(shape):
                gang.has_deadline = True
                self._timers.call_later(declaration.timeout, self._time_out, gang)
                return

    def _line_up(self, gang: Gang) -> None:
        if self._missing.pop(gang, None):
            self._timers.cancel(self._tell_missing, gang)
        if not gang.has_deadline:
            self._timers.cancel(self._time_out, gang)
        asks = [want.ask for want in gang.wants if want.ask]
        first, total = gang.wants[0], as_request(total_of(want.pod for want in gang.wants))
        shape = GangShape(total, lane=(gang.serial, None))
        created = min(ask.pod.created for ask in asks)
        whole = gang.whole = Ask(replace(first.pod, shape=shape, created=created), asks[0].claim)
        whole.gang, whole.priority = gang, max(ask.priority for ask in asks)
        whole.serial = min(ask.serial for ask in asks)
        whole.since = min(ask.since for ask in asks)
        self._order.add(whole, first.member, shape)

    def _has_members_to_lose(self, gang: Gang) -> bool:
        """Until its eviction has begun, a member may yet stay, and the gang with it."""
        if len(gang.waiting) == len(gang.members):
            return False
        grants = self._ledger.grants
        return any(ask.pod.uid in grants and not ask.pod.terminating for ask in gang.members)

    def _wait_for(self, gang: Gang, missing: str) -> None:
        self.ask_for_nodes(gang, False)
        self._missing[gang] = missing
        if gang.has_deadline:
            gang.has_deadline = False
            self._timers.cancel(self._time_out, gang)
        if not self._timers.is_set(self._tell_missing, gang):
            self._timers.call_later(_QUORUM_SECONDS, self._tell_missing, gang)

    def _tell_missing(self, gang: Gang) -> None:
        text = f"Gang {gang.key.name} waits for {self._missing[gang]}."
        if gang.declaration:
            text += f" The gang has {len(gang.waiting)} so far."
            self._effects.append(CountSucceeded(gang.key))
        self._reports.show_to_parked(gang.waiting, Refusal(Why.WAITING_FOR_GANG, text))

    def _time_out(self, gang: Gang) -> None:
        gang.is_overdue = True
        self._mark(gang)

    def _mark(self, gang: Gang) -> None:
        self.marked[gang] = None

    def _fail(self, gang: Gang, declaration: Declaration) -> None:
        text = f"Gang {gang.key.name} found no room within {declaration.timeout:.0f} seconds."
        asks, gang.waiting = list(gang.waiting), {}
        self._failing[gang] = [a for a in self._failing.get(gang, ()) if a.gang is gang] + asks
        for ask in asks:
            self._reports.clear(ask)
            self._effects.append(Fail(ask.pod, text))
