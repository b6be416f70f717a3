"""Apps and what they hold.

    App ─ Member (one per identity) ─ Ask (one per pod)
                                       └ while it waits, in a Cohort of equal asks
                                                          └ once refused, parked under a Blocker

An app's state follows from its pods:

    Accepted    it has pods, and holds no slot of `maxapplications`
    Running     a pod has been placed, and it holds a slot until it has no pods
    Completing  it has no pods; a new pod makes it Accepted again
    Completed   30 seconds later; it is forgotten, and its id is free
"""

from __future__ import annotations

from enum import StrEnum
from itertools import count
from typing import TYPE_CHECKING

from scheduler.model.account import Account, Holder
from scheduler.model.gang import Membership
from scheduler.model.heap import Heap
from scheduler.model.labels import PodSelector
from scheduler.model.objects import Claim, Identity, Pod, Record
from scheduler.model.refusal import Refusal
from scheduler.model.shape import Shape
from scheduler.queues.lots import Blocker, Contender, Level
from scheduler.queues.past import Past
from scheduler.queues.priorities import Priorities
from scheduler.queues.queue import Queue
from scheduler.queues.trackers import Route

if TYPE_CHECKING:
    from scheduler.queues.gang import Gang

_NO_MEMBERSHIP = Membership()
# Breaks every tie by order of arrival.
_serials = count()
# What the asks of a cohort share: shape, priority, and whether they may preempt and are daemons.
Kind = tuple[Shape, int, bool, bool]


class AppState(StrEnum):
    ACCEPTED = "accepted"
    RUNNING = "running"
    COMPLETING = "completing"


class App(Level):
    __slots__ = (
        "account",
        "first_uid",
        "id",
        "members",
        "namespace",
        "opened_as",
        "past",
        "priorities",
        "queue",
        "ran",
        "rule",
        "running",
        "serial",
        "started",
        "submitted",
    )

    def __init__(self, app_id: str, queue: Queue, first: Pod, opened_as: tuple[str, str]) -> None:
        super().__init__(queue)
        self.namespace = first.namespace
        self.id = app_id
        self.queue = queue
        # The user and the queue that its first pod named.
        self.opened_as = opened_as
        # What chose its queue, in words.
        self.rule = ""
        self.first_uid = first.uid
        self.submitted = first.created
        self.serial = next(_serials)
        self.account = Account(Holder.APP, app_id)
        self.members: dict[Identity, Member] = {}
        self.running = False
        # Whether the API has ever shown one of its pods bound.
        self.ran = False
        self.started = 0.0
        self.past = Past()
        # Of its asks in line; kept by `FairOrder`.
        self.priorities = Priorities()

    @property
    def has_unplaced(self) -> bool:
        return any(member.placed < len(member.asks) for member in self.members.values())

    @property
    def state(self) -> AppState:
        if self.running:
            return AppState.RUNNING
        return AppState.ACCEPTED if self.members else AppState.COMPLETING


class Member:
    """The pods of one app that run as one identity."""

    __slots__ = ("accounts", "app", "asks", "cohorts", "placed", "ran", "record", "route", "slots")

    def __init__(self, app: App, route: Route) -> None:
        self.app = app
        self.route = route
        self.record = Record(app.queue.path, app.id, route.identity)
        self.asks: dict[Ask, None] = {}
        self.cohorts: dict[Kind, Cohort] = {}
        self.placed = 0
        self.ran = False
        # The user and group accounts in which it holds a slot of `maxapplications`.
        self.slots: tuple[Account, ...] = ()
        self.follow_route()

    def follow_route(self) -> None:
        route = self.route
        self.accounts = (*route.queue_accounts, *route.tracked_accounts, self.app.account)


class Ask:
    """One of our pods, from its arrival until it ends."""

    __slots__ = (
        "bound_at",
        "claim",
        "cohort",
        "confined_to",
        "ends_at",
        "gang",
        "member",
        "pod",
        "priority",
        "refused_binds",
        "runs_since",
        "selectors",
        "serial",
        "shown",
        "since",
    )

    def __init__(self, pod: Pod, claim: Claim) -> None:
        self.pod = pod
        self.claim = claim
        self.priority = 0
        self.serial = next(_serials)
        # None while it belongs to no app.
        self.member: Member | None = None
        self.cohort: Cohort | None = None
        self.gang: Gang | None = None
        # From when its preemption delay runs.
        self.since = 0.0
        # Zero unless this process has seen it both waiting and bound.
        self.bound_at = 0.0
        # The deadline that it backfills under, until its bind is sent. Then its end, if it has one.
        self.confined_to = 0
        self.ends_at = 0.0
        # When this process first saw it bound, as a pod of its present app.
        self.runs_since: float | None = None
        self.shown: Refusal | None = None
        self.refused_binds = 0
        # Those that it keeps counted. They outlast its wait, for the next pod of its kind.
        self.selectors: tuple[PodSelector, ...] = ()

    @property
    def membership(self) -> Membership:
        return self.claim.gang or _NO_MEMBERSHIP


class Cohort(Contender):
    """Waiting asks that differ only in age, so that one verdict serves them all."""

    __slots__ = ("asks", "blocker", "kind", "member", "priority", "shape", "woken_by")

    def __init__(self, member: Member, kind: Kind) -> None:
        super().__init__(member.app)
        self.member = member
        self.kind = kind
        self.shape, self.priority, _, _ = kind
        self.asks: Heap[Ask] = Heap()
        self.blocker: Blocker | None = None
        self.woken_by: Blocker | None = None
