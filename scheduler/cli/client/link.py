"""One HTTP connection to one replica."""

import gzip
import json
import ssl
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from scheduler.cli.client.errors import CommandError, Unavailable, cause_of
from scheduler.cli.client.target import Target

TIMEOUT_SECONDS = 15.0
BASE = "/ws/v1"
STATUS = f"{BASE}/fairlead/status"


@dataclass(frozen=True)
class Endpoint:
    # For messages: a URL, or a pod.
    name: str
    connection: Callable[[], HTTPConnection]
    prefix: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


def at_url(url: str, target: Target | None = None) -> Endpoint:
    """The only credential is the token that was given for this URL. No redirect is followed."""
    target = target or Target()
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        host, port = parts.hostname, parts.port
        if not host or parts.scheme not in ("http", "https") or "@" in parts.netloc:
            raise ValueError
        connect = partial(HTTPConnection, host, port or 80, timeout=TIMEOUT_SECONDS)
        if parts.scheme == "https":
            tls = _trusting(target)
            connect = partial(
                HTTPSConnection, host, port or 443, timeout=TIMEOUT_SECONDS, context=tls
            )
        elif target.certificate_authority:
            raise CommandError(
                "--certificate-authority needs a --server that starts with https://."
            )
        connect()
    except (ValueError, HTTPException):
        raise CommandError("--server must have the form http[s]://HOST[:PORT][/PATH].") from None
    token = (target.token or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise CommandError("The token has characters that no token has.")
    prefix = parts.path.rstrip("/")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return Endpoint(f"{parts.scheme}://{parts.netloc}{prefix}", connect, prefix, headers)


def _trusting(target: Target) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=target.certificate_authority)
    except OSError as error:
        path = target.certificate_authority
        raise CommandError(f"Cannot read certificates from {path}: {cause_of(error)}.") from None


class Link:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._connection = endpoint.connection()

    def close(self) -> None:
        self._connection.close()

    def send(self, path: str, headers: Mapping[str, str]) -> HTTPResponse:
        """The caller reads the reply to its end, or closes the link."""
        endpoint = self.endpoint
        with self._failures():
            all_headers = {**headers, **endpoint.headers}
            self._connection.request("GET", endpoint.prefix + path, headers=all_headers)
            return self._connection.getresponse()

    def get(self, path: str) -> tuple[Any, int | None]:
        """The reply, and the length of the whole list if it is a page of one."""
        return self.read(self.send(path, {"Accept-Encoding": "gzip"}))

    def read(self, response: HTTPResponse) -> tuple[Any, int | None]:
        """Any status but 200 is raised, in the server's words."""
        with self._failures():
            body = response.read()
            if response.headers.get("Content-Encoding") == "gzip":
                body = gzip.decompress(body)
        try:
            reply = json.loads(body)
            total = response.headers.get("X-Total-Count")
            if response.status == 200:
                return reply, int(total) if total else None
            message = str(reply["description"])
        except (ValueError, KeyError, TypeError):
            status = f"{response.status} {response.reason}"
            message = f"{self.endpoint.name} does not answer as Fairlead does (HTTP {status})."
        if response.status == 401 and not self.endpoint.headers:
            message = f"{self.endpoint.name} needs a token. Give --token or FAIRLEAD_TOKEN."
        raise (Unavailable if response.status >= 500 else CommandError)(message)

    def status(self) -> dict[str, Any]:
        status, _ = self.get(STATUS)
        if not (isinstance(status, dict) and {"identity", "isLeader"} <= status.keys()):
            raise Unavailable(f"{self.endpoint.name} does not answer as Fairlead does.")
        return status

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException, EOFError, UnicodeError, zlib.error) as error:
            # A tunnel is told why the far end failed.
            cause = getattr(self._connection, "complaint", "") or cause_of(error)
            self.close()
            raise Unavailable(f"Cannot reach {self.endpoint.name}: {cause}.") from None
