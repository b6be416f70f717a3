"""The webhook's parts, run as one kopf operator."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import kopf

from scheduler.kube.admission import handlers
from scheduler.kube.admission.config_guard import ConfigGuard
from scheduler.kube.admission.rotation import CONFIGURATIONS, Rotation
from scheduler.kube.admission.server import Server
from scheduler.kube.admission.stamps import Trust
from scheduler.kube.api import Api
from scheduler.kube.connection import Connection
from scheduler.kube.telemetry import Telemetry


@dataclass(frozen=True)
class Options:
    namespace: str
    address: tuple[str, int]
    scheduler_names: Sequence[str]
    configmaps: Sequence[str]
    trust: Trust
    secret: str
    # The name of both webhook configurations. None leaves the certificate to somebody else.
    configuration: str | None


class Webhook:
    def __init__(self, options: Options, connection: Connection, telemetry: Telemetry) -> None:
        self._connection = connection
        api = Api(connection, telemetry)
        kinds = ("mutating", "validating") if options.configuration else ()
        self.rotation = Rotation(
            api,
            f"/api/v1/namespaces/{options.namespace}/secrets/{options.secret}",
            [f"{CONFIGURATIONS}/{k}webhookconfigurations/{options.configuration}" for k in kinds],
        )
        self.server = Server(*options.address, self.rotation.tls)
        self._registry = kopf.OperatorRegistry()
        kopf.on.login(registry=self._registry)(self._log_in)
        handlers.register_stamping(self._registry, options.trust, options.scheduler_names)
        handlers.register_namespaces(self._registry)
        guard = ConfigGuard(api, options.namespace, options.configmaps)
        handlers.register_config(self._registry, guard)

    async def run(self) -> None:
        """Until SIGINT or SIGTERM, which kopf takes over."""
        tasks = await kopf.spawn_tasks(
            registry=self._registry,
            settings=self._settings(),
            identity="fairlead-webhook",  # type: ignore[arg-type]
            clusterwide=True,
            standalone=True,
        )
        ours = (self.rotation.run(), self._connection.keep_credentials_fresh())
        await kopf.run_tasks([*tasks, *map(asyncio.create_task, ours)])

    @property
    def is_ready(self) -> bool:
        return self.server.is_listening.is_set()

    async def _log_in(self, **_: Any) -> kopf.AiohttpSession:
        # kopf listens as soon as it has logged in and scanned the API.
        await self.rotation.has_certificate.wait()
        session = self._connection.session()
        return kopf.AiohttpSession(server=self._connection.server, aiohttp_session=session)

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.admission.server = self.server
        settings.posting.enabled = False
        settings.scanning.disabled = True
        settings.networking.error_backoffs = itertools.repeat(2.0)
        settings.process.ultimate_exiting_timeout = None
        return settings
