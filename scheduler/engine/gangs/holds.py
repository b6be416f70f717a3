"""Room that a started gang keeps for members to come.

A hold is an ask of the gang's app with a grant and no pod. One that has lost its node stays
charged to its quotas, and takes the next room that suits it, ahead of everything in line.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from scheduler.engine.apps import Apps
from scheduler.engine.gangs.domains import confined, within_domains
from scheduler.engine.ledger import Grant, Ledger, Standing
from scheduler.engine.seating import difficulty
from scheduler.engine.trial import Trial
from scheduler.model.gang import MAX_DOMAINS, MAX_MEMBERS, Progress, Template
from scheduler.model.objects import Claim, Identity, Pod
from scheduler.model.resources import PODS
from scheduler.model.shape import Constraints, Request, Shape
from scheduler.nodes.domains import in_service
from scheduler.nodes.fit import Choice, Fit
from scheduler.nodes.table import Host
from scheduler.queues.app import Ask, Cohort, Member
from scheduler.queues.gang import Gang, own_key, total_of
from scheduler.queues.headroom import find_shortage
from scheduler.queues.order import FairOrder

_NO_NODE = ""
_NO_CLAIM = Claim(Identity(""), "")
# How many holds a member may try, one on top of the other, before it counts as unlike them.
_MAX_LIFTS = 32
# Each costs as much as placing the gang, and members may all differ.
_MAX_RECUTS = 4


class Holds:
    def __init__(self, ledger: Ledger, fit: Fit, apps: Apps, order: FairOrder) -> None:
        self._ledger = ledger
        self._fit = fit
        self._apps = apps
        self._order = order
        # Each hold's key in its gang.
        self.roles: dict[Ask, str | None] = {}
        self.by_uid: dict[str, Ask] = {}
        self._homeless: dict[Ask, None] = {}
        # Members for which holds are kept that they cannot use yet.
        self._kept_waiting: dict[Gang, dict[Cohort, None]] = {}
        self._changed_hosts: dict[Host, None] = {}
        self._may_find_homes = False
        self._are_mixed = False

    @property
    def has_homeless(self) -> bool:
        return bool(self._homeless)

    def add(self, gang: Gang, role: str | None, pod: Pod, member: Member, node: str) -> Ask:
        hold = Ask(pod, _NO_CLAIM)
        hold.gang = gang
        self._apps.join(hold, member.app, member.route.identity)
        self._ledger.charge(pod, node, member.accounts)
        self._apps.pod_placed(member)
        gang.holds.setdefault(role, {})[hold] = None
        self.roles[hold] = role
        self.by_uid[pod.uid] = hold
        if node == _NO_NODE:
            self._homeless[hold] = None
            self._may_find_homes = True
        return hold

    def owe(self, gang: Gang, role: str | None, templates: Iterable[Template], like: Ask) -> None:
        """Add holds for as long as the quota lasts."""
        assert like.member
        for template in templates:
            if find_shortage(like.member, template.shape.request):
                return
            pod = gang.hold_for(template, like.pod)
            pod = within_domains(pod, gang.nest(*template.localities), gang)
            self.add(gang, role, pod, like.member, _NO_NODE)

    def keep_for(self, ask: Ask, gang: Gang, node: str = _NO_NODE) -> None:
        """A hold that only this member can fill."""
        assert ask.member
        pod = within_domains(ask.pod, gang.localities_of(ask), gang)
        shape = Shape(pod.shape.request, pod.shape.constraints)
        if not find_shortage(ask.member, shape.request):
            hold = gang.hold_for(Template(shape, pod.labels, presence=pod.presence), pod)
            self.add(gang, own_key(ask), hold, ask.member, node)
            self.node_changed(self._ledger.grants[hold.uid].host if node else None)

    def drop_own(self, ask: Ask, gang: Gang) -> None:
        for hold in list(gang.holds.get(own_key(ask), ())):
            self.drop(hold)

    def drop(self, hold: Ask) -> None:
        gang, member, role = hold.gang, hold.member, self.roles.pop(hold)
        assert gang and member
        del gang.holds[role][hold]
        if not gang.holds[role]:
            del gang.holds[role]
        del self.by_uid[hold.pod.uid]
        self._homeless.pop(hold, None)
        if not self.roles:
            self._changed_hosts.clear()
        self._ledger.release(hold.pod.uid)
        self._apps.pod_unplaced(member)
        self._apps.leave(hold, member)
        self._retry_members(gang)

    def drop_all(self, gang: Gang) -> None:
        for hold in list(of(gang)):
            self.drop(hold)

    def expire(self, gang: Gang) -> None:
        for role in gang.declaration.roles if gang.declaration else ():
            for hold in gang.holds.get(role.name, ()):
                assert hold.member
                hold.member.app.past.count_timeout(role.name)
        self.drop_all(gang)

    def progress(self, gang: Gang) -> Progress:
        roles = gang.declaration.roles if gang.declaration and gang.holds else ()
        held = {role.name: len(gang.holds[role.name]) for role in roles if role.name in gang.holds}
        unshaped = total_of(hold.pod for hold in gang.holds[None]) if None in gang.holds else {}
        domains = tuple(islice(gang.domains.items(), MAX_DOMAINS))
        return Progress(gang.started, gang.step, held, dict(unshaped), domains)

    def hand_over(self, ask: Ask, gang: Gang) -> Choice | bool:
        """Spends holds on a member. Returns where it goes, or whether any are still kept for it."""
        key = gang.hold_key(ask)
        if key is None:
            self._recut(ask, gang)
        holds = gang.holds.get(key)
        if not holds:
            return False
        with Trial(self._ledger, self._fit) as trial:
            choice, spent = self._find_seat(trial, ask, holds)
        if choice is None and self._covers(self._ledger.grants[spent[0].pod.uid], ask):
            assert ask.cohort
            self._kept_waiting.setdefault(gang, {})[ask.cohort] = None
            return True
        # Holds that cannot serve a larger member would only keep it from the room that it needs.
        for hold in spent if choice else list(holds):
            self.drop(hold)
        gang.step += key != own_key(ask)
        return choice or False

    def node_changed(self, host: Host | None) -> None:
        self._may_find_homes = True
        if host and self.roles:
            self._changed_hosts[host] = None

    def pod_found(self, host: Host) -> None:
        """Other schedulers do not see holds, and may have given their room away."""
        if self.roles and self._is_overfull(host):
            self.node_changed(host)

    def find_homes(self, has_new_room: bool) -> None:
        if self._changed_hosts:
            self._leave_unfit_nodes()
        if self._homeless and self._may_find_homes:
            ranks = difficulty(self._fit.table, (hold.pod.shape for hold in self._homeless))
            self._homeless = dict.fromkeys(sorted(self._homeless, key=lambda h: ranks[h.pod.shape]))
            self._are_mixed = len({shape.request for shape in ranks}) > 1
        elif not (self._homeless and has_new_room):
            return
        self._may_find_homes = False
        refused: set[tuple[Gang | None, str | None, Shape]] = set()
        for hold in list(self._homeless):
            if (kind := (hold.gang, self.roles[hold], hold.pod.shape)) in refused:
                continue
            if choice := self._find_home(hold):
                self._move(hold, choice.host.name)
                del self._homeless[hold]
            else:
                refused.add(kind)

    def _find_home(self, hold: Ask) -> Choice | None:
        pod, fit = hold.pod, self._fit
        # They fitted together once, but perhaps only if no room is wasted.
        packed = self._are_mixed and not pod.preferences
        choice = fit.choose(pod, *fit.with_stances(pod, pod.shape), packed=packed)
        if choice is None and self.roles[hold] is None:
            choice = fit.choose(pod, Shape(pod.shape.request, self._least_of(hold)), ())
        return choice

    def _least_of(self, hold: Ask) -> Constraints:
        """What its node must meet. The constraints of a hold of unknown shape are only a guess."""
        if self.roles[hold] is not None:
            return hold.pod.shape.constraints
        assert hold.gang
        return confined(in_service(self._fit.table), hold.gang.localities, hold.gang)

    def _retry_members(self, gang: Gang) -> None:
        """Room that passes from hold to member is never free, so nothing else would wake them."""
        for cohort in self._kept_waiting.pop(gang, ()):
            self._order.unpark(cohort)

    def _leave_unfit_nodes(self) -> None:
        """A hold on a node that its member could no longer use is worth nothing."""
        changed, self._changed_hosts = self._changed_hosts, {}
        for host in changed:
            for hold in [self.by_uid[uid] for uid in host.occupants if uid in self.by_uid]:
                # A pledge checks its own seats when it comes due.
                if self._ledger.stays(hold.pod.uid) and not self._can_stay(hold, host):
                    self._move(hold, _NO_NODE)
                    self._homeless[hold] = None
                    self._may_find_homes = True

    def _can_stay(self, hold: Ask, host: Host) -> bool:
        rules = (hold.pod.shape.constraints, self._least_of(hold))
        suits = any(self._fit.table.suits(host, Shape((), each)) for each in rules)
        return suits and not self._is_overfull(host, hold.pod.shape.request)

    def _is_overfull(self, host: Host, request: Request | None = None) -> bool:
        """In any resource of the request. Pledged room is charged on top of what it replaces."""
        pledged = self._ledger.part(host, Standing.PLEDGED)
        names = host.used if request is None else dict(request)
        return any(host.used[name] - pledged.get(name, 0) > host.max.get(name, 0) for name in names)

    def _move(self, hold: Ask, node: str) -> None:
        assert hold.member and hold.gang
        self._ledger.charge(hold.pod, node, hold.member.accounts)
        self._retry_members(hold.gang)

    def _recut(self, ask: Ask, gang: Gang) -> None:
        """The first member to come shows what the holds of unknown shape should look like."""
        holds, shape = gang.holds.get(None), ask.pod.shape
        known = Shape(shape.request, shape.constraints)
        if not holds or next(iter(holds)).pod.shape == known or gang.recuts == _MAX_RECUTS:
            return
        total = total_of(hold.pod for hold in holds)
        shares = [total[name] // n for name, n in shape.request if name in total and name != PODS]
        for hold in list(holds):
            self.drop(hold)
        gang.step += 1
        gang.recuts += 1
        number = min(MAX_MEMBERS, max(1, min(shares, default=1)))
        self.owe(gang, None, [Template(known)] * number, ask)
        self.find_homes(True)

    def _find_seat(
        self, trial: Trial, ask: Ask, holds: dict[Ask, None]
    ) -> tuple[Choice | None, list[Ask]]:
        housed = (hold for hold in holds if hold not in self._homeless)
        homeless = (hold for hold in holds if hold in self._homeless)
        lifted: dict[Ask, Grant] = {}
        choice = None
        for hold in islice(chain(housed, homeless), _MAX_LIFTS):
            grant = trial.lift(hold.pod.uid)
            assert grant
            lifted[hold] = grant
            if choice := self._seat_instead_of(grant, ask):
                break
        *earlier, last = lifted
        spent = [last]
        for hold in earlier if choice else ():
            checkpoint = trial.checkpoint()
            trial.put_back(lifted[hold])
            if without := self._seat_instead_of(lifted[last], ask):
                choice = without
            else:
                trial.roll_back(checkpoint)
                spent.append(hold)
        return choice, spent

    def _seat_instead_of(self, hold: Grant, ask: Ask) -> Choice | None:
        pod, fit = ask.pod, self._fit
        assert ask.member
        if not self._covers(hold, ask) and find_shortage(ask.member, pod.shape.request):
            return None
        return fit.check(pod, hold.host) or fit.choose(pod, *fit.with_stances(pod, pod.shape))

    def _covers(self, hold: Grant, ask: Ask) -> bool:
        """Whether the exchange adds to no account, so that no quota has a say in it."""
        assert ask.member
        held = dict(hold.pod.shape.request)
        return hold.accounts == ask.member.accounts and all(
            amount <= held.get(name, 0) for name, amount in ask.pod.shape.request
        )


def of(gang: Gang) -> Iterator[Ask]:
    return chain.from_iterable(gang.holds.values())
