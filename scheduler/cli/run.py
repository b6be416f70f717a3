"""`fairlead run`: wires the parts together and runs them until a signal."""

import asyncio
import signal
from contextlib import AsyncExitStack
from pathlib import Path

from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics

from scheduler.cli.listeners import Listeners
from scheduler.cli.logs import set_level
from scheduler.cli.serving import serve
from scheduler.config.settings import Settings
from scheduler.kube.connection import Connection
from scheduler.kube.service import Options, Service
from scheduler.kube.telemetry import Telemetry
from scheduler.web.server import Server


def run_scheduler(
    options: Options, kubeconfig: Path | None, listeners: Listeners, log_level: int
) -> int:
    """Returns the exit status."""
    return serve(_serve(options, kubeconfig, listeners, log_level))


async def _serve(
    options: Options, kubeconfig: Path | None, listeners: Listeners, log_level: int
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
        server = Server(service.desk, registry)
        await listeners.open(server, stack)
        stack.callback(asyncio.create_task(server.samples.run()).cancel)
        await service.run(_stop_on_signals)


def _stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
