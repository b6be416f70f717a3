"""Single requests to the API server. A failure is a reply too, never an exception."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from scheduler.kube.connection import Connection
from scheduler.kube.nesting import decode
from scheduler.kube.telemetry import Telemetry

NO_REPLY = 0
TIMEOUT_SECONDS = 15
_ANYTHING = msgspec.json.Decoder()
_JSON = {"Content-Type": "application/json"}
_MERGE = {"Content-Type": "application/merge-patch+json"}
_WATCH_SECONDS = 600
# Above the size of any object that the API server stores.
_MAX_LINE = 16 * 2**20
_STRATEGIC_MERGE = {"Content-Type": "application/strategic-merge-patch+json"}


class _Status(msgspec.Struct):
    message: str


class Reply(msgspec.Struct, frozen=True, gc=False):
    status: int
    body: bytes
    retry_after: float = 1.0

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_transient(self) -> bool:
        """Whether the same request may well succeed later."""
        return self.status in (NO_REPLY, 401, 408, 429) or self.status >= 500

    @property
    def message(self) -> str:
        try:
            return msgspec.json.decode(self.body, type=_Status).message
        except msgspec.DecodeError:
            return self.body[:500].decode(errors="replace").strip()

    def json(self) -> Any:
        return decode(_ANYTHING, self.body)


class Api:
    def __init__(self, connection: Connection, telemetry: Telemetry) -> None:
        self._connection = connection
        self._errors = telemetry.api_errors
        self._session = connection.session(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS))

    async def call(
        self, operation: str, method: str, path: str, body: object = None, expect: int = 200
    ) -> Reply:
        """`expect` names a status that is no error here. Names in `path` come from the API."""
        try:
            async with self._session.request(
                method,
                URL(self._connection.server + path, encoded=True),
                data=None if body is None else msgspec.json.encode(body),
                headers=_patch_type(path) if method == "PATCH" else _JSON,
                allow_redirects=False,
            ) as response:
                wait = response.headers.get("Retry-After", "")
                reply = Reply(response.status, await response.read(), _seconds(wait))
        except (aiohttp.ClientError, TimeoutError, OSError) as error:
            reply = Reply(NO_REPLY, (str(error) or "the request timed out").encode())
        if not reply.ok and reply.status != expect:
            self._errors.labels(operation, reply.status).inc()
            if reply.status == 401:
                self._connection.credentials_rejected()
        return reply

    async def watch(self, path: str) -> AsyncIterator[bytes]:
        """The lines of one watch, until it ends for whatever reason."""
        url = URL(f"{self._connection.server}{path}&timeoutSeconds={_WATCH_SECONDS}", encoded=True)
        timeout = aiohttp.ClientTimeout(total=_WATCH_SECONDS + TIMEOUT_SECONDS)
        try:
            async with self._session.get(
                url, timeout=timeout, read_bufsize=_MAX_LINE, allow_redirects=False
            ) as response:
                response.raise_for_status()
                async for line in response.content:
                    if line.endswith(b"\n"):
                        yield line
        except (aiohttp.ClientError, TimeoutError, OSError) as error:
            self._errors.labels("watch", getattr(error, "status", NO_REPLY)).inc()


def _patch_type(path: str) -> dict[str, str]:
    """Custom resources know no strategic merge."""
    return _STRATEGIC_MERGE if path.startswith("/api/") else _MERGE


def _seconds(retry_after: str) -> float:
    return min(int(retry_after), 60) if retry_after.isdecimal() else 1.0


def pod_path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods/{name}"


def timestamp(at: datetime | None = None) -> str:
    """With the six fractional digits that a MicroTime must have."""
    return (at or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
