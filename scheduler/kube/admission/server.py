"""kopf's HTTPS server, fitted to large objects and to a certificate that changes."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from typing import Any

import kopf
import msgspec
from aiohttp import web

from scheduler.kube.admission.templates import KINDS, outline
from scheduler.kube.connection import ClusterError

# A review holds two versions of a ConfigMap of up to 1 MiB, and a JSON escape takes six bytes.
_MAX_REVIEW_BYTES = 16 * 2**20


class Server(kopf.WebhookServer):
    def __init__(self, host: str, port: int, tls: ssl.SSLContext) -> None:
        super().__init__(addr=host or None, port=port, context=tls)
        self.is_listening = asyncio.Event()

    async def __call__(self, fn: kopf.WebhookFn) -> AsyncIterator[kopf.WebhookClientConfig]:
        try:
            async for config in super().__call__(fn):
                self.is_listening.set()
                yield config
        except OSError as error:
            raise ClusterError(f"Cannot listen on {self.addr or ''}:{self.port}: {error}") from None

    def _build_ssl(self) -> tuple[None, ssl.SSLContext | None]:
        """kopf would load files, and stop listening for a moment whenever they change."""
        return None, self.context

    @staticmethod
    async def _serve(fn: kopf.WebhookFn, request: web.Request) -> web.Response:
        """kopf's own takes 1 MiB at most, and has whole objects copied and compared."""
        body = await request.clone(client_max_size=_MAX_REVIEW_BYTES).read()
        try:
            review = msgspec.json.decode(body)
            _reduce(review["request"])
            answer = await fn(review, webhook=request.match_info["id"])
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise web.HTTPBadRequest(text=f"Not an AdmissionReview: {error!r}") from None
        return web.Response(body=msgspec.json.encode(answer), content_type="application/json")


def _reduce(request: dict[str, Any]) -> None:
    kind = KINDS.get(request["resource"]["resource"])
    for version in filter(request.get, ("object", "oldObject")):
        if kind:
            request[version] = outline(request[version], kind)
        # kopf would keep a memo for each UID, for ever.
        request[version]["metadata"].pop("uid", None)
