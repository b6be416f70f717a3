"""Where the API server is and who we are to it."""

import asyncio
import logging
import os
import ssl
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes import client, config

from scheduler.kube.complaints import Complaints

logger = logging.getLogger(__name__)

# The kubelet rotates a token long before it expires, and Kubernetes' clients reread it this often.
_REFRESH_SECONDS = 60.0


class ClusterError(Exception):
    """The cluster cannot be used. The message is for the user."""


class Connection:
    def __init__(self, kubeconfig: Path | None) -> None:
        self._kubeconfig = kubeconfig
        self._sessions: list[aiohttp.ClientSession] = []
        self._rejected = asyncio.Event()
        try:
            self._config = self._load()
            self._tls = ssl.create_default_context(cafile=self._config.ssl_ca_cert)
            self._present(self._config)
        except Exception as error:
            # The loader passes on whatever a malformed file makes it raise.
            source = kubeconfig or "the pod's service account or the default kubeconfig"
            raise ClusterError(f"Cannot read credentials from {source}: {error}") from error
        if not self._config.verify_ssl:
            self._tls.check_hostname = False
            self._tls.verify_mode = ssl.CERT_NONE
        self.server: str = self._config.host.rstrip("/")

    def session(
        self, *middlewares: aiohttp.ClientMiddlewareType, **options: Any
    ) -> aiohttp.ClientSession:
        if self._config.tls_server_name:
            middlewares += (self._name_server,)
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0),
            headers={"User-Agent": f"fairlead/{version('fairlead-scheduler')}"},
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._config.proxy,
            middlewares=middlewares,
            **options,
        )
        self._sessions.append(session)
        self._present(self._config)
        return session

    def credentials_rejected(self) -> None:
        self._rejected.set()

    async def keep_credentials_fresh(self) -> None:
        complaints = Complaints(logger)
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._rejected.wait(), _REFRESH_SECONDS)
            try:
                fresh = await asyncio.to_thread(self._load)
                # Someone may have switched the kubeconfig to another cluster.
                self._present(fresh if fresh.host == self._config.host else self._config)
            except Exception as error:
                complaints.add(type(error).__name__, f"Cannot reread the credentials: {error}")
            await asyncio.sleep(1)
            self._rejected.clear()

    async def close(self) -> None:
        for session in self._sessions:
            await session.close()

    def _load(self) -> Any:
        loaded = client.Configuration()
        in_a_pod = "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ
        if in_a_pod and not self._kubeconfig:
            config.load_incluster_config(client_configuration=loaded)
        else:
            path = self._kubeconfig and str(self._kubeconfig)
            config.load_kube_config(path, client_configuration=loaded, persist_config=False)
        return loaded

    def _present(self, credentials: Any) -> None:
        self._config = credentials
        if credentials.cert_file:
            self._tls.load_cert_chain(credentials.cert_file, credentials.key_file)
        if authorization := credentials.api_key.get("BearerToken"):
            for session in self._sessions:
                session.headers["Authorization"] = authorization.strip()

    async def _name_server(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = self._config.tls_server_name
        return await send(request)
