"""Which pods form a gang, and the gang's life. Changes mark a gang, and `review` acts on them."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from scheduler.engine.gangs.domains import settle, within_domains
from scheduler.engine.gangs.holds import Holds
from scheduler.engine.gangs.placeholders import Placeholders
from scheduler.engine.gangs.records import Records
from scheduler.engine.gangs.waiting import Waiting
from scheduler.engine.ledger import Ledger
from scheduler.engine.seating import Seats
from scheduler.engine.timers import Timers
from scheduler.model.effects import Effect
from scheduler.model.gang import Declaration, GangKey, Group, Progress
from scheduler.model.resources import PODS
from scheduler.model.shape import GangShape
from scheduler.nodes.fit import Fit, selectors_of
from scheduler.queues.app import Ask
from scheduler.queues.gang import Gang, Phase, cut, total_of
from scheduler.queues.order import FairOrder

# How long a founder may take to bind after a takeover that came later than the gang's timeout.
_LAST_CHANCE_SECONDS = 30.0
# How long a gang that was evicted in part has to get replacements.
_RECOVERY_SECONDS = 30.0


class Gangs:
    def __init__(
        self,
        ledger: Ledger,
        fit: Fit,
        order: FairOrder,
        timers: Timers,
        holds: Holds,
        waiting: Waiting,
        effects: list[Effect],
        on_broken: Callable[[Gang, list[Ask]], None],
    ) -> None:
        self._ledger = ledger
        self._fit = fit
        self._order = order
        self._timers = timers
        self.holds = holds
        self._waiting = waiting
        self.records = Records(ledger, holds, effects)
        self._on_broken = on_broken
        self.placeholders = Placeholders(timers, effects)
        self.groups: dict[GangKey, Group] = {}
        self.by_key: dict[GangKey, Gang] = {}
        self.marked = waiting.marked
        self._suspects: dict[Gang, None] = {}

    def join(self, ask: Ask) -> None:
        membership, member = ask.membership, ask.member
        assert member
        key = GangKey(ask.pod.namespace, membership.source, membership.group or member.app.id)
        if key not in self.by_key:
            self.by_key[key] = Gang(key)
        gang = ask.gang = self.by_key[key]
        gang.members[ask] = None
        is_placed = ask.pod.uid in self._ledger.grants
        declares = membership.declaration and membership.declaration != gang.declaration
        if declares or (is_placed and gang.phase is Phase.WAITING):
            self.marked[gang] = None
        if gang.phase is Phase.LOOSE and membership.localities:
            gang.find_localities(gang.localities)

    def leave(self, ask: Ask, gang: Gang) -> None:
        ask.gang = None
        del gang.members[ask]
        gang.waiting.pop(ask, None)
        gang.founders.pop(ask, None)
        self.holds.drop_own(ask, gang)
        self._waiting.step_out(gang)
        self.marked[gang] = None
        if not gang.members:
            self._reset(gang)
            self._drop_victims(gang)
            self._waiting.forget(gang)
            self._declare(gang, None)
            del self.by_key[gang.key], self.marked[gang]

    def line_up(self, ask: Ask, gang: Gang) -> None:
        """A member is ready to be placed. Until the gang starts, the gang waits in its stead."""
        assert ask.member
        if isinstance(ask.pod.shape, GangShape):
            ask.pod = replace(ask.pod, shape=ask.pod.shape.own)
        if gang.phase in (Phase.WAITING, Phase.PLEDGED):
            self._waiting.add(ask, gang)
            return
        if (localities := gang.localities_of(ask)) or gang.holds:
            # Its verdict depends on its gang and its holds, so it shares none with other pods.
            own, pod = ask.pod.shape, within_domains(ask.pod, localities, gang)
            lane = (gang.serial, gang.hold_key(ask))
            shape = GangShape(own.request, pod.shape.constraints, own.needs, lane, own)
            ask.pod = replace(pod, shape=shape)
        self._order.add(ask, ask.member, ask.pod.shape)

    def seat(self, gang: Gang, seats: Seats) -> list[Ask]:
        """The gang has its nodes. Returns the holds, which are charged here."""
        self._waiting.forget(gang)
        gang.phase = Phase.PLEDGED
        settle(gang, ((want.localities, choice.host) for want, choice in seats))
        holds = []
        for want, choice in seats:
            if want.ask:
                del gang.waiting[want.ask]
                gang.founders[want.ask] = True
            else:
                pod = within_domains(want.pod, want.localities, gang)
                holds.append(self.holds.add(gang, want.role, pod, want.member, choice.host.name))
        return holds

    def placed(self, ask: Ask, gang: Gang) -> None:
        """The first of a pod set that came too late for the start chooses the set's domain."""
        if isinstance(ask.pod.shape, GangShape):
            host = self._ledger.grants[ask.pod.uid].host
            if settle(gang, [(gang.localities_of(ask), host)]):
                self._line_up_again(gang)

    def launch(self, gang: Gang) -> None:
        """Its binds are about to be sent."""
        gang.started, gang.step = int(self._timers.now), 0
        self._drop_victims(gang)
        self._run(gang, (gang.declaration or Declaration()).timeout)
        # Changes are not reviewed during a pledge.
        self.marked[gang] = None

    def abandon(self, gang: Gang) -> None:
        """Its pledge has ended with nothing bound."""
        self._reset(gang)

    def bind_failed(self, ask: Ask, gang: Gang, node: str) -> None:
        """Until the timeout, a member's room stays its own while the bind is tried again."""
        if gang.phase is not Phase.RUNNING:
            return
        self.marked[gang] = None
        if ask in gang.founders:
            gang.founders[ask] = True
        if (left := gang.holds_until - self._timers.now) > 0:
            self.holds.keep_for(ask, gang, node)
            self._timers.call_later(left, self._time_out, gang)
        else:
            self._time_out(gang)

    def count_succeeded(self, key: GangKey, number: int) -> None:
        gang = self.by_key.get(key)
        if gang and gang.succeeded != number:
            gang.succeeded = number
            self.marked[gang] = None

    def suspect(self, gang: Gang) -> None:
        """If it is short of members at the next review, the rest are of no use and must go."""
        if gang.members:
            self._suspects[gang] = self.marked[gang] = None

    def look_for_losses_later(self, gang: Gang) -> None:
        """It was to be evicted whole, and some of it stays."""
        if gang.victims:
            self._timers.call_later(_RECOVERY_SECONDS, self._look_for_losses, gang)

    def stand_down(self) -> None:
        """The next leader rebuilds every hold from what the API shows."""
        self._waiting.stand_down()
        for gang in self.by_key.values():
            self._waiting.forget(gang)
            self._drop_victims(gang)
            self._reset(gang)

    def review(self) -> None:
        while self.marked:
            gang = next(iter(self.marked))
            if gang.members and gang.phase is not Phase.PLEDGED:
                self._review(gang)
            self.marked.pop(gang, None)

    def has_ended_without(self, ask: Ask) -> bool:
        """Whether this latecomer would run alone, even if no review has noticed that yet."""
        gang = ask.gang
        if gang is None or gang.phase is Phase.LOOSE or gang.is_starting:
            return False
        others = (each for each in gang.members if each is not ask)
        return not any(self._ledger.stays(each.pod.uid) for each in others)

    def _review(self, gang: Gang) -> None:
        runs = self._runs(gang)
        if gang.phase is Phase.RUNNING and not (runs or gang.is_starting):
            self._reset(gang)
        if gang.phase is Phase.LOOSE and all(ask.pod.terminating for ask in gang.members):
            # What comes next under its name is another run.
            self._reset(gang)
        if gang.phase is Phase.LOOSE and gang.domains and not runs:
            gang.domains.clear()
            self._line_up_again(gang)
        if gang.key.source and gang.key not in self.groups:
            # No further member is admitted without the group.
            self.holds.drop_all(gang)
        declaration = self._find_declaration(gang, keeps_last=runs)
        if declaration != gang.declaration:
            # A new leader can see the members before their group, and so not know what is owed.
            is_late = gang.key.source and gang.declaration is None
            self._declare(gang, declaration)
            if declaration and (is_late or gang.phase is Phase.LOOSE):
                self._reset(gang)
        if gang.phase is Phase.WAITING and runs:
            self._resume(gang)
        elif gang.phase is Phase.WAITING and not self._waiting.step_in(gang):
            gang.phase = Phase.LOOSE
            self._drop_victims(gang)
            gang.find_localities()
            self._release_waiting(gang)
        if gang in self._suspects:
            del self._suspects[gang]
            self._end_if_short(gang)
            # If it has ended, those that wait must not take its room one by one.
            self._review(gang)

    def _runs(self, gang: Gang) -> bool:
        if len(gang.waiting) == len(gang.members):
            return False
        return any(self._ledger.stays(ask.pod.uid) for ask in gang.members)

    def _look_for_losses(self, gang: Gang) -> None:
        """A gang may be small for reasons of its own, so only one that lost a victim is suspect."""
        if all(map(self._ledger.stays, gang.victims)):
            self.records.forget_victims(gang)
        else:
            self.suspect(gang)

    def _drop_victims(self, gang: Gang) -> None:
        gang.victims = ()
        gang.witnesses.clear()
        self._timers.cancel(self._look_for_losses, gang)

    def _end_if_short(self, gang: Gang) -> None:
        running, declaration = (
            running_members(gang, self._ledger),
            gang.declaration or Declaration(),
        )
        present = Counter(ask.membership.role for ask in running)
        lacks_role = any(present[role.name] < role.count for role in declaration.roles)
        if not (lacks_role or len(running) < declaration.min_members):
            self.records.forget_victims(gang)
            return
        if any(ask.pod.node for ask in running):
            self._on_broken(gang, running)
        if not all(ask.pod.node for ask in running):
            # A bind in flight cannot be called back, and its pod cannot be evicted yet.
            self._timers.call_later(_LAST_CHANCE_SECONDS, self.suspect, gang)

    def _find_declaration(self, gang: Gang, keeps_last: bool) -> Declaration | None:
        if keeps_last and gang.declaration and not gang.key.source:
            return gang.declaration
        if gang.key.source:
            group = self.groups.get(gang.key)
            return group.declaration if group and not group.problem else gang.declaration
        found = (ask.membership.declaration for ask in gang.members if not ask.pod.terminating)
        return next(filter(None, found), gang.declaration if keeps_last else None)

    def _declare(self, gang: Gang, declaration: Declaration | None) -> None:
        templates = [role.template for role in declaration.roles] if declaration else []
        selectors = tuple(s for each in templates if each for s in selectors_of(each))
        # Holds may rest on the selectors of an earlier declaration.
        selectors = tuple({*selectors, *(gang.selectors if gang.holds else ())})
        self._fit.neighbours.exchange(gang.selectors, selectors)
        gang.declaration, gang.selectors = declaration, selectors

    def _resume(self, gang: Gang) -> None:
        """Take over a gang that runs already, and hold again what it is still owed."""
        self._waiting.forget(gang)
        running, grants = running_members(gang, self._ledger), self._ledger.grants
        progress = self.records.recall(gang, running)
        self.look_for_losses_later(gang)
        gang.has_run = True
        inherited = {} if progress else self.placeholders.roles_of(gang.key)
        if inherited:
            progress = Progress(int(self._timers.now), held=inherited)
        gang.domains = dict(progress.domains if progress else ())
        gang.find_localities(gang.domains)
        settle(gang, ((gang.localities_of(ask), grants[ask.pod.uid].host) for ask in running))
        self._run(gang, self._hold_again(gang, progress, running) if progress else 0)
        if inherited:
            self.records.note_holds(gang)

    def _hold_again(self, gang: Gang, progress: Progress, running: list[Ask]) -> float:
        """Returns for how many seconds."""
        declaration = gang.declaration or Declaration()
        gang.started, gang.step = progress.started, progress.step
        unplaced = [ask for ask in gang.members if ask.pod.uid not in self._ledger.grants]
        named = {uid for uids in gang.next_founders.values() for uid in uids}
        was_cut_short = any(ask.pod.uid in named for ask in unplaced)
        lacking = Counter({role.name: role.count for role in declaration.roles})
        lacking -= Counter(ask.membership.role for ask in running) + Counter(progress.held)
        others = declaration.min_members - len(running) - sum(progress.held.values())
        others -= lacking.total()
        for ask in sorted(unplaced, key=lambda ask: ask.pod.uid not in named):
            role = ask.membership.role
            is_needed = lacking[role] > 0 or others > 0
            if ask.pod.uid in named or (is_needed and ask.pod.created <= progress.started):
                others -= lacking[role] <= 0
                lacking[role] -= 1
                gang.founders[ask] = was_cut_short
                self.holds.keep_for(ask, gang)
        # The record is in whole seconds, and may come from a clock that is ahead.
        left = declaration.timeout + 1 - max(0, self._timers.now - progress.started)
        if left <= 0:
            return _LAST_CHANCE_SECONDS if gang.founders else 0
        like = next((ask for ask in running if ask.claim.conduct.leads), running[0])
        for each in declaration.roles:
            number = min(each.count, progress.held.get(each.name, 0))
            self.holds.owe(gang, each.name, filter(None, [each.template] * number), like)
        rest = Counter(dict(declaration.total)) - total_of(ask.pod for ask in running)
        rest[PODS] = progress.unshaped.get(PODS, 0)
        # A bound pod's constraints are not kept, so its size is all that there is to go by.
        self.holds.owe(gang, None, cut(rest & Counter(progress.unshaped), like.pod.shape), like)
        return left

    def _run(self, gang: Gang, seconds_left: float) -> None:
        gang.phase, gang.holds_until = Phase.RUNNING, self._timers.now + seconds_left
        self.records.link_founders(gang)
        if gang.holds or gang.founders:
            self._timers.call_later(seconds_left, self._time_out, gang)
        self._release_waiting(gang)

    def confirm(self, ask: Ask, gang: Gang) -> None:
        """The API shows the member bound."""
        gang.founders.pop(ask, None)
        gang.has_run |= gang.phase is Phase.RUNNING
        is_running = gang.phase is Phase.RUNNING and not ask.pod.terminating
        # A warm watch can show the last leader's record after the takeover.
        if is_running and self.records.recall_victims(gang, ask.pod.uid, ask.pod.progress):
            self.look_for_losses_later(gang)
        if ask.pod.terminating or gang.phase is Phase.WAITING:
            self.marked[gang] = None
        if not (gang.founders or gang.holds):
            self._timers.cancel(self._time_out, gang)

    def _time_out(self, gang: Gang) -> None:
        """A founder whose bind is in flight stays one. If that fails, this is called again."""
        self.holds.expire(gang)
        self.marked[gang] = None
        unplaced = [ask for ask in gang.founders if ask.pod.uid not in self._ledger.grants]
        for ask in unplaced:
            if gang.founders.pop(ask):
                self.suspect(gang)

    def _release_waiting(self, gang: Gang) -> None:
        waiting, gang.waiting = gang.waiting, {}
        for ask in waiting:
            self.line_up(ask, gang)

    def _line_up_again(self, gang: Gang) -> None:
        for ask in gang.members:
            if ask.cohort:
                self._order.remove(ask, ask.cohort)
                self.line_up(ask, gang)

    def _reset(self, gang: Gang) -> None:
        """Back to waiting, with every member that is in line."""
        gang.phase = Phase.WAITING
        gang.started = gang.succeeded = gang.recuts = 0
        gang.has_run = False
        gang.founders.clear()
        gang.next_founders.clear()
        gang.domains.clear()
        self._suspects.pop(gang, None)
        self._timers.cancel(self._time_out, gang)
        self._timers.cancel(self.suspect, gang)
        self.holds.drop_all(gang)
        self.marked[gang] = None
        self._line_up_again(gang)


def running_members(gang: Gang, ledger: Ledger) -> list[Ask]:
    return [ask for ask in gang.members if ledger.stays(ask.pod.uid)]
