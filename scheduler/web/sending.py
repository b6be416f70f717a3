"""Sends bodies: gzipped on request, and at the client's pace with nothing else waiting for it."""

import asyncio
import re
from types import TracebackType
from typing import Self

from aiohttp import web

JSON_TYPE = "application/json; charset=UTF-8"
_GZIP_FROM_BYTES = 1400
_GZIP_ASIDE_FROM_BYTES = 16 * 1024
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))", re.IGNORECASE)
# A client that has stopped reading would keep its stream, and what it has yet to be sent.
PATIENCE_SECONDS = 60


def whole(request: web.Request, body: bytes, content_type: str = JSON_TYPE) -> web.Response:
    headers = {"Content-Type": content_type}
    response = web.Response(body=body, headers=headers, zlib_executor_size=_GZIP_ASIDE_FROM_BYTES)
    _gzip_on_request(request, response, len(body))
    return response


class Sender:
    """JSON in parts. The first wait until it is known whether there is enough to gzip."""

    def __init__(self, request: web.Request, headers: dict[str, str] | None = None) -> None:
        self._request = request
        self._unsent = b""
        self.response = web.StreamResponse(headers={"Content-Type": JSON_TYPE, **(headers or {})})

    async def __aenter__(self) -> Self:
        return self

    async def write(self, part: bytes) -> None:
        self._unsent += part
        if self.response.prepared or len(self._unsent) >= _GZIP_FROM_BYTES:
            await self.flush()

    async def flush(self) -> None:
        part, self._unsent = self._unsent, b""
        if not self.response.prepared:
            _gzip_on_request(self._request, self.response, len(part))
            await self.response.prepare(self._request)
        async with asyncio.timeout(PATIENCE_SECONDS):
            await self.response.write(part)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> bool:
        if error is None:
            await self.flush()
        elif self.response.prepared and self._request.transport:
            # Half a list must not pass for a whole one.
            self._request.transport.abort()
        return isinstance(error, TimeoutError | ConnectionError)


def _gzip_on_request(request: web.Request, response: web.StreamResponse, size: int) -> None:
    response.headers["Vary"] = "Accept-Encoding"
    if size >= _GZIP_FROM_BYTES and _ACCEPTS_GZIP.search(
        request.headers.get("Accept-Encoding", "")
    ):
        response.enable_compression(web.ContentCoding.gzip)
