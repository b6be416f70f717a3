"""Keeps a certificate in the Secret, in the webhook configurations and in the server.

Every replica does the same, and resource versions settle their races. A new certificate is added
to the bundles first, served a round later, and left alone there once all must have followed.
"""

import asyncio
import logging
import ssl
import tempfile
import time
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from typing import Any

from yarl import URL

from scheduler.kube.admission.certificate import Pair, certificates_in, is_fit, issue
from scheduler.kube.api import Api
from scheduler.kube.connection import ClusterError

logger = logging.getLogger(__name__)

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1"
# A configuration that is created again has no bundle, and refuses pods for up to this long.
_ROUND_SECONDS = 2.0
OVERLAP_SECONDS = 600.0
_SECRET_KEYS = ("tls.crt", "tls.key")


class _Conflict(Exception):
    """Another replica wrote first."""


class Rotation:
    """Without `configurations`, it only serves what somebody else keeps in the Secret."""

    def __init__(self, api: Api, secret: str, configurations: Sequence[str]) -> None:
        self._api = api
        self._secret = secret
        self._configurations = configurations
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.served: Pair | None = None
        self.has_certificate = asyncio.Event()
        self._published: Pair | None = None
        self._published_at = 0.0

    async def run(self) -> None:
        reported = ""
        while True:
            try:
                await self.take_round()
                reported = ""
            except (ClusterError, ssl.SSLError) as error:
                if str(error) != reported:
                    logger.warning("Cannot keep the certificate up to date: %s", error)
                reported = str(error)
            await asyncio.sleep(_ROUND_SECONDS)

    async def take_round(self) -> None:
        try:
            await self._reconcile()
        except _Conflict:
            logger.debug("Another replica has changed the certificate")

    async def _reconcile(self) -> None:
        # Read before the Secret, so that a write which rests on an outdated Secret conflicts.
        found = {path: body for path in self._configurations if (body := await self._get(path))}
        secret = await self._get(self._secret)
        if secret is None:
            raise ClusterError(f"{self._secret} does not exist. The chart creates it")
        pair = Pair(*(b64decode(secret.get("data", {}).get(key, "")) for key in _SECRET_KEYS))
        hosts = {_host(client) for client in _clients(found.values())}
        if hosts and not is_fit(pair, hosts):
            pair = issue(hosts)
            data = dict(zip(_SECRET_KEYS, map(_text, pair), strict=True))
            await self._put(self._secret, secret | {"data": data})
            logger.info("Issued a certificate for %s", ", ".join(sorted(hosts)))
        if not pair.certificate:
            raise ClusterError("the Secret is empty, and no webhook configuration asks for one")
        was_published = pair == self._published
        is_settled = was_published and time.monotonic() - self._published_at > OVERLAP_SECONDS
        for path, configuration in found.items():
            await self._publish(path, configuration, pair, is_settled and pair == self.served)
        if not was_published:
            self._published, self._published_at = pair, time.monotonic()
        if pair != self.served and (was_published or self.served is None):
            self._serve(pair)

    async def _publish(
        self, path: str, configuration: dict[str, Any], pair: Pair, drops_others: bool
    ) -> None:
        needed = set(certificates_in(pair.certificate + (self.served or pair).certificate))
        is_changed = False
        for client in _clients([configuration]):
            present = set(certificates_in(b64decode(client.get("caBundle", ""))))
            wanted = needed if drops_others else needed | present
            if wanted != present:
                client["caBundle"], is_changed = _text(b"".join(sorted(wanted))), True
        if is_changed:
            await self._put(path, configuration)

    def _serve(self, pair: Pair) -> None:
        """Open connections go on undisturbed."""
        with tempfile.NamedTemporaryFile() as file:
            file.write(b"\n".join(pair))
            file.flush()
            # A failed load would leave the context in use without a key.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file.name)
            self.tls.load_cert_chain(file.name)
        self.served = pair
        self.has_certificate.set()
        logger.info("Serving a certificate that is valid until %s", pair.expires.date())

    async def _get(self, path: str) -> dict[str, Any] | None:
        reply = await self._api.call("certificate", "GET", path, expect=404)
        if not reply.ok and reply.status != 404:
            raise ClusterError(reply.message)
        return reply.json() if reply.ok else None

    async def _put(self, path: str, body: dict[str, Any]) -> None:
        reply = await self._api.call("certificate", "PUT", path, body, expect=409)
        if not reply.ok:
            raise _Conflict if reply.status == 409 else ClusterError(reply.message)


def _clients(configurations: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return [hook["clientConfig"] for each in configurations for hook in each.get("webhooks", ())]


def _host(client: dict[str, Any]) -> str:
    """The name that the API server expects in the certificate."""
    if service := client.get("service"):
        return f"{service['name']}.{service['namespace']}.svc"
    return URL(client["url"]).raw_host or ""


def _text(data: bytes) -> str:
    return b64encode(data).decode()
