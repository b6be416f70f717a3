"""One gang's state, and what it needs in order to start.

waiting ──▶ running ──▶ waiting, once no member runs
   │  └─▶ pledged ──▶ running, once its victims have gone
   └─▶ loose, where its pods are placed one by one
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from itertools import chain, count

from msgspec import Struct
from msgspec.structs import replace

from scheduler.model.gang import Declaration, GangKey, Locality, Template
from scheduler.model.labels import PodSelector
from scheduler.model.objects import Pod
from scheduler.model.refusal import Refusal
from scheduler.model.resources import PODS, is_counted
from scheduler.model.shape import ANYWHERE, Constraints, Request, Shape, as_request
from scheduler.queues.app import Ask, Cohort, Member

_MAX_PIECES = 1000
_serials = count()
_OWN = "\0"


class Phase(Enum):
    WAITING = auto()
    PLEDGED = auto()
    RUNNING = auto()
    LOOSE = auto()


class Want(Struct, frozen=True):
    """One pod to be placed, or one hold."""

    pod: Pod
    member: Member
    # None for a hold.
    ask: Ask | None = None
    # None for a hold of unknown shape.
    role: str | None = ""
    # The outermost first.
    localities: tuple[Locality, ...] = ()

    @property
    def known_constraints(self) -> Constraints:
        """Those of a hold of unknown shape are only a guess, and so bar no node."""
        return ANYWHERE if self.role is None else self.pod.shape.constraints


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
        # Those that hold for all its members.
        self.localities: tuple[Locality, ...] = ()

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
        self.holds_until = 0.0
        self.recuts = 0
        # By role, by `own_key`, and under None for members of unknown shape.
        self.holds: dict[str | None, dict[Ask, None]] = {}
        self.domains: dict[Locality, str] = {}
        # Those that it started with, until the API shows them bound. False for one that a new
        # leader only presumes to be among them, which is too little to evict the others for.
        self.founders: dict[Ask, bool] = {}
        # Whether the API has shown a member bound.
        self.has_run = False
        # By UID, the founders that each member's record names.
        self.next_founders: dict[str, tuple[str, ...]] = {}

        # From the order to evict it whole until the outcome is known: the UIDs of the victims,
        # and of the members whose records name them.
        self.victims: tuple[str, ...] = ()
        self.witnesses: set[str] = set()

    def __str__(self) -> str:
        return f"gang {self.key.name}"

    @property
    def is_starting(self) -> bool:
        """Its founders may yet run together, even if none of them has a node now."""
        return bool(self.founders) and not self.has_run

    def find_localities(self, recorded: Iterable[Locality] = ()) -> None:
        """The first required and the first preferred one that is asked for on behalf of all."""
        declaration = self.declaration or Declaration()
        found = chain(
            recorded,
            (replace(each, pod_set=None) for each in declaration.localities),
            *(role.template.localities for role in declaration.roles if role.template),
            *(ask.claim.gang.localities for ask in self.members if ask.claim.gang),
        )
        first: dict[bool, Locality] = {}
        for each in found:
            if each.pod_set is None:
                first.setdefault(each.is_required, each)
        self.localities = tuple(first[kind] for kind in (True, False) if kind in first)

    def localities_of(self, ask: Ask) -> tuple[Locality, ...]:
        membership = ask.membership
        roles = self.declaration.roles if self.declaration else ()
        template = next((role.template for role in roles if role.name == membership.role), None)
        return self.nest(*(template.localities if template else ()), *membership.localities)

    def nest(self, *own: Locality) -> tuple[Locality, ...]:
        return tuple(dict.fromkeys((*self.localities, *own))) if own else self.localities

    def hold_key(self, ask: Ask) -> str | None:
        """Under which the holds that are meant for this member would be."""
        return next((k for k in (own_key(ask), ask.membership.role) if k in self.holds), None)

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
        to_come = sum(role.count for role in declaration.roles if role.template)
        if len(self.waiting) + to_come + self.succeeded < declaration.min_members:
            return f"{declaration.min_members} pods"
        self.find_localities()
        spare = sorted(self.waiting, key=_seniority)
        first = spare[0]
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
                localities = self.nest(*template.localities)
                holds += (Want(pod, first.member, None, role.name, localities) for pod in pods)
            elif (excused := excused - missing) < 0:
                return f"{role.count} pods of role {role.name}"
        # A driver that declares only its executors must not be left out of its own gang.
        if first.claim.conduct.leads or not asks:
            asks[first] = None
        for ask in spare:
            if len(asks) + len(holds) >= declaration.min_members:
                break
            asks[ask] = None
        if declaration.total and not self.succeeded:
            rest = Counter(dict(declaration.total)) - total_of(ask.pod for ask in asks)
            # A pod that exists says more about the rest than any guess.
            for ask in spare:
                if ask not in asks and _is_part_of(ask.pod, rest, declaration.total):
                    asks[ask] = None
                    rest -= Counter(dict(ask.pod.shape.request))
            pods = (self.hold_for(piece, first.pod) for piece in cut(rest, first.pod.shape))
            holds += (Want(pod, first.member, None, None, self.localities) for pod in pods)
        self.wants = [
            Want(ask.pod, ask.member, ask, ask.membership.role, self.localities_of(ask))
            for ask in asks
            if ask.member
        ] + holds
        self.demand = demand_of(self.wants)
        return ""


def wants_of(cohort: Cohort, ask: Ask | None = None) -> tuple[list[Want], Gang | None]:
    """Of this ask of it, or else its first, with the gang if that ask stands for one."""
    ask = ask or cohort.asks.first()
    if ask.gang and ask is ask.gang.whole:
        return ask.gang.wants, ask.gang
    return [Want(ask.pod, cohort.member, ask)], None


def own_key(ask: Ask) -> str:
    """Of the hold that only this member may fill."""
    return _OWN + ask.pod.uid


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


def _is_part_of(pod: Pod, rest: Counter[str], total: Request) -> bool:
    asked = dict(pod.shape.request)
    named = [name for name, _ in total if name in asked and name != PODS]
    return bool(named) and all(asked[name] <= rest[name] for name in named)


def _seniority(ask: Ask) -> tuple[bool, int, int, int]:
    return not ask.claim.conduct.leads, -ask.priority, ask.pod.created, ask.serial
