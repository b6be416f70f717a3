"""The two HTTP applications: probes and metrics alone, and everything."""

import asyncio
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

import scheduler.web.api.routes  # noqa: F401 (registers them)
from scheduler.engine.views import overview
from scheduler.web.access import check_host, check_token, is_loopback
from scheduler.web.api.config import VALIDATOR, Validator
from scheduler.web.api.events import STREAMS, Streams
from scheduler.web.calls import ASK, BASE, REPLICA, ROUTES, ApiError, Asker, Replica
from scheduler.web.metrics import render
from scheduler.web.samples import SAMPLES, Samples
from scheduler.web.sending import whole

_DASHBOARD = Path(__file__).parent / "dashboard"
# Even if a name were ever taken for markup, it could run nothing and load nothing.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Server:
    def __init__(self, replica: Replica, registry: CollectorRegistry) -> None:
        self._replica = replica
        self._registry = registry
        self._ask = Asker(replica.engine)
        self.samples = Samples(self._ask)
        self._streams = Streams(self._ask)
        self._validator = Validator(replica)
        # Scrapes take turns, so that a flood of them cannot take over the process.
        self._scraping = asyncio.Lock()

    def probes_and_metrics(self) -> web.Application:
        app = web.Application()
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/readyz", self._readyz)
        app.router.add_get("/metrics", self._metrics)
        return app

    def everything(self, host: str) -> web.Application:
        """The address decides, not the caller's: a sidecar passes outsiders on over loopback."""
        app = self.probes_and_metrics()
        app.middlewares.extend([_errors_as_json, check_host if is_loopback(host) else check_token])
        app.on_response_prepare.append(_add_headers)
        app[REPLICA], app[ASK], app[SAMPLES] = self._replica, self._ask, self.samples
        app[STREAMS], app[VALIDATOR] = self._streams, self._validator
        app.router.add_get(f"{BASE}/metrics", self._metrics)
        for each in ROUTES:
            # The default pattern would refuse a name that has braces.
            app.router.add_route(each.method, each.path.replace("}", ":[^/]+}"), each.handle)
        app.router.add_get("/", _dashboard)
        app.router.add_static("/dashboard", _DASHBOARD)
        return app

    async def _healthz(self, _: web.Request) -> web.Response:
        # An answer shows that the event loop runs. It ends the process if the engine does not.
        return web.Response(text="ok\n")

    async def _readyz(self, _: web.Request) -> web.Response:
        if problems := self._replica.status().stale:
            lines = ["Nothing is placed while the view of the cluster is stale.", *problems, ""]
            return web.Response(status=503, text="\n".join(lines))
        return web.Response(text="ok\n")

    async def _metrics(self, request: web.Request) -> web.Response:
        async with self._scraping:
            answer = await self._ask(overview)
            body = generate_latest(self._registry)
            body += await asyncio.to_thread(render, answer)
        return whole(request, body, CONTENT_TYPE_PLAIN_0_0_4)


async def _dashboard(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_DASHBOARD / "index.html")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ApiError as error:
        return error.response()
    except web.HTTPClientError as error:
        allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return ApiError(error.status, error.reason, allowed).response()
