"""The small writes and reads that gangs need, each tried until it has an answer."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping

import msgspec

from scheduler.kube.adapter import PAGE
from scheduler.kube.api import Api, Reply, pod_path
from scheduler.kube.complaints import Complaints
from scheduler.kube.gangs.membership import progress_annotation, read_progress
from scheduler.kube.gangs.pod_groups import DIALECTS
from scheduler.kube.nesting import decode
from scheduler.kube.polling import until
from scheduler.kube.reporter import Reporter, subject_of
from scheduler.kube.schema import Metadata, Object
from scheduler.kube.unbound import Unbound
from scheduler.model.effects import Fail, RecordProgress
from scheduler.model.events import Event, SucceededCounted
from scheduler.model.gang import GangKey, Group

logger = logging.getLogger(__name__)

# YuniKorn's word, which operators look for.
TIMED_OUT = "ResourceReservationTimeout"
_COALESCE_SECONDS = 0.2
_REFUSED_SECONDS = 30.0
_OBJECT = msgspec.json.Decoder(Object)


class GangWriter:
    """Serves one term of leadership."""

    def __init__(
        self,
        api: Api,
        unbound: Unbound,
        reporter: Reporter,
        groups: Mapping[GangKey, Group],
        post: Callable[[Event], None],
        may_write: Callable[[], bool],
    ) -> None:
        self._api = api
        self._unbound = unbound
        self._reporter = reporter
        self._groups = groups
        self._complaints = Complaints(logger)
        self._post = post
        self._may_write = may_write
        self._slots = asyncio.Semaphore(8)
        self._progress: dict[str, RecordProgress] = {}
        # By namespace, for as long as a task lists there.
        self._to_count: dict[str, set[GangKey]] = {}

    async def fail(self, effect: Fail) -> None:
        pod = effect.pod
        status = {"phase": "Failed", "reason": TIMED_OUT, "message": effect.message}
        path = f"{pod_path(pod.namespace, pod.name)}/status"
        while entry := self._unbound.get(pod.uid):
            # With the version, a pod that has been bound meanwhile is left alone.
            patch = {"metadata": {"resourceVersion": entry.version}, "status": status}
            reply = await self._call("fail_pod", "PATCH", path, patch)
            if reply.ok:
                self._reporter.notify(subject_of(pod), TIMED_OUT, effect.message, "Scheduling")
                return
            await asyncio.sleep(0.2 if reply.status in (404, 409) else _REFUSED_SECONDS)

    def is_recording(self, uid: str) -> bool:
        return uid in self._progress

    async def record(self, effect: RecordProgress) -> None:
        pod, is_first = effect.pod, effect.pod.uid not in self._progress
        self._progress[pod.uid] = effect
        written = None
        while is_first and (latest := self._progress[pod.uid]) is not written:
            metadata = {"uid": pod.uid, "annotations": progress_annotation(latest.progress)}
            path = f"{pod_path(pod.namespace, pod.name)}/status"
            await self._call("gang_progress", "PATCH", path, {"metadata": metadata})
            await asyncio.sleep(_COALESCE_SECONDS)
            written = latest
        if is_first:
            del self._progress[pod.uid]

    async def count_succeeded(self, key: GangKey) -> None:
        """One list at a time in each namespace serves all the gangs that have asked by then."""
        if key not in self._groups:
            return
        namespace, is_first = key.namespace, key.namespace not in self._to_count
        self._to_count.setdefault(namespace, set()).add(key)
        while is_first and (keys := self._to_count[namespace]):
            self._to_count[namespace] = set()
            if (starts := await self._list_succeeded(namespace)) is not None:
                for each in keys & self._groups.keys():
                    # Earlier ones belong to an earlier group of the same name.
                    number = sum(at >= self._groups[each].created for at in starts[each])
                    self._post(SucceededCounted(each, number))
            await asyncio.sleep(_COALESCE_SECONDS)
        if is_first:
            del self._to_count[namespace]

    async def _list_succeeded(self, namespace: str) -> dict[GangKey, list[int]] | None:
        """When each member started, by group."""
        path = f"/api/v1/namespaces/{namespace}/pods?fieldSelector=status.phase%3DSucceeded"
        reply = await self._call("succeeded_pods", "GET", path)
        if not reply.ok:
            return None
        starts: dict[GangKey, list[int]] = defaultdict(list)
        for item in decode(PAGE, reply.body).items or ():
            pod = decode(_OBJECT, item).metadata
            for source, dialect in DIALECTS.items():
                if name := dialect.read_pod(pod)[0]:
                    starts[GangKey(namespace, source, name)].append(_start_of(pod))
        return starts

    async def _call(self, operation: str, method: str, path: str, body: object = None) -> Reply:
        while True:
            async with self._slots:
                await until(self._may_write)
                reply = await self._api.call(operation, method, path, body, expect=409)
            if not reply.is_transient:
                break
            await asyncio.sleep(reply.retry_after)
        if not reply.ok and reply.status not in (404, 409):
            self._complaints.add(operation, f"{method} {path} was refused: {reply.message}")
        return reply


def _start_of(pod: Metadata) -> int:
    """A pod may be older than its group, but its gang cannot have started before the group."""
    progress = read_progress(pod.annotations)
    return max(pod.created, progress.started if progress else 0)
