"""What has happened lately: a ring of events, each app's past, and the apps that have ended.

Entries hold names and numbers only, so that they keep no pod, app or node alive.
"""

from collections import deque
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from scheduler.config.settings import Settings
from scheduler.engine.timers import Timers
from scheduler.model.objects import Node
from scheduler.model.refusal import Refusal, Why
from scheduler.model.resources import Resources
from scheduler.model.shape import Request
from scheduler.queues.app import App, AppState, Ask
from scheduler.queues.past import Past
from scheduler.queues.queue import Queue

MAX_ENDED = 1000
# YuniKorn's codes for the type of object, the change and its detail.
Codes = tuple[int, int, int]
_REQUEST, _APP, _NODE, _QUEUE = 1, 2, 3, 4
_NONE, _SET, _ADD, _REMOVE = 0, 1, 2, 3


class Kind:
    """No enum, since reading its members would take much of the journal's time."""

    POD_WAITS = _REQUEST, _NONE, 0
    APP_ADDED = _APP, _ADD, 0
    APP_REMOVED = _APP, _REMOVE, 0
    APP_REJECTED = _APP, _REMOVE, 202
    APP_ACCEPTED = _APP, _SET, 204
    APP_RUNNING = _APP, _SET, 206
    APP_COMPLETING = _APP, _SET, 207
    APP_COMPLETED = _APP, _SET, 208
    POD_ASKED = _APP, _ADD, 201
    POD_WITHDRAWN = _APP, _REMOVE, 100
    POD_BOUND = _APP, _ADD, 200
    POD_ENDED = _APP, _REMOVE, 500
    POD_PREEMPTED = _APP, _REMOVE, 501
    NODE_ADDED = _NODE, _ADD, 0
    NODE_REMOVED = _NODE, _REMOVE, 300
    NODE_SCHEDULABLE = _NODE, _SET, 302
    NODE_CAPACITY = _NODE, _SET, 304
    NODE_GOT_POD = _NODE, _ADD, 303
    NODE_LOST_POD = _NODE, _REMOVE, 303
    QUEUE_ADDED = _QUEUE, _ADD, 0
    QUEUE_REMOVED = _QUEUE, _REMOVE, 0
    DYNAMIC_QUEUE_ADDED = _QUEUE, _ADD, 401
    DYNAMIC_QUEUE_REMOVED = _QUEUE, _REMOVE, 401
    QUEUE_MAX = _QUEUE, _SET, 403
    QUEUE_GUARANTEED = _QUEUE, _SET, 404
    QUEUE_GOT_APP = _QUEUE, _ADD, 405
    QUEUE_LOST_APP = _QUEUE, _REMOVE, 405


_ENTERING = {
    AppState.ACCEPTED: Kind.APP_ACCEPTED,
    AppState.RUNNING: Kind.APP_RUNNING,
    AppState.COMPLETING: Kind.APP_COMPLETING,
}


class Entry(Struct, frozen=True, gc=False):
    at: float
    kind: Codes
    subject: str
    reference: str = ""
    namespace: str = ""
    resource: Request = ()
    message: str = ""


class Ended(Struct, frozen=True, gc=False):
    # Tells apart the apps that have had the same id.
    number: int
    namespace: str
    id: str
    queue: str
    user: str
    submitted: int
    started: float
    finished: float
    past: Past


