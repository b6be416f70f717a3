"""Single requests to the API server. A failure is a reply too, never an exception."""

from collections.abc import AsyncIterator, Callable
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
# A healthy watch may be silent for as long as it lasts, so only short ones expose a dead link.
WATCH_SECONDS = 15
SILENCE_SECONDS = WATCH_SECONDS + 5
_TIMEOUTS = [aiohttp.ClientTimeout(total=seconds) for seconds in range(TIMEOUT_SECONDS + 1)]
_BROKEN = b'{"type":"ERROR","object":{}}'
_ANYTHING = msgspec.json.Decoder()
_JSON = {"Content-Type": "application/json"}
_MERGE = {"Content-Type": "application/merge-patch+json"}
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
            return self.body[:500].decode(errors="replace").strip() or f"status {self.status}"

    def json(self) -> Any:
        return decode(_ANYTHING, self.body)


_NOT_LEADING = Reply(NO_REPLY, b"this replica does not lead")


class Api:
    def __init__(
        self,
        connection: Connection,
        telemetry: Telemetry,
        write_window: Callable[[], float] = lambda: TIMEOUT_SECONDS,
    ) -> None:
        """`write_window` gives the seconds within which a write must land. At 0, none is sent."""
        self._write_window = write_window
        self._connection = connection
        self._errors = telemetry.api_errors
        self._session = connection.session()

    async def call(
        self, operation: str, method: str, path: str, body: object = None, expect: int = 200
    ) -> Reply:
        """`expect` names a status that is no error here. Names in `path` come from the API."""
        seconds = TIMEOUT_SECONDS
        if method != "GET":
            if (seconds := min(seconds, int(self._write_window()))) <= 0:
                return _NOT_LEADING
            # The server gives up too, so a write that waits in its queues cannot land later.
            path = f"{path}{'&' if '?' in path else '?'}timeout={seconds}s"
        try:
            async with self._session.request(
                method,
                URL(self._connection.server + path, encoded=True),
                data=None if body is None else msgspec.json.encode(body),
                headers=_patch_type(path) if method == "PATCH" else _JSON,
                allow_redirects=False,
                timeout=_TIMEOUTS[seconds],
            ) as response:
                reply = await reply_of(response)
        except (aiohttp.ClientError, TimeoutError, OSError) as error:
            reply = no_reply(error)
        if not reply.ok and reply.status != expect:
            self._errors.labels(operation, reply.status).inc()
            if reply.status == 401:
                self._connection.credentials_rejected()
        return reply

    async def watch(self, path: str) -> AsyncIterator[bytes]:
        """The lines of one watch, of which the last is an error if it broke."""
        url = URL(f"{self._connection.server}{path}&timeoutSeconds={WATCH_SECONDS}", encoded=True)
        timeout = aiohttp.ClientTimeout(connect=TIMEOUT_SECONDS, sock_read=SILENCE_SECONDS)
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
            yield _BROKEN


async def reply_of(response: aiohttp.ClientResponse) -> Reply:
    wait = _seconds(response.headers.get("Retry-After", ""))
    return Reply(response.status, await response.read(), wait)


def no_reply(error: Exception) -> Reply:
    return Reply(NO_REPLY, (str(error) or "the request timed out").encode())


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
