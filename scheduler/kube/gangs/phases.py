"""Writes the phase of Volcano's groups, which their operators wait for."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from scheduler.kube.api import Api
from scheduler.kube.gangs.pod_groups import VOLCANO
from scheduler.kube.polling import until
from scheduler.model.gang import GangKey

logger = logging.getLogger(__name__)

# A group only moves forward. One in any other phase is left alone.
_ORDER = ("", "Pending", "Inqueue", "Running")
_REFUSED_SECONDS = 30.0
# A write is repeated if the watch has not shown it by then.
_ECHO_SECONDS = 0.5


class Phases:
    """Serves one term of leadership."""

    def __init__(
        self,
        api: Api,
        shown: Mapping[GangKey, str],
        may_write: Callable[[], bool],
        start: Callable[[Coroutine[Any, Any, None]], None],
    ) -> None:
        self._api = api
        self._shown = shown
        self._may_write = may_write
        self._start = start
        self._slots = asyncio.Semaphore(8)
        # One task for each, so that a slow write cannot undo a later one.
        self._wanted: dict[GangKey, str] = {}
        self.is_enabled = False

    def advance(self, key: GangKey, phase: str) -> None:
        if self._is_behind(key, phase):
            if key not in self._wanted:
                self._start(self._write(key))
            self._wanted[key] = max(self._wanted.get(key, ""), phase, key=_ORDER.index)

    def _is_behind(self, key: GangKey, phase: str) -> bool:
        return self.is_enabled and self._shown.get(key) in _ORDER[: _ORDER.index(phase)]

    async def _write(self, key: GangKey) -> None:
        # Volcano's definition has no status subresource.
        path = f"{VOLCANO.path(key.namespace)}/{key.name}"
        while self._is_behind(key, phase := self._wanted[key]):
            async with self._slots:
                await until(self._may_write)
                patch = {"status": {"phase": phase}}
                reply = await self._api.call("group_phase", "PATCH", path, patch, expect=404)
            if reply.ok and reply.json().get("status", {}).get("phase") == phase:
                await asyncio.sleep(_ECHO_SECONDS)
            elif reply.is_transient or reply.status in (404, 409):
                await asyncio.sleep(reply.retry_after)
            else:
                problem = "its definition drops the field" if reply.ok else reply.message
                logger.warning("Cannot write the phase of %s: %s", path, problem)
                await asyncio.sleep(_REFUSED_SECONDS)
        del self._wanted[key]