class Journal:
    def __init__(self, timers: Timers) -> None:
        self._timers = timers
        self._ring: deque[Entry] = deque(maxlen=Settings().event_capacity)
        self.next_id = 0
        self.ended: deque[Ended] = deque(maxlen=MAX_ENDED)
        # Victims that are on their way out, by UID.
        self.preempted: set[str] = set()

    @property
    def lowest_id(self) -> int:
        return self.next_id - len(self._ring)

    def configure(self, settings: Settings) -> None:
        capacity = settings.event_capacity if settings.tracks_events else 0
        if capacity != self._ring.maxlen:
            self._ring = deque(self._ring, maxlen=capacity)

    def read(self, start: int, count: int) -> list[Entry]:
        """Nothing if `start` is outside the ring."""
        if not self.lowest_id <= start < self.next_id:
            return []
        # From the end, near which most readers are.
        behind = self.next_id - start
        return list(islice(reversed(self._ring), max(0, behind - count), behind))[::-1]

    def _note(
        self,
        kind: Codes,
        subject: str,
        reference: str = "",
        namespace: str = "",
        resource: Request = (),
        message: str = "",
    ) -> None:
        now = self._timers.now
        self._ring.append(Entry(now, kind, subject, reference, namespace, resource, message))
        self.next_id += 1

    def app_opened(self, app: App) -> None:
        self._note(Kind.APP_ADDED, app.id, "", app.namespace)
        self._note(Kind.QUEUE_GOT_APP, app.queue.path, app.id, app.namespace)

    def follow_state(self, app: App) -> None:
        state = app.state
        if app.past.enter(state, self._timers.now):
            self._note(_ENTERING[state], app.id, "", app.namespace)

    def app_closed(self, app: App, number: int) -> None:
        namespace, path, now = app.namespace, app.queue.path, self._timers.now
        if app.ran:
            user, times = app.opened_as[0], (app.submitted, app.started, now)
            self.ended.append(Ended(number, namespace, app.id, path, user, *times, app.past))
            self._note(Kind.APP_COMPLETED, app.id, "", namespace)
        self._note(Kind.QUEUE_LOST_APP, path, app.id, namespace)
        self._note(Kind.APP_REMOVED, app.id, "", namespace)

    def pod_deferred(self, ask: Ask, app_id: str, refusal: Refusal) -> None:
        if refusal.why is Why.NO_QUEUE and not (ask.shown and ask.shown.why is Why.NO_QUEUE):
            pod = ask.pod
            self._note(Kind.APP_REJECTED, app_id, pod.uid, pod.namespace, (), refusal.message)

    def pod_waits(self, ask: Ask, refusal: Refusal) -> None:
        pod, app_id = ask.pod, ask.member.app.id if ask.member else ""
        request, message = pod.shape.request, refusal.message
        self._note(Kind.POD_WAITS, pod.uid, app_id, pod.namespace, request, message)

    def pod_asked(self, ask: Ask, app: App) -> None:
        pod = ask.pod
        self._note(Kind.POD_ASKED, app.id, pod.uid, app.namespace, pod.shape.request)

    def pod_bound(self, ask: Ask, app: App) -> None:
        pod, request = ask.pod, ask.pod.shape.request
        ask.runs_since = self._timers.now
        app.past.reach(app.account.used)
        if ask.gang:
            app.past.count_member(ask.membership.role)
        self._note(Kind.POD_BOUND, app.id, pod.uid, app.namespace, request)
        self._note(Kind.NODE_GOT_POD, pod.node, pod.uid, app.namespace, request)

    def pod_left(self, ask: Ask, app: App) -> None:
        pod, request = ask.pod, ask.pod.shape.request
        was_preempted = pod.uid in self.preempted
        self.preempted.discard(pod.uid)
        if ask.runs_since is None:
            self._note(Kind.POD_WITHDRAWN, app.id, pod.uid, app.namespace, request)
            return
        app.past.spend(request, self._timers.now - ask.runs_since, was_preempted)
        ask.runs_since = None
        kind = Kind.POD_PREEMPTED if was_preempted else Kind.POD_ENDED
        self._note(kind, app.id, pod.uid, app.namespace, request)
        self._note(Kind.NODE_LOST_POD, pod.node, pod.uid, app.namespace, request)

    def node_changed(self, name: str, old: Node | None, new: Node | None) -> None:
        old, new = (node if node and node.in_pool else None for node in (old, new))
        if old and new:
            if old.allocatable != new.allocatable:
                self._note_amounts(Kind.NODE_CAPACITY, name, new.allocatable)
            if old.cordoned != new.cordoned:
                message = f"schedulable: {str(not new.cordoned).lower()}"
                self._note(Kind.NODE_SCHEDULABLE, name, message=message)
        elif new:
            self._note_amounts(Kind.NODE_ADDED, name, new.allocatable)
        elif old:
            self._note(Kind.NODE_REMOVED, name)

    def queue_came_or_went(self, queue: Queue, came: bool) -> None:
        if queue.config:
            self._note(Kind.QUEUE_ADDED if came else Kind.QUEUE_REMOVED, queue.path)
        else:
            self._note(Kind.DYNAMIC_QUEUE_ADDED if came else Kind.DYNAMIC_QUEUE_REMOVED, queue.path)

    def quotas_changed(self, before: Iterable[tuple[Queue, Resources, Resources]]) -> None:
        for queue, maximum, guaranteed in before:
            if queue.account.max != maximum:
                self._note_amounts(Kind.QUEUE_MAX, queue.path, queue.account.max)
            if queue.guaranteed != guaranteed:
                self._note_amounts(Kind.QUEUE_GUARANTEED, queue.path, queue.guaranteed)

    def _note_amounts(self, kind: Codes, subject: str, amounts: Resources) -> None:
        self._note(kind, subject, resource=tuple(amounts.items()))
