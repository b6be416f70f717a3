"""Opens the addresses on which `fairlead run` serves."""

import asyncio
import logging
import ssl
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from scheduler.cli.serving import listen
from scheduler.kube.connection import ClusterError
from scheduler.web.access import is_loopback
from scheduler.web.server import Server

logger = logging.getLogger(__name__)

Address = tuple[str, int]
_RELOAD_SECONDS = 60


@dataclass(frozen=True)
class Listeners:
    everything: Sequence[Address]
    metrics: Address | None
    # The certificate and its key.
    tls: tuple[Path, Path] | None

    @property
    def loopback(self) -> str:
        local = ((host, port) for host, port in self.everything if is_loopback(host))
        return next((f"[{h}]:{p}" if ":" in h else f"{h}:{p}" for h, p in local), "")

    async def open(self, server: Server, stack: AsyncExitStack) -> None:
        context = None
        if self.tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            _load(context, *self.tls)
            stack.callback(asyncio.create_task(_follow_renewals(context, *self.tls)).cancel)
        for host, port in self.everything:
            tls = None if is_loopback(host) else context
            await listen(server.everything(host), host, port, tls, stack)
        if self.metrics:
            await listen(server.probes_and_metrics(), *self.metrics, None, stack)


def _load(context: ssl.SSLContext, certificate: Path, key: Path) -> None:
    try:
        # A pair that does not match would leave the context without a usable one.
        for each in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), context):
            each.load_cert_chain(certificate, key)
    except OSError as error:
        raise ClusterError(f"Cannot use {certificate} with {key}: {error}") from None


async def _follow_renewals(context: ssl.SSLContext, certificate: Path, key: Path) -> None:
    while True:
        await asyncio.sleep(_RELOAD_SECONDS)
        try:
            _load(context, certificate, key)
        except ClusterError as error:
            logger.warning("%s", error)
