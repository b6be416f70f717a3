"""Room that a started gang keeps for members to come.

A hold is an ask of the gang's app with a grant and no pod. One that has lost its node stays
charged to its quotas, and takes the next room that suits it, ahead of everything in line.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from msgspec.structs import replace

from scheduler.engine.apps import Apps
from scheduler.engine.ledger import Grant, Ledger
from scheduler.engine.trial import Trial
from scheduler.model.gang import Locality, Progress, Template
from scheduler.model.labels import NodeTerm, Requirement
from scheduler.model.objects import Claim, Identity, Pod
from scheduler.model.resources import PODS
from scheduler.model.shape import ANYWHERE, Preferences, Shape
from scheduler.nodes.fit import Choice, Fit
from scheduler.nodes.table import Host
from scheduler.queues.app import Ask, Member
from scheduler.queues.gang import Gang, total_of
from scheduler.queues.headroom import find_shortage

_NO_NODE = ""
_NO_CLAIM = Claim(Identity(""), "")
# How many holds a member may try, one on top of the other, before it counts as unlike them.
_MAX_LIFTS = 32
_HEAVIEST_WEIGHT = 100


class Holds:
    def __init__(self, ledger: Ledger, fit: Fit, apps: Apps) -> None:
        self._ledger = ledger
        self._fit = fit
        self._apps = apps
        self.roles: dict[Ask, str | None] = {}
        self._homeless: dict[Ask, None] = {}
        self._changed_hosts: dict[Host, None] = {}
        self._may_find_homes = False

    def add(self, gang: Gang, role: str | None, pod: Pod, member: Member, node: str) -> Ask:
        hold = Ask(pod, _NO_CLAIM)
        hold.gang = gang
        self._apps.join(hold, member.app, member.route.identity)
        self._ledger.charge(pod, node, member.accounts)
        self._apps.pod_placed(member)
        gang.holds.setdefault(role, {})[hold] = None
        self.roles[hold] = role
        if node == _NO_NODE:
            self._homeless[hold] = None
            self._may_find_homes = True
        return hold

    def owe(
        self,
        gang: Gang,
        role: str | None,
        templates: Iterable[Template],
        like: Ask,
        node: str = _NO_NODE,
    ) -> None:
        """Add holds for as long as the quota lasts."""
        member, common = like.member, gang.locality
        assert member
        for template in templates:
            if find_shortage(member, template.shape.request):
                return
            pod = gang.hold_for(template, like.pod)
            locality = template.locality or common
            self.add(gang, role, within_domain(pod, locality, gang), member, node)

    def drop(self, hold: Ask) -> None:
        gang, member, role = hold.gang, hold.member, self.roles.pop(hold)
        assert gang and member
        del gang.holds[role][hold]
        if not gang.holds[role]:
            del gang.holds[role]
        self._homeless.pop(hold, None)
        self._ledger.release(hold.pod.uid)
        self._apps.pod_unplaced(member)
        self._apps.leave(hold, member)

    def drop_all(self, gang: Gang) -> None:
        for hold in list(of(gang)):
            self.drop(hold)

    def progress(self, gang: Gang) -> Progress:
        held = {role: len(holds) for role, holds in gang.holds.items() if role is not None}
        unshaped = total_of(hold.pod for hold in gang.holds.get(None, ()))
        return Progress(gang.started, gang.step, held, dict(unshaped))

    def hand_over(self, ask: Ask, gang: Gang) -> Choice | bool:
        """Spends holds on a member. Returns where it goes, or whether any are still kept for it."""
        role: str | None = ask.membership.role
        if role not in gang.holds:
            role = None
            self._shape_after(ask, gang)
        holds = gang.holds.get(role)
        if not holds:
            return False
        with Trial(self._ledger, self._fit) as trial:
            choice, spent = self._find_seat(trial, ask, holds)
        if choice is None and self._covers(self._ledger.grants[spent[0].pod.uid], ask):
            return True
        # Holds that cannot serve a larger member would only keep it from the room that it needs.
        for hold in spent if choice else list(holds):
            self.drop(hold)
        gang.step += 1
        return choice or False

    def node_changed(self, host: Host | None) -> None:
        self._may_find_homes = True
        if host and self.roles:
            self._changed_hosts[host] = None

    def find_homes(self, has_new_room: bool) -> None:
        if self._changed_hosts:
            self._leave_unfit_nodes()
        if not (self._homeless and (has_new_room or self._may_find_homes)):
            return
        self._may_find_homes = False
        refused: set[Shape] = set()
        for hold in list(self._homeless):
            if hold.pod.shape in refused:
                continue
            shape, stances = self._fit.with_stances(hold.pod, hold.pod.shape)
            if choice := self._fit.choose(hold.pod, shape, stances):
                self._move(hold, choice.host.name)
                del self._homeless[hold]
            else:
                refused.add(hold.pod.shape)

    def _leave_unfit_nodes(self) -> None:
        """A hold on a node that its member could no longer use is worth nothing."""
        changed, self._changed_hosts = self._changed_hosts, {}
        for hold, role in self.roles.items():
            host = self._ledger.grants[hold.pod.uid].host
            constraints = ANYWHERE if role is None else hold.pod.shape.constraints
            if host in changed and not self._fit.table.suits(host, Shape((), constraints)):
                self._move(hold, _NO_NODE)
                self._homeless[hold] = None

    def _move(self, hold: Ask, node: str) -> None:
        assert hold.member
        self._ledger.charge(hold.pod, node, hold.member.accounts)

    def _shape_after(self, ask: Ask, gang: Gang) -> None:
        """The first member to come shows what the holds of unknown shape should look like."""
        holds, shape = gang.holds.get(None), ask.pod.shape
        known = Shape(shape.request, shape.constraints)
        if not holds or next(iter(holds)).pod.shape == known:
            return
        total = total_of(hold.pod for hold in holds)
        shares = [total[name] // n for name, n in shape.request if name in total and name != PODS]
        for hold in list(holds):
            self.drop(hold)
        gang.step += 1
        self.owe(gang, None, [Template(known)] * max(1, min(shares, default=1)), ask)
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


def within_domain(pod: Pod, locality: Locality | None, gang: Gang) -> Pod:
    """The pod, confined or drawn to the domain in which its gang has started."""
    if locality is None or locality not in gang.domains:
        return pod
    label = (locality.key, gang.domains[locality])
    if not locality.is_required:
        return replace(pod, preferences=preferring(pod.preferences, *label))
    constraints = pod.shape.constraints
    selector = tuple(sorted({*constraints.node_selector, label}))
    shape = replace(pod.shape, constraints=replace(constraints, node_selector=selector))
    return replace(pod, shape=shape)


def preferring(preferences: Preferences | None, key: str, value: str) -> Preferences:
    term = (_HEAVIEST_WEIGHT, NodeTerm((Requirement(key, "In", (value,)),)))
    preferences = preferences or Preferences()
    return replace(preferences, node_terms=tuple(dict.fromkeys((*preferences.node_terms, term))))
