"""Asks the API server whose a token is, and whether they may look at this scheduler."""

import asyncio
import hashlib
import logging
import time
from typing import Any

from scheduler.kube.api import Api
from scheduler.kube.complaints import Complaints
from scheduler.model.replica import Access

logger = logging.getLogger(__name__)

# What the chart's viewer role grants. The API server serves no such resource.
VIEWING = {"verb": "get", "group": "fairlead", "resource": "views"}
_REMEMBER_SECONDS = {Access.GRANTED: 10.0, Access.FORBIDDEN: 2.0, Access.UNKNOWN_TOKEN: 2.0}
_MAX_REMEMBERED = 4096
# Anyone can send made-up tokens, and the reviews share the API server's queues with our binds.
_MAX_AT_ONCE = 4
_MAX_WAITING = 64
_SECONDS_PER_FAILED_REVIEW = 0.1


class _Lane:
    def __init__(self) -> None:
        self.known: dict[bytes, tuple[Access, float]] = {}
        self.slots = asyncio.Semaphore(_MAX_AT_ONCE)

    def remember(self, key: bytes, access: Access) -> None:
        self.known[key] = (access, time.monotonic() + _REMEMBER_SECONDS[access])
        if len(self.known) > _MAX_REMEMBERED:
            del self.known[next(iter(self.known))]


class Reviews:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api = api
        self._namespace = namespace
        # A flood of made-up tokens neither delays nor displaces those that were let in before.
        self._viewers, self._strangers = _Lane(), _Lane()
        self._running: dict[bytes, asyncio.Task[Access]] = {}
        self._complaints = Complaints(logger)

    async def review(self, token: str) -> Access:
        key = hashlib.sha256(token.encode()).digest()
        lane = self._viewers if key in self._viewers.known else self._strangers
        access, until = lane.known.get(key, (Access.UNDECIDED, 0.0))
        if time.monotonic() < until:
            return access
        if key not in self._running:
            if lane is self._strangers and len(self._running) >= _MAX_WAITING:
                return Access.UNDECIDED
            self._running[key] = asyncio.create_task(self._decide(lane, key, token))
        return await asyncio.shield(self._running[key])

    async def _decide(self, lane: _Lane, key: bytes, token: str) -> Access:
        try:
            async with lane.slots:
                access = await self._ask(token)
                if access is not Access.GRANTED:
                    await asyncio.sleep(_SECONDS_PER_FAILED_REVIEW)
        finally:
            del self._running[key]
        if access is not Access.UNDECIDED:
            lane.known.pop(key, None)
            (self._viewers if access is Access.GRANTED else self._strangers).remember(key, access)
        return access

    async def _ask(self, token: str) -> Access:
        found = await self._post("authentication.k8s.io/v1/tokenreviews", {"token": token})
        if found is None or not found.get("authenticated"):
            return Access.UNDECIDED if found is None else Access.UNKNOWN_TOKEN
        user = found["user"]
        asked = {key: user[key] for key in ("uid", "groups", "extra") if key in user}
        asked["user"] = user["username"]
        asked["resourceAttributes"] = VIEWING | {"namespace": self._namespace}
        verdict = await self._post("authorization.k8s.io/v1/subjectaccessreviews", asked)
        if verdict is None:
            return Access.UNDECIDED
        return Access.GRANTED if verdict.get("allowed") else Access.FORBIDDEN

    async def _post(self, path: str, spec: dict[str, Any]) -> dict[str, Any] | None:
        reply = await self._api.call("review", "POST", f"/apis/{path}", {"spec": spec})
        if reply.ok:
            return dict(reply.json().get("status", {}))
        self._complaints.add(reply.status, f"Cannot check a caller's token: {reply.message}")
        return None
