"""Which pods form a gang, and the gang's life. Changes mark a gang, and `review` acts on them."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from scheduler.engine.gangs.holds import Holds, within_domain
from scheduler.engine.gangs.waiting import Waiting
from scheduler.engine.ledger import Ledger
from scheduler.engine.seating import Seats
from scheduler.engine.timers import Timers
from scheduler.model.effects import Bind, Effect, RecordProgress
from scheduler.model.gang import Declaration, GangKey, Group, Locality, Template
from scheduler.model.objects import Pod
from scheduler.model.shape import GangShape, Shape
from scheduler.nodes.fit import Fit, selectors_of
from scheduler.nodes.table import Host
from scheduler.queues.app import Ask
from scheduler.queues.gang import Gang, Phase, cut
from scheduler.queues.order import FairOrder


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
        self._effects = effects
        self._on_broken = on_broken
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
        if gang.phase is not Phase.RUNNING or gang.declaration is None:
            self.marked[gang] = None

    def leave(self, ask: Ask, gang: Gang) -> None:
        ask.gang = None
        del gang.members[ask]
        gang.waiting.pop(ask, None)
        gang.founders.pop(ask, None)
        self._waiting.step_out(gang)
        self.marked[gang] = None
        if not gang.members:
            self._reset(gang)
            self._waiting.forget(gang)
            self._declare(gang, None)
            del self.by_key[gang.key], self.marked[gang]

    def line_up(self, ask: Ask, gang: Gang) -> None:
        """A member is ready to be placed. Until the gang starts, the gang waits in its stead."""
        assert ask.member
        if isinstance(ask.pod.shape, GangShape):
            ask.pod = replace(ask.pod, shape=ask.pod.shape.own)
        if gang.phase in (Phase.WAITING, Phase.PLEDGED):
            gang.waiting[ask] = None
            self.marked[gang] = None
            return
        if gang.holds or gang.domains:
            # Its verdict depends on its gang and its role, so it shares none with other pods.
            own = ask.pod.shape
            pod = within_domain(ask.pod, self._locality(ask, gang), gang)
            lane = (gang.serial, ask.membership.role)
            shape = GangShape(own.request, pod.shape.constraints, own.needs, lane, own)
            ask.pod = replace(pod, shape=shape)
        self._order.add(ask, ask.member, ask.pod.shape)

    def seat(self, gang: Gang, seats: Seats) -> list[Ask]:
        """The gang has its nodes. Returns the holds, which are charged here."""
        self._waiting.forget(gang)
        gang.phase = Phase.PLEDGED
        self._settle_domains(gang, [(want.locality, choice.host) for want, choice in seats])
        holds = []
        for want, choice in seats:
            if want.ask:
                del gang.waiting[want.ask]
                gang.founders[want.ask] = None
            else:
                pod = within_domain(want.pod, want.locality, gang)
                holds.append(self.holds.add(gang, want.role, pod, want.member, choice.host.name))
        return holds

    def launch(self, gang: Gang) -> None:
        """Its binds are about to be sent."""
        gang.started, gang.step = int(self._timers.now), 0
        self._run(gang, self._timeout(gang))

    def abandon(self, gang: Gang) -> None:
        """Its pledge has ended with nothing bound."""
        self._reset(gang)

    def stamp(self, bind: Bind, gang: Gang) -> Bind:
        progress = self.holds.progress(gang) if gang.started else None
        return replace(bind, gang=gang.key, progress=progress)

    def record_progress(self, gang: Gang) -> None:
        """On a member that stays, since those that have filled the holds may leave."""
        placed = (ask for ask in gang.members if ask.pod.uid in self._ledger.grants)
        first = next(placed, None)
        if leader := first and next((a for a in gang.members if a.claim.conduct.leads), first):
            self._effects.append(RecordProgress(leader.pod, self.holds.progress(gang)))

    def bind_failed(self, ask: Ask, gang: Gang, node: str) -> None:
        """A founder's room stays the gang's while the bind is tried again."""
        if ask in gang.founders and gang.phase is Phase.RUNNING:
            self.holds.owe(gang, ask.membership.role, [_template_of(ask.pod)], ask, node)
            self.marked[gang] = None
            if not self._timers.is_set(self._time_out, gang):
                self._timers.call_later(self._timeout(gang), self._time_out, gang)

    def count_succeeded(self, key: GangKey, number: int) -> None:
        gang = self.by_key.get(key)
        if gang and gang.succeeded != number:
            gang.succeeded = number
            self.marked[gang] = None

    def suspect(self, gang: Gang) -> None:
        """If it is short of members at the next review, the rest are of no use and must go."""
        if gang.members:
            self._suspects[gang] = self.marked[gang] = None

    def stand_down(self) -> None:
        """The next leader rebuilds every hold from what the API shows."""
        self._waiting.stand_down()
        for gang in self.by_key.values():
            self._reset(gang)

    def review(self) -> None:
        while self.marked:
            gang = next(iter(self.marked))
            if gang.members and gang.phase is not Phase.PLEDGED:
                self._review(gang)
            self.marked.pop(gang, None)

    def running(self, gang: Gang) -> list[Ask]:
        return [ask for ask in gang.members if self._ledger.stays(ask.pod.uid)]

    def _review(self, gang: Gang) -> None:
        runs = any(self._ledger.stays(ask.pod.uid) for ask in gang.members)
        if gang.phase is Phase.RUNNING and not (runs or gang.founders):
            self._reset(gang)
        declaration = self._find_declaration(gang, keeps_last=runs)
        if declaration != gang.declaration:
            self._declare(gang, declaration)
            if gang.phase is Phase.LOOSE and declaration:
                self._reset(gang)
        if gang.phase is Phase.WAITING and runs:
            self._resume(gang)
        elif gang.phase is Phase.WAITING and not self._waiting.step_in(gang):
            gang.phase = Phase.LOOSE
            self._release_waiting(gang)
        if self._suspects.pop(gang, False) is None and gang.declaration:
            running = self.running(gang)
            if 0 < len(running) < gang.declaration.min_members:
                self._on_broken(gang, running)

    def _find_declaration(self, gang: Gang, keeps_last: bool) -> Declaration | None:
        if keeps_last and gang.declaration and not gang.key.source:
            return gang.declaration
        if group := self.groups.get(gang.key):
            return group.declaration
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
        running, declaration = self.running(gang), gang.declaration
        common, grants = gang.locality, self._ledger.grants
        hosts = [(ask.membership.locality or common, grants[ask.pod.uid].host) for ask in running]
        self._settle_domains(gang, hosts)
        recorded = (ask.pod.progress for ask in running if ask.pod.progress)
        progress = max(recorded, key=lambda each: (each.started, each.step), default=None)
        left = 0.0
        if progress and declaration:
            gang.started, gang.step = progress.started, progress.step
            early = [ask for ask in gang.waiting if ask.pod.created <= progress.started]
            lacking = declaration.min_members - len(running) - sum(progress.held.values())
            gang.founders = dict.fromkeys(early[: max(0, lacking)])
            # The record is in whole seconds.
            left = progress.started + 1 + declaration.timeout - self._timers.now
        if progress and declaration and left > 0:
            for ask in gang.founders:
                self.holds.owe(gang, ask.membership.role, [_template_of(ask.pod)], ask)
            like = next((ask for ask in running if ask.claim.conduct.leads), running[0])
            for role in declaration.roles:
                number = min(role.count, progress.held.get(role.name, 0))
                self.holds.owe(gang, role.name, filter(None, [role.template] * number), like)
            # A bound pod's constraints are not kept, so its size is all that there is to go by.
            self.holds.owe(gang, None, cut(progress.unshaped, like.pod.shape), like)
        self._run(gang, left)

    def _run(self, gang: Gang, seconds_left: float) -> None:
        gang.phase = Phase.RUNNING
        if seconds_left > 0 and (gang.holds or gang.founders):
            self._timers.call_later(seconds_left, self._time_out, gang)
        self._release_waiting(gang)

    def confirm(self, ask: Ask, gang: Gang) -> None:
        """The API shows the member bound."""
        gang.founders.pop(ask, None)
        if ask.pod.terminating or gang.phase is Phase.WAITING:
            gang.waiting.pop(ask, None)
            self.marked[gang] = None
        if not (gang.founders or gang.holds):
            self._timers.cancel(self._time_out, gang)

    def _time_out(self, gang: Gang) -> None:
        self.holds.drop_all(gang)
        if gang.founders:
            gang.founders.clear()
            self.suspect(gang)

    def _release_waiting(self, gang: Gang) -> None:
        waiting, gang.waiting = gang.waiting, {}
        for ask in waiting:
            self.line_up(ask, gang)

    def _reset(self, gang: Gang) -> None:
        """Back to waiting, with every member that is in line."""
        gang.phase = Phase.WAITING
        gang.started = gang.succeeded = 0
        gang.founders.clear()
        gang.domains.clear()
        self._suspects.pop(gang, None)
        self._timers.cancel(self._time_out, gang)
        self.holds.drop_all(gang)
        self.marked[gang] = None
        for ask in gang.members:
            if ask.cohort:
                self._order.remove(ask, ask.cohort)
                self.line_up(ask, gang)

    def _settle_domains(self, gang: Gang, placed: list[tuple[Locality | None, Host]]) -> None:
        values = Counter(
            (locality, host.node.labels[locality.key])
            for locality, host in placed
            if locality and host.node and locality.key in host.node.labels
        )
        gang.domains = {locality: value for (locality, value), _ in values.most_common()[::-1]}

    def _locality(self, ask: Ask, gang: Gang) -> Locality | None:
        common = (each for each in gang.domains if each.pod_set is None)
        return ask.membership.locality or next(common, None)

    def _timeout(self, gang: Gang) -> float:
        return (gang.declaration or Declaration()).timeout


def _template_of(pod: Pod) -> Template:
    shape = Shape(pod.shape.request, pod.shape.constraints)
    return Template(shape, pod.labels, presence=pod.presence)
