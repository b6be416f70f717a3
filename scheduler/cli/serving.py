"""What the commands that serve until a signal have in common."""

import logging
import ssl
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any

import uvloop
from aiohttp import web

from scheduler.cli.tuning import tune_interpreter
from scheduler.kube.connection import ClusterError

logger = logging.getLogger(__name__)


def serve(work: Coroutine[Any, Any, None]) -> int:
    """Returns the exit status."""
    tune_interpreter()
    try:
        uvloop.run(work)
    except ClusterError as error:
        logger.error("%s", error)
        return 1
    except Exception:
        logger.exception("Stopping after an internal error")
        return 1
    return 0


async def listen(
    app: web.Application, host: str, port: int, tls: ssl.SSLContext | None, stack: AsyncExitStack
) -> None:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2, handler_cancellation=True)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, host or None, port, ssl_context=tls).start()
    except OSError as error:
        raise ClusterError(f"Cannot listen on {host}:{port}: {error}") from None
