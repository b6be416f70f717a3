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

from scheduler.kube.api import NO_REPLY, Reply
from scheduler.kube.connection import Connection
from scheduler.kube.mirror import Mirror
from scheduler.kube.nesting import decode, without_depths
from scheduler.kube.telemetry import Telemetry
from scheduler.kube.vigil import Vigil

logger = logging.getLogger(__name__)

_REPEAT_SECONDS = 0.5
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
        self._mirrors = {mirror.plural: mirror for mirror in mirrors}
        self._vigils = {plural: Vigil() for plural in self._mirrors}
        self._busy_kinds = busy_kinds
        self._namespace = namespace
        self._watches: dict[str, aiohttp.ClientResponse] = {}
        self._doubts_at_request: dict[str, int] = {}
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
                    return adapter._take_page(self.url.name, await self.read())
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
                    logger.warning("The view of %s is stale: %s", plural, lapse)
                    mirror.problem = mirror.problem or lapse
                    self.list_again(plural)

    async def _send(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        url, plural = request.url, request.url.name
        if plural == "configmaps":
            # kopf watches every kind in the same namespaces, and we may read only our own.
            own = url.parent / "namespaces" / self._namespace / plural
            request.url = own.with_query(url.query)
        mirror = self._mirrors.get(plural)
        if mirror and "continue" not in url.query:
            await self._pace(plural, "watch" in url.query)
            if "watch" not in url.query:
                mirror.begin_list()
                self._doubts_at_request[plural] = mirror.doubts
        try:
            response = await send(request)
        except aiohttp.ClientError as error:
            self._failed(mirror, Reply(NO_REPLY, str(error).encode()))
            raise
        if not response.ok:
            self._failed(mirror, Reply(response.status, await response.read()))
        if response.status == 401:
            # kopf would close the session to log in again. We renew its token in place.
            self._connection.credentials_rejected()
            response.release()
            raise aiohttp.ClientConnectionError("the API server rejected our credentials")
        if response.status == 410 and mirror:
            # kopf would end. It lists again after a broken list, or an expiry inside a watch.
            mirror.doubt()
            if "watch" not in url.query:
                response.release()
                raise aiohttp.ClientPayloadError("the resource version has expired")
            response.status = 200
            response.content = self._tap(response)  # type: ignore[assignment]
        return response

    def _failed(self, mirror: Mirror[Any, Any] | None, reply: Reply) -> None:
        self._errors.labels("watch", reply.status).inc()
        problem = reply.message or f"status {reply.status}"
        if mirror and problem != mirror.problem:
            mirror.problem = problem
            logger.warning("Cannot read %s: %s", mirror.plural, problem)

    async def _pace(self, plural: str, is_watch: bool) -> None:
        """kopf repeats a watch that ends at once with no pause, which floods a sick server."""
        if (wait := self._not_before.get((plural, is_watch), 0.0) - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._not_before[plural, is_watch] = time.monotonic() + _REPEAT_SECONDS

    def _take_page(self, plural: str, body: bytes) -> dict[str, Any]:
        mirror, page = self._mirrors[plural], decode(PAGE, body)
        mirror.add_page(page.items or ())
        if not page.metadata.get("continue"):
            is_current = mirror.doubts == self._doubts_at_request[plural]
            mirror.end_list(page.metadata["resourceVersion"], is_current)
            self._vigils[plural].listed()
        return {"metadata": page.metadata, "items": []}

    def _tap(self, response: aiohttp.ClientResponse) -> "_TappedStream":
        plural = response.url.name
        self._watches[plural] = response
        mirror, vigil = self._mirrors[plural], self._vigils[plural]
        return _TappedStream(response.content, mirror, vigil, plural in self._busy_kinds)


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
            chunk = b""
            try:
                chunk = await self._stream.read(size)
            finally:
                if not chunk:
                    self._vigil.closed()
            if not chunk:
                return
            self._vigil.heard()
            self._mirror.problem = ""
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
