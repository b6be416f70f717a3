"""Asks the API server whose a token is, and whether they may look at this scheduler."""

import asyncio
import hashlib
import time
from typing import Any

from scheduler.kube.api import Api
from scheduler.model.replica import Access

# What the chart's viewer role grants. The API server serves no such resource.
VIEWING = {"verb": "get", "group": "fairlead", "resource": "views"}
_REMEMBER_SECONDS = {Access.GRANTED: 30.0, Access.FORBIDDEN: 2.0, Access.UNKNOWN_TOKEN: 2.0}
_MAX_REMEMBERED = 4096
# Anyone can send made-up tokens, and the reviews share the API server's queues with our binds.
_MAX_AT_ONCE = 4
_MAX_WAITING = 64
_SECONDS_PER_FAILED_REVIEW = 0.1


class Reviews:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api = api
        self._namespace = namespace
        self._known: dict[bytes, tuple[Access, float]] = {}
        self._running: dict[bytes, asyncio.Task[Access]] = {}
        self._slots = asyncio.Semaphore(_MAX_AT_ONCE)

    async def review(self, token: str) -> Access:
        key = hashlib.sha256(token.encode()).digest()
        access, until = self._known.get(key, (Access.UNDECIDED, 0.0))
        if time.monotonic() < until:
            return access
        if key not in self._running:
            # Those who were let in before are not shut out by a flood.
            if len(self._running) >= _MAX_WAITING and access is not Access.GRANTED:
                return Access.UNDECIDED
            self._running[key] = asyncio.create_task(self._decide(key, token))
        return await asyncio.shield(self._running[key])

    async def _decide(self, key: bytes, token: str) -> Access:
        try:
            async with self._slots:
                access = await self._ask(token)
                if access is not Access.GRANTED:
                    await asyncio.sleep(_SECONDS_PER_FAILED_REVIEW)
        finally:
            del self._running[key]
        self._known.pop(key, None)
        self._known[key] = (access, time.monotonic() + _REMEMBER_SECONDS.get(access, 0))
        if len(self._known) > _MAX_REMEMBERED:
            del self._known[next(iter(self._known))]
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
        return dict(reply.json().get("status", {})) if reply.ok else None
