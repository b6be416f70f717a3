"""Apps and what they hold.

    App ─ Member (one per identity) ─ Ask (one per pod)
                                       └ while it waits, in a Cohort of equal asks
                                                          └ once refused, in a Lot under a Blocker

An app's state follows from its pods:

    Accepted    it has pods, and holds no slot of `maxapplications`
    Running     a pod has been placed, and it holds a slot until it has no pods
    Completing  it has no pods; a new pod makes it Accepted again
    Completed   30 seconds later; it is forgotten, and its id is free
"""

from __future__ import annotations

from enum import StrEnum
from itertools import count

from scheduler.model.account import Account, Holder
from scheduler.model.heap import Heap, Key
from scheduler.model.objects import Claim, Identity, Pod, Record
from scheduler.model.refusal import Refusal, Shortage
from scheduler.model.shape import Shape
from scheduler.queues.priorities import Priorities
from scheduler.queues.queue import Queue
from scheduler.queues.trackers import Route

# Breaks every tie by order of arrival.
_serials = count()

# A limit that is reached, or a shape for which no node will do.
Cause = Shortage | Shape


class AppState(StrEnum):
    ACCEPTED = "accepted"
    RUNNING = "running"
    COMPLETING = "completing"


class App:
    __slots__ = (
        "account",
        "contested",
        "id",
        "key",
        "members",
        "namespace",
        "opened_as",
        "priorities",
        "queue",
        "ran",
        "ready",
        "recorded",
        "running",
        "serial",
        "submitted",
    )

    def __init__(self, app_id: str, queue: Queue, first: Pod, opened_as: tuple[str, str]) -> None:
        self.namespace = first.namespace
        self.id = app_id
        self.queue = queue
        # The user and the queue that its first pod named.
        self.opened_as = opened_as
        self.submitted = first.created
        self.serial = next(_serials)
        self.account = Account(Holder.APP, app_id)
        self.members: dict[Identity, Member] = {}
        self.running = False
        # Whether the API has ever shown one of its pods bound.
        self.ran = False
        # Whether one of its pods carries the record of a bind by Fairlead.
        self.recorded = False

        # What follows belongs to `FairOrder`.
        self.key: Key = ()
        self.priorities = Priorities()
        self.ready: Heap[Cohort] = Heap()
        # The lots that it shares with other apps, where its place must follow its key.
        self.contested: dict[Lot, None] = {}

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
        self.cohorts: dict[tuple[Shape, int], Cohort] = {}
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

    __slots__ = ("claim", "cohort", "member", "pod", "priority", "refused_binds", "serial", "shown")

    def __init__(self, pod: Pod, claim: Claim) -> None:
        self.pod = pod
        self.claim = claim
        self.priority = 0
        self.serial = next(_serials)
        # None while it belongs to no app.
        self.member: Member | None = None
        self.cohort: Cohort | None = None
        self.shown: Refusal | None = None
        self.refused_binds = 0


class Cohort:
    """Waiting asks that differ only in age, so that one verdict serves them all."""

    __slots__ = ("asks", "key", "lot", "member", "priority", "shape")

    def __init__(self, member: Member, shape: Shape, priority: int) -> None:
        self.member = member
        self.shape = shape
        self.priority = priority
        self.asks: Heap[Ask] = Heap()
        self.key: Key = ()
        self.lot: Lot | None = None


class Blocker:
    """One thing that is missing. It opens when a change may have brought that thing."""

    __slots__ = ("cause", "is_open", "lots")

    def __init__(self, cause: Cause) -> None:
        self.cause = cause
        self.is_open = False
        self.lots: dict[Queue, Lot] = {}


class Lot:
    """The cohorts of one queue that wait for one blocker, in the order of their apps."""

    __slots__ = ("apps", "blocker", "cohorts", "queue", "serial")

    def __init__(self, blocker: Blocker, queue: Queue) -> None:
        self.blocker = blocker
        self.queue = queue
        self.serial = next(_serials)
        self.apps: Heap[App] = Heap()
        self.cohorts: dict[App, dict[Cohort, None]] = {}
