"""The HTTP routes for probes and metrics."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from scheduler.engine.thread import EngineThread
from scheduler.engine.views import overview
from scheduler.web.metrics import EngineMetrics


def build_app(
    engine: EngineThread, registry: CollectorRegistry, view_problems: Callable[[], list[str]]
) -> web.Application:
    # Scrapes take turns, so that a flood of them cannot take over the process.
    scraping = asyncio.Lock()

    async def healthz(_: web.Request) -> web.Response:
        # An answer shows that the event loop runs. It ends the process if the engine does not.
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if problems := view_problems():
            lines = ["Nothing is placed while the view of the cluster is stale.", *problems, ""]
            return web.Response(status=503, text="\n".join(lines))
        return web.Response(text="ok\n")

    async def metrics(_: web.Request) -> web.Response:
        async with scraping:
            answer = EngineMetrics(await asyncio.wrap_future(engine.ask(overview)))
            body = generate_latest(registry) + await asyncio.to_thread(generate_latest, answer)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)]
    )
    return app
