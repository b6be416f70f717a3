"""The one module that sits under kopf, in its HTTP session.

kopf reports neither the end of a list nor the deletions that a gap in a watch has hidden, so list
pages go to the mirrors whole and kopf sees them empty. Its dispatch costs more than all else that
we do for a pod, so the watch lines of busy kinds go straight to their mirrors too, and kopf gets a
bookmark that keeps its place. This rests on kopf reading lists with `json()` and watches with
`content.iter_chunked()`, which is why its minor version is pinned.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection, Iterator
from typing import Any

import aiohttp
import msgspec
from aiohttp.connector import Connection as HttpConnection

from scheduler.kube.api import SILENCE_SECONDS, Reply, no_reply, reply_of
from scheduler.kube.complaints import Complaints
from scheduler.kube.connection import Connection
from scheduler.kube.mirror import Mirror
from scheduler.kube.nesting import decode, without_depths
from scheduler.kube.telemetry import Telemetry
from scheduler.kube.vigil import GAP_SECONDS, Vigil

logger = logging.getLogger(__name__)

# kopf waits this long before it repeats a failed request.
RETRY_SECONDS = 1.0
_REPEAT_SECONDS = 0.5
_ITEMS_AT_ONCE = 20
# A page may be slow to begin, but then it flows.
_STALL_SECONDS = 10
_LIST_AGAIN = b'{"type":"ERROR","object":{"code":410}}\n'
_BOOKMARK = b'{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"%b"}}}\n'


class _Page(msgspec.Struct):
    metadata: dict[str, Any]
    items: list[msgspec.Raw] | None = None


class _Line(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


PAGE = msgspec.json.Decoder(_Page)
LINE = msgspec.json.Decoder(_Line)


class Adapter:
    def __init__(
        self,
        connection: Connection,
        telemetry: Telemetry,
        mirrors: Collection[Mirror[Any, Any]],
        busy_kinds: Collection[str],
        namespace: str,
    ) -> None:
        self._connection = connection
        self._errors = telemetry.api_errors
        self._complaints = Complaints(logger)
        self._mirrors = {mirror.plural: mirror for mirror in mirrors}
        self._vigils = {plural: Vigil() for plural in self._mirrors}
        self._busy_kinds = busy_kinds
        self._namespace = namespace
        self._watches: dict[str, aiohttp.ClientResponse] = {}
        self._digesting: dict[str, asyncio.Task[None]] = {}
        self._doubts_at_request: dict[str, int] = {}
        # Kinds whose present list has timed out once.
        self._slow: set[str] = set()
        self._not_before: dict[tuple[str, bool], float] = {}

    def session(self) -> aiohttp.ClientSession:
        adapter = self

        class Response(aiohttp.ClientResponse):
            async def start(self, connection: HttpConnection) -> aiohttp.ClientResponse:
                await super().start(connection)
                if self.status == 200 and "watch" in self.url.query:
                    self.content = adapter._tap(self)  # type: ignore[assignment]
                return self

            async def json(self, **options: Any) -> Any:
                if self.status == 200 and self.url.name in adapter._mirrors:
                    return await adapter._take_page(self.url.name, await adapter._read_page(self))
                return await super().json(**options)

        return self._connection.session(self._send, response_class=Response)

    def list_again(self, plural: str) -> None:
        self._mirrors[plural].doubt()
        if watch := self._watches.pop(plural, None):
            watch.close()

    async def keep_vigil(self) -> None:
        """kopf retries a failed watch for ever and tells nobody."""
        while True:
            await asyncio.sleep(_REPEAT_SECONDS)
            for plural, mirror in self._mirrors.items():
                if mirror.is_complete and (lapse := self._vigils[plural].lapse()):
                    mirror.problem = mirror.problem or lapse
                    # An outage takes every kind, and the first says it all.
                    if all(each.is_complete for each in self._mirrors.values()):
                        logger.warning("The view of %s is stale: %s", plural, mirror.problem)
                    self.list_again(plural)

    async def _send(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        url, plural = request.url, request.url.name
        if plural == "configmaps":
            # kopf watches every kind in the same namespaces, and we may read only our own.
            own = url.parent / "namespaces" / self._namespace / plural
            request.url = own.with_query(url.query)
        mirror, is_watch = self._mirrors.get(plural), "watch" in url.query
        if mirror and "continue" not in url.query:
            await self._pace(plural, is_watch)
            if not is_watch:
                if abandoned := self._digesting.pop(plural, None):
                    abandoned.cancel()
                mirror.begin_list()
                self._doubts_at_request[plural] = mirror.doubts
        try:
            async with asyncio.timeout(self._patience(mirror, is_watch)):
                response = await send(request)
                if response.ok and mirror:
                    return response
                reply = await reply_of(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            if isinstance(error, TimeoutError) and not is_watch:
                self._slow.add(plural)
            self._failed(mirror, no_reply(error))
            # kopf would end at a broken body.
            if isinstance(error, aiohttp.ClientPayloadError):
                raise aiohttp.ClientConnectionError from error
            raise
        if reply.ok:
            return response
        self._failed(mirror, reply)
        if reply.status == 401:
            self._connection.credentials_rejected()
        if reply.status == 410 and mirror and is_watch:
            # kopf lists again after an expiry inside a watch.
            mirror.doubt()
            response.status = 200
            response.content = self._tap(response)  # type: ignore[assignment]
            return response
        # kopf ends at most statuses, and closes the session at 401. These errors it outlives.
        await asyncio.sleep(reply.retry_after - RETRY_SECONDS)
        if "continue" in url.query and not reply.is_transient:
            raise aiohttp.ClientPayloadError("the list must start afresh")
        raise aiohttp.ClientConnectionError(reply.message)

    def _patience(self, mirror: Mirror[Any, Any] | None, is_watch: bool) -> float | None:
        """How long a reply may take to begin."""
        if mirror and is_watch and mirror.is_complete:
            return GAP_SECONDS
        # A dead connection is likelier than a server that slow, but that must get its time too.
        return None if mirror and mirror.plural in self._slow else SILENCE_SECONDS

    def _failed(self, mirror: Mirror[Any, Any] | None, reply: Reply) -> None:
        self._errors.labels("watch", reply.status).inc()
        what = mirror.plural if mirror else "the API server's list of kinds"
        if mirror:
            mirror.problem = reply.message
        # Each missing permission needs its own line. Other faults strike all kinds alike.
        cause = (reply.status, what if reply.status == 403 else "")
        self._complaints.add(cause, f"Cannot read {what}: {reply.message}")

    async def _read_page(self, response: aiohttp.ClientResponse) -> bytes:
        chunks = []
        try:
            while chunk := await asyncio.wait_for(response.content.readany(), _STALL_SECONDS):
                chunks.append(chunk)
        except (aiohttp.ClientError, TimeoutError) as error:
            self._failed(self._mirrors[response.url.name], no_reply(error))
            raise
        return b"".join(chunks)

    async def _pace(self, plural: str, is_watch: bool) -> None:
        """kopf repeats a watch that ends at once with no pause, which floods a sick server."""
        if (wait := self._not_before.get((plural, is_watch), 0.0) - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._not_before[plural, is_watch] = time.monotonic() + _REPEAT_SECONDS

    async def _take_page(self, plural: str, body: bytes) -> dict[str, Any]:
        mirror, page = self._mirrors[plural], decode(PAGE, body)
        if earlier := self._digesting.pop(plural, None):
            await earlier
        if page.metadata.get("continue"):
            # Meanwhile kopf asks for the next page, which takes the server longer than this.
            self._digesting[plural] = asyncio.create_task(_digest(mirror, page.items or []))
        else:
            await _digest(mirror, page.items or [])
            is_current = mirror.doubts == self._doubts_at_request[plural]
            mirror.end_list(page.metadata["resourceVersion"], is_current)
            self._vigils[plural].listed()
            self._slow.discard(plural)
        return {"metadata": page.metadata, "items": []}

    def _tap(self, response: aiohttp.ClientResponse) -> "_TappedStream":
        plural = response.url.name
        self._watches[plural] = response
        mirror, vigil = self._mirrors[plural], self._vigils[plural]
        return _TappedStream(response.content, mirror, vigil, plural in self._busy_kinds)


async def _digest(mirror: Mirror[Any, Any], items: list[msgspec.Raw]) -> None:
    for first in range(0, len(items), _ITEMS_AT_ONCE):
        await asyncio.sleep(0)
        mirror.add_page(items[first : first + _ITEMS_AT_ONCE])


class _TappedStream:
    def __init__(
        self, stream: aiohttp.StreamReader, mirror: Mirror[Any, Any], vigil: Vigil, busy: bool
    ) -> None:
        self._vigil = vigil
        self._stream = stream
        self._mirror = mirror
        self._is_busy = busy

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        unfinished = b""
        self._vigil.opened()
        while self._mirror.is_complete:
            self._mirror.problem, chunk = "", b""
            try:
                chunk = await self._stream.read(size)
            finally:
                if not chunk:
                    self._vigil.closed()
            if not chunk:
                return
            self._vigil.heard()
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            yield b"".join(self._for_kopf(lines))
        yield _LIST_AGAIN

    def _for_kopf(self, lines: list[bytes]) -> Iterator[bytes]:
        version = None
        for line in filter(None, lines):
            event = decode(LINE, line)
            if event.type == "ERROR":
                # kopf ends at any error but an expired version. A new list mends them all.
                self._mirror.doubt()
                return
            if self._is_busy and event.type != "BOOKMARK":
                version = self._mirror.update(event.object, event.type == "DELETED") or version
            else:
                version = None
                yield without_depths(line) + b"\n"
        if version:
            yield _BOOKMARK % version.encode()
