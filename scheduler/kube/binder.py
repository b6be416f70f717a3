"""Sends binds, and turns each reply into a definite outcome for the engine."""

import asyncio
import logging
import time
from collections.abc import Callable
from enum import StrEnum

import msgspec

from scheduler.kube.api import NO_REPLY, Api, Reply, pod_path
from scheduler.kube.complaints import Complaints
from scheduler.kube.gangs.membership import progress_annotation
from scheduler.kube.identities import record_annotations
from scheduler.kube.nesting import decode
from scheduler.kube.polling import until
from scheduler.kube.reporter import Reporter
from scheduler.kube.schema import PodJson
from scheduler.kube.telemetry import Telemetry
from scheduler.kube.unbound import Unbound
from scheduler.kube.volume_writer import write_plan
from scheduler.model.effects import Bind
from scheduler.model.events import BindAnswered, BindDelayed, BindRefused, Event

logger = logging.getLogger(__name__)

# Enough to keep the API server busy, and well within one flow's share of its queues.
CONCURRENCY = 64
# The API server gives a request up after this long, so an unanswered bind cannot land later.
_DOUBT_SECONDS = 60.0
_LONGEST_PAUSE_SECONDS = 10.0


class Outcome(StrEnum):
    BOUND = "bound"
    GONE = "gone"
    CONFLICT = "conflict"  # Someone else has bound the pod.
    REFUSED = "refused"
    THROTTLED = "throttled"
    UNKNOWN = "unknown"


