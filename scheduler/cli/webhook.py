"""`fairlead webhook`: wires the admission server to its probes and runs it until a signal."""

import logging
import math
from contextlib import AsyncExitStack
from pathlib import Path

from aiohttp import web
from prometheus_client import CollectorRegistry, Gauge, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from scheduler.cli.serving import listen, serve
from scheduler.kube.admission.service import Options, Webhook
from scheduler.kube.connection import Connection
from scheduler.kube.telemetry import Telemetry


def run_webhook(options: Options, kubeconfig: Path | None, probes: tuple[str, int] | None) -> int:
    """Returns the exit status."""
    # kopf reports each refusal as a failure of ours. The sender has been told.
    logging.getLogger("kopf.objects").addFilter(lambda record: bool(record.exc_info))
    return serve(_serve(options, kubeconfig, probes))


async def _serve(options: Options, kubeconfig: Path | None, probes: tuple[str, int] | None) -> None:
    async with AsyncExitStack() as stack:
        connection = Connection(kubeconfig)
        stack.push_async_callback(connection.close)
        # The scheduler's gauges would read 0 here, and set off its alerts.
        telemetry = Telemetry(CollectorRegistry())
        webhook = Webhook(options, connection, telemetry)
        if probes:
            await listen(_probe_app(webhook, telemetry), *probes, None, stack)
        await webhook.run()


def _probe_app(webhook: Webhook, telemetry: Telemetry) -> web.Application:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(telemetry.api_errors)
    Gauge(
        "fairlead_webhook_certificate_expiry_timestamp_seconds",
        "When the certificate that this replica serves expires.",
        registry=registry,
    ).set_function(
        lambda: pair.expires.timestamp() if (pair := webhook.rotation.served) else math.nan
    )

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if not webhook.is_ready:
            return web.Response(status=503, text="Waiting for a certificate or the API server.\n")
        return web.Response(text="ok\n")

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(registry), headers=headers)

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)]
    )
    return app
