"""`fairlead run`: wires the parts together and runs them until a signal."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

import uvloop
from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics

from scheduler.cli.logs import set_level
from scheduler.cli.tuning import tune_interpreter
from scheduler.config.settings import Settings
from scheduler.kube.connection import ClusterError, Connection
from scheduler.kube.service import Options, Service
from scheduler.kube.telemetry import Telemetry
from scheduler.web.server import build_app

logger = logging.getLogger(__name__)


def run_scheduler(
    options: Options, kubeconfig: Path | None, addresses: Sequence[tuple[str, int]], log_level: int
) -> int:
    """Returns the exit status."""
    tune_interpreter()
    try:
        uvloop.run(_serve(options, kubeconfig, addresses, log_level))
    except ClusterError as error:
        logger.error("%s", error)
        return 1
    except Exception:
        logger.exception("Stopping after an internal error")
        return 1
    return 0


async def _serve(
    options: Options, kubeconfig: Path | None, addresses: Sequence[tuple[str, int]], log_level: int
) -> None:
    def follow_settings(settings: Settings) -> None:
        set_level(settings.log_level or log_level)

    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    async with AsyncExitStack() as stack:
        connection = Connection(kubeconfig)
        stack.push_async_callback(connection.close)
        service = Service(options, connection, Telemetry(registry), follow_settings)
        app = build_app(service.engine, registry, service.cluster.problems)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        for host, port in addresses:
            try:
                await web.TCPSite(runner, host or None, port).start()
            except OSError as error:
                raise ClusterError(f"Cannot listen on {host}:{port}: {error}") from None
        await service.run(_stop_on_signals)


def _stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
