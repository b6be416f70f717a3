"""Writes pod conditions and events, in a bounded lane that gives way to binds."""

import asyncio
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from msgspec import Struct

from scheduler.kube.api import Api, Reply, pod_path, timestamp
from scheduler.kube.complaints import Complaints
from scheduler.kube.schema import Condition
from scheduler.kube.telemetry import Telemetry
from scheduler.kube.unbound import Unbound
from scheduler.model.effects import Bind, Report
from scheduler.model.objects import Pod
from scheduler.model.refusal import Why

logger = logging.getLogger(__name__)

CONCURRENCY = 16
# Of `Scheduled` events, and of the others, which go first. Beyond it the oldest are dropped.
MAX_QUEUED_EVENTS = 50_000
# While binds queue up, the lane makes this many writes a second.
_WRITES_PER_SECOND_BEHIND_BINDS = 20
_GIVE_WAY_SECONDS = 0.25
_MAX_NOTE_BYTES = 1024
_MAX_EVENT_TRIES = 3
# People set alerts on `FailedScheduling`, which these waits should not raise.
_ROUTINE = (Why.WAITING_FOR_VOLUMES, Why.WAITING_FOR_VICTIMS)


class Subject(Struct, frozen=True, gc=False, rename="camel", omit_defaults=True):
    api_version: str
    kind: str
    name: str
    namespace: str = ""
    uid: str = ""


class Notice(Struct, gc=False):
    subject: Subject
    is_warning: bool
    reason: str
    action: str
    note: str
    at_ns: int
    tries: int = 0


