"""One gang's state, and what it needs in order to start.

waiting ──▶ running ──▶ waiting, once no member runs
   │  └─▶ pledged ──▶ running, once its victims have gone
   └─▶ loose, where its pods are placed one by one
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from scheduler.model.gang import Declaration, GangKey, Locality, Template
from scheduler.model.labels import PodSelector
from scheduler.model.objects import Pod
from scheduler.model.refusal import Refusal
from scheduler.model.resources import PODS, is_counted
from scheduler.model.shape import Request, Shape, as_request
from scheduler.queues.app import Ask, Member

_MAX_PIECES = 1000
_serials = count()


class Phase(Enum):
    WAITING = auto()
    PLEDGED = auto()
    RUNNING = auto()
    LOOSE = auto()


class Want(Struct, frozen=True, gc=False):
    """One pod to be placed, or one hold."""

    pod: Pod
    member: Member
    # None for a hold.
    ask: Ask | None = None
    # None for a hold of unknown shape.
    role: str | None = ""
    locality: Locality | None = None


class Gang:
    def __init__(self, key: GangKey) -> None:
        self.key = key
        self.serial = next(_serials)
        self.phase = Phase.WAITING
        self.declaration: Declaration | None = None
        self.members: dict[Ask, None] = {}
        # Kept out of the line until the gang starts.
        self.waiting: dict[Ask, None] = {}
        # Members that have ended well, and will not come again.
        self.succeeded = 0
        # Those of its roles, which stay counted for as long as it may hold room.
        self.selectors: tuple[PodSelector, ...] = ()

        # While it waits: `whole` stands in line for all the wants.
        self.whole: Ask | None = None
        self.wants: list[Want] = []
        self.demand: dict[Member, Request] = {}
        self.lack: Refusal | None = None
        self.rests_until = 0.0
        self.has_deadline = False
        self.is_overdue = False

        # Once it has started.
        self.started = 0
        self.step = 0
        self.holds: dict[str | None, dict[Ask, None]] = {}
        self.domains: dict[Locality, str] = {}
        # Those that it started with, until the API shows them bound.
        self.founders: dict[Ask, None] = {}

    def __str__(self) -> str:
        return f"gang {self.key.name}"

    @property
    def locality(self) -> Locality | None:
        """The one that its group, or some member, has asked for on behalf of all."""
        if self.declaration and self.declaration.locality:
            return replace(self.declaration.locality, pod_set=None)
        localities = (ask.membership.locality for ask in self.members)
        return next((each for each in localities if each and each.pod_set is None), None)

    def hold_for(self, template: Template, like: Pod) -> Pod:
        """A pod that exists only in the ledger."""
        uid = f"hold/{next(_serials)}"
        return Pod(
            uid,
            like.namespace,
            uid,
            template.shape,
            created=like.created,
            labels=template.labels,
            preferences=template.preferences,
            presence=template.presence,
        )

    def find_wants(self, declaration: Declaration) -> str:
        """Choose the members and holds to start with. Returns what is missing, if anything."""
        spare = sorted(self.waiting, key=_seniority)
        first, common = spare[0], self.locality
        assert first.member
        asks: dict[Ask, None] = {}
        holds: list[Want] = []
        by_role: dict[str, list[Ask]] = {}
        for ask in spare:
            by_role.setdefault(ask.membership.role, []).append(ask)
        excused = self.succeeded
        for role in declaration.roles:
            present = by_role.get(role.name, [])[: role.count]
            asks.update(dict.fromkeys(present))
            missing = role.count - len(present)
            if template := role.template:
                pods = (self.hold_for(template, first.pod) for _ in range(missing))
                locality = template.locality or common
                holds += (Want(pod, first.member, None, role.name, locality) for pod in pods)
            elif (excused := excused - missing) < 0:
                return f"{role.count} pods of role {role.name}"
        # A driver that declares only its executors must not be left out of its own gang.
        if first.claim.conduct.leads or not asks:
            asks[first] = None
        for ask in spare:
            if len(asks) + len(holds) >= declaration.min_members:
                break
            asks[ask] = None
        if len(asks) + len(holds) + self.succeeded < declaration.min_members:
            return f"{declaration.min_members} pods"
        wants = [
            Want(ask.pod, ask.member, ask, ask.membership.role, ask.membership.locality or common)
            for ask in asks
            if ask.member
        ]
        rest = Counter(dict(declaration.total)) - total_of(want.pod for want in wants)
        for template in () if self.succeeded else cut(rest, first.pod.shape):
            pod = self.hold_for(template, first.pod)
            holds.append(Want(pod, first.member, None, None, wants[0].locality))
        self.wants = wants + holds
        self.demand = demand_of(self.wants)
        return ""


def total_of(pods: Iterable[Pod]) -> Counter[str]:
    total: Counter[str] = Counter()
    for request, number in Counter([pod.shape.request for pod in pods]).items():
        for name, amount in request:
            total[name] += amount * number
    return total


def demand_of(wants: Iterable[Want]) -> dict[Member, Request]:
    pods: dict[Member, list[Pod]] = {}
    for want in wants:
        pods.setdefault(want.member, []).append(want.pod)
    return {member: as_request(total_of(own)) for member, own in pods.items()}


def cut(total: Mapping[str, int], like: Shape) -> Iterator[Template]:
    """Even pieces that add up to the total, none larger than a known member or one device."""
    known = dict(like.request)
    amounts = {name: amount for name, amount in total.items() if name != PODS and amount > 0}
    if not amounts:
        return
    sizes = {name: known.get(name, 1 if is_counted(name) else n) for name, n in amounts.items()}
    needed = max(-(-amounts[name] // size) for name, size in sizes.items())
    pieces = min(_MAX_PIECES, total.get(PODS) or needed)
    for index in range(pieces):
        piece = {name: n // pieces + (index < n % pieces) for name, n in amounts.items()}
        yield Template(Shape(as_request(piece | {PODS: 1}), like.constraints))


def _seniority(ask: Ask) -> tuple[bool, int, int, int]:
    return not ask.claim.conduct.leads, -ask.priority, ask.pod.created, ask.serial
