"""Reads the deadline of a Job whose pod could backfill. Few are asked for, so none is watched."""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime

import msgspec

from scheduler.kube.api import Api
from scheduler.kube.complaints import Complaints
from scheduler.kube.json_struct import Json
from scheduler.kube.nesting import decode
from scheduler.kube.schema import Object
from scheduler.model.effects import ReadJob
from scheduler.model.events import Event, JobRead

logger = logging.getLogger(__name__)


class _Spec(Json, frozen=True):
    active_deadline_seconds: int | None = None
    suspend: bool = False


class _Status(Json, frozen=True):
    start_time: datetime | None = None


class JobJson(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def end(self) -> float | None:
        seconds, started = self.spec.active_deadline_seconds, self.status.start_time
        if seconds is None or started is None or self.spec.suspend:
            return None
        return started.timestamp() + seconds


class JobReader:
    def __init__(self, api: Api, post: Callable[[Event], None]) -> None:
        self._api = api
        self._post = post
        self._slots = asyncio.Semaphore(4)
        self._complaints = Complaints(logger)

    async def read(self, effect: ReadJob) -> None:
        """Without an answer the pod does not backfill, and the engine asks again later."""
        namespace, name, uid = effect.job
        path = f"/apis/batch/v1/namespaces/{namespace}/jobs/{name}"
        async with self._slots:
            reply = await self._api.call("job", "GET", path, expect=404)
        if reply.ok:
            job = decode(msgspec.json.Decoder(JobJson), reply.body)
            if job.metadata.uid == uid and job.end is not None:
                self._post(JobRead(effect.job, job.end))
        elif reply.status != 404:
            self._complaints.add(reply.status, f"Cannot read a Job's deadline: {reply.message}")