class Reporter:
    def __init__(
        self,
        api: Api,
        unbound: Unbound,
        telemetry: Telemetry,
        instance: str,
        may_write: Callable[[], bool],
    ) -> None:
        self._api = api
        self._unbound = unbound
        self._dropped = telemetry.events_dropped
        self._instance = instance[:128]
        self._may_write = may_write
        # One entry for each pod, however often its reason changes before the write.
        self._conditions: OrderedDict[str, Pod] = OrderedDict()
        self._news: deque[Notice] = deque(maxlen=MAX_QUEUED_EVENTS)
        self._notices: deque[Notice] = deque(maxlen=MAX_QUEUED_EVENTS)
        self._has_work = asyncio.Event()
        self._writing = 0
        self._slow_until = 0.0
        self._complaints = Complaints(logger)
        telemetry.writes_queued.set_function(self.__len__)

    def __len__(self) -> int:
        return len(self._conditions) + len(self._news) + len(self._notices) + self._writing

    def report(self, report: Report) -> None:
        if entry := self._unbound.get(report.pod.uid):
            entry.refusal = report.refusal
            self._check_condition(report.pod)

    def review(self, pods: Mapping[str, object]) -> None:
        """Another leader may have written other reasons since we last compared ours."""
        for uid in self._unbound:
            if isinstance(pod := pods.get(uid), Pod):
                self._check_condition(pod)

    def withdraw(self, uid: str) -> None:
        """The pod waits no longer."""
        self._conditions.pop(uid, None)
        if entry := self._unbound.get(uid):
            entry.refusal = None

    def scheduled(self, bind: Bind) -> None:
        pod = bind.pod
        note = (
            f"Successfully assigned {pod.namespace}/{pod.name} to {bind.node} "
            f"in queue {bind.record.queue}"
        )
        self._queue(Notice(subject_of(pod), False, "Scheduled", "Binding", note, time.time_ns()))

    def notify(
        self,
        subject: Subject,
        reason: str,
        note: str,
        action: str = "Configuring",
        is_warning: bool = True,
    ) -> None:
        self._queue(Notice(subject, is_warning, reason, action, note, time.time_ns()))

    def give_way(self) -> None:
        self._slow_until = time.monotonic() + _GIVE_WAY_SECONDS

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(CONCURRENCY):
                tasks.create_task(self._work())

    async def drain(self) -> None:
        while len(self):
            await asyncio.sleep(0.01)

    def _check_condition(self, pod: Pod) -> None:
        if pod.uid in self._unbound:
            self._conditions[pod.uid] = pod
            self._has_work.set()

    def _queue(self, notice: Notice) -> None:
        lane = self._notices if notice.reason == "Scheduled" else self._news
        if len(lane) == lane.maxlen:
            self._dropped.inc()
        lane.append(notice)
        self._has_work.set()

    async def _work(self) -> None:
        while True:
            await self._has_work.wait()
            if not self._may_write():
                await asyncio.sleep(0.2)
                continue
            self._writing += 1
            try:
                reply = await self._write_next()
            finally:
                self._writing -= 1
            if reply is None:
                await asyncio.sleep(0)
            elif not reply.ok and reply.status not in (404, 409):
                text = f"Cannot write a pod condition or an event: {reply.message}"
                self._complaints.add(reply.status, text)
                await asyncio.sleep(reply.retry_after if reply.is_transient else 0.01)
            elif time.monotonic() < self._slow_until:
                await asyncio.sleep(CONCURRENCY / _WRITES_PER_SECOND_BEHIND_BINDS)

    async def _write_next(self) -> Reply | None:
        # Conditions go first: autoscalers act on them, and they say what the events repeat.
        if self._conditions:
            return await self._write_condition(self._conditions.popitem(last=False)[1])
        if lane := self._news or self._notices:
            return await self._write_event(lane.popleft())
        self._has_work.clear()
        return None

    async def _write_condition(self, pod: Pod) -> Reply | None:
        entry = self._unbound.get(pod.uid)
        if entry is None or entry.refusal is None:
            return None
        refusal, shown = entry.refusal, entry.condition
        if shown.status == "False" and refusal.is_shown_by(shown.reason, shown.message):
            return None
        wanted = Condition("PodScheduled", "False", refusal.why, refusal.message)
        condition = {name: getattr(wanted, name) for name in wanted.__struct_fields__}
        if shown.status != "False":
            condition["lastTransitionTime"] = timestamp()
        # With the version, a late write cannot undo the `True` that a bind has set.
        patch = {
            "metadata": {"resourceVersion": entry.version},
            "status": {"conditions": [condition]},
        }
        path = f"{pod_path(pod.namespace, pod.name)}/status"
        reply = await self._api.call("condition", "PATCH", path, patch, expect=409)
        if reply.ok:
            entry.condition = wanted
            failed = refusal.why not in _ROUTINE
            reason = "FailedScheduling" if failed else wanted.reason
            self._queue(
                Notice(
                    subject_of(pod), failed, reason, "Scheduling", wanted.message, time.time_ns()
                )
            )
        elif reply.status != 404:
            # After a conflict, the watch brings the newer version.
            delay = 0.2 if reply.status == 409 else 1.0 if reply.is_transient else 30.0
            asyncio.get_running_loop().call_later(delay, self._check_condition, pod)
        # The reason may have changed back, and been found unchanged, during the write.
        if entry.refusal is not refusal:
            self._check_condition(pod)
        return reply

    async def _write_event(self, notice: Notice) -> Reply:
        subject = notice.subject
        event = {
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            # A fixed name makes a second try harmless.
            "metadata": {"name": f"{subject.name[:230].rstrip('.-')}.{notice.at_ns:x}"},
            "eventTime": timestamp(datetime.fromtimestamp(notice.at_ns / 1e9, UTC)),
            "reportingController": "fairlead",
            "reportingInstance": self._instance,
            "type": "Warning" if notice.is_warning else "Normal",
            "reason": notice.reason,
            "action": notice.action,
            "regarding": subject,
            "note": notice.note.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore"),
        }
        path = f"/apis/events.k8s.io/v1/namespaces/{subject.namespace or 'default'}/events"
        reply = await self._api.call("event", "POST", path, event, expect=409)
        notice.tries += 1
        if reply.is_transient and notice.tries < _MAX_EVENT_TRIES:
            self._queue(notice)
        elif not reply.ok and reply.status != 409:
            self._dropped.inc()
        return reply


def subject_of(pod: Pod) -> Subject:
    return Subject("v1", "Pod", pod.name, pod.namespace, pod.uid)