class Binder:
    """Serves one term of leadership."""

    def __init__(
        self,
        api: Api,
        unbound: Unbound,
        reporter: Reporter,
        telemetry: Telemetry,
        post: Callable[[Event], None],
        may_write: Callable[[], bool],
    ) -> None:
        self._api = api
        self._unbound = unbound
        self._reporter = reporter
        self._telemetry = telemetry
        self._outcomes = {outcome: telemetry.binds.labels(outcome) for outcome in Outcome}
        self._complaints = Complaints(logger)
        self._post = post
        self._may_write = may_write
        self._queue: asyncio.Queue[Bind] = asyncio.Queue()
        self._tasks = asyncio.TaskGroup()
        self._is_draining = False
        # Binds that were sent and may yet land.
        self._unsettled: set[str] = set()

    def submit(self, bind: Bind) -> None:
        self._queue.put_nowait(bind)

    async def run(self) -> None:
        async with self._tasks:
            for _ in range(CONCURRENCY):
                self._tasks.create_task(self._work())

    async def drain(self) -> None:
        """Start no more binds, and return once every one that was sent has its outcome."""
        self._is_draining = True
        while self._unsettled:
            await asyncio.sleep(0.01)

    def is_reflected(self) -> bool:
        """Whether the watch has shown every bind that succeeded."""
        return not any(entry.is_bound for entry in self._unbound.values())

    async def _work(self) -> None:
        while True:
            bind = await self._queue.get()
            if self._queue.qsize() >= CONCURRENCY:
                self._reporter.give_way()
            outcome = Outcome.THROTTLED
            while outcome is Outcome.THROTTLED:
                if self._is_draining or not self._may_write():
                    await self._resume()
                self._unsettled.add(bind.pod.uid)
                outcome, reply = await self._send(bind)
                if outcome is Outcome.THROTTLED:
                    # It has not run, and any other bind would fare the same.
                    self._unsettled.discard(bind.pod.uid)
                    self._complaints.add(outcome, f"Binds are throttled: {reply.message}")
                    await asyncio.sleep(reply.retry_after)
            if outcome is Outcome.UNKNOWN:
                self._tasks.create_task(self._settle(bind, reply))
                await asyncio.sleep(0.1)
            else:
                self._finish(bind, outcome, reply)

    async def _resume(self) -> None:
        await until(lambda: not self._is_draining and self._may_write())

    async def _settle(self, bind: Bind, reply: Reply) -> None:
        """Resend the same bind until its outcome is certain. Its room stays charged meanwhile."""
        pod, outcome, pause = bind.pod, Outcome.UNKNOWN, 0.1
        self._complaints.add(
            reply.status, f"No clear answer to binding {pod.namespace}/{pod.name}: {reply.message}"
        )
        text = f"The bind to node {bind.node} has no clear answer yet, and is being sent again."
        self._post(BindDelayed(pod.uid, text))
        certain_at = 0.0
        while True:
            if outcome is Outcome.UNKNOWN and reply.status != 401:
                certain_at = time.monotonic() + _DOUBT_SECONDS
            await asyncio.sleep(reply.retry_after if outcome is Outcome.THROTTLED else pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            if pod.uid not in self._unbound:
                outcome = Outcome.GONE  # Or bound. Either way the watch has told the engine.
            elif self._may_write():
                outcome, reply = await self._send(bind)
            if outcome is Outcome.REFUSED and time.monotonic() >= certain_at:
                # Admission refuses a repeat even if the first has landed, and the watch may lag.
                outcome = await self._look_up(bind, if_unbound=Outcome.REFUSED)
                if outcome is Outcome.REFUSED:
                    break
            if outcome in (Outcome.BOUND, Outcome.GONE, Outcome.CONFLICT):
                break
        self._finish(bind, outcome, reply)

    async def _send(self, bind: Bind) -> tuple[Outcome, Reply]:
        if bind.volumes:
            return await self._write_volumes(bind)
        pod, started = bind.pod, time.monotonic()
        waiting = self._unbound.get(pod.uid)
        annotations = record_annotations(bind.record)
        if bind.progress:
            annotations |= progress_annotation(bind.progress)
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            # Without the UID, a namesake created meanwhile would be bound in its place.
            "metadata": {"name": pod.name, "uid": pod.uid, "annotations": annotations},
            "target": {"kind": "Node", "name": bind.node},
        }
        path = pod_path(pod.namespace, pod.name)
        reply = await self._set_deadline(bind, path) if bind.deadline else None
        if reply is None or reply.ok:
            reply = await self._api.call("bind", "POST", f"{path}/binding", binding)
        outcome = Outcome.BOUND if reply.ok else await self._interpret(bind, reply)
        self._outcomes[outcome].inc()
        if outcome is Outcome.BOUND:
            now = time.monotonic()
            self._telemetry.bind_duration.observe(now - started)
            if waiting:
                self._telemetry.arrival_to_bind.observe(now - waiting.first_seen)
        return outcome, reply

    async def _set_deadline(self, bind: Bind, path: str) -> Reply:
        """Before the bind, so that the pod never runs without it."""
        patch = {
            "metadata": {"uid": bind.pod.uid},
            "spec": {"activeDeadlineSeconds": bind.deadline},
        }
        reply = await self._api.call("deadline", "PATCH", path, patch)
        # The Lease may have run out meanwhile.
        await until(self._may_write)
        return reply

    async def _write_volumes(self, bind: Bind) -> tuple[Outcome, Reply]:
        """A failed write needs no settling: if it landed after all, the next plan builds on it."""
        for plan in bind.volumes:
            reply = await write_plan(self._api, plan, bind.node)
            if not reply.ok:
                text = f"claim {plan.claim.name}: {reply.message}"
                outcome = Outcome.THROTTLED if reply.status == 429 else Outcome.REFUSED
                return outcome, Reply(reply.status, text.encode(), reply.retry_after)
        return Outcome.BOUND, reply

    async def _interpret(self, bind: Bind, reply: Reply) -> Outcome:
        # Admission runs before storage, and a webhook may refuse with any status.
        if reply.status != NO_REPLY and any(
            words in reply.message
            for words in ("admission webhook", "failed calling webhook", "AdmissionPolicy")
        ):
            return Outcome.REFUSED
        if reply.status == 429:
            return Outcome.THROTTLED
        if reply.status not in (404, 409):
            return Outcome.UNKNOWN if reply.is_transient else Outcome.REFUSED
        return await self._look_up(bind, if_unbound=Outcome.UNKNOWN)

    async def _look_up(self, bind: Bind, if_unbound: Outcome) -> Outcome:
        path = pod_path(bind.pod.namespace, bind.pod.name)
        found = await self._api.call("get_pod", "GET", path, expect=404)
        if not found.ok:
            return Outcome.GONE if found.status == 404 else Outcome.UNKNOWN
        pod = decode(msgspec.json.Decoder(PodJson), found.body)
        if pod.metadata.uid != bind.pod.uid or pod.metadata.deletion_timestamp:
            return Outcome.GONE
        if pod.spec.node_name:
            return Outcome.BOUND if pod.spec.node_name == bind.node else Outcome.CONFLICT
        return if_unbound

    def _finish(self, bind: Bind, outcome: Outcome, reply: Reply) -> None:
        pod = bind.pod
        self._unsettled.discard(pod.uid)
        logger.debug("Bind of %s/%s to %s: %s", pod.namespace, pod.name, bind.node, outcome)
        if outcome is Outcome.REFUSED:
            self._complaints.add(
                outcome, f"Cannot bind {pod.namespace}/{pod.name}: {reply.message}"
            )
            self._post(BindRefused(pod.uid, f"The API server refused the bind: {reply.message}"))
            return
        self._post(BindAnswered(pod.uid))
        if outcome is Outcome.BOUND and not bind.volumes:
            self._reporter.scheduled(bind)
            if entry := self._unbound.get(pod.uid):
                entry.is_bound = True
