"""An HTTP connection that runs through a port-forward to a pod's own loopback."""

import json
from contextlib import suppress
from http.client import HTTPConnection
from typing import Any

import websocket
from kubernetes.stream import ws_client

from scheduler.cli.client.errors import CommandError, Unavailable, cause_of
from scheduler.cli.client.link import TIMEOUT_SECONDS


class NoSuchPod(Unavailable):
    pass


class _Forward(ws_client.PortForward):  # type: ignore[misc]
    def _proxy(self) -> None:
        # On a reset, the library's thread would print a traceback and leave the reader waiting.
        with suppress(OSError, ValueError, RuntimeError, websocket.WebSocketException):
            super()._proxy()
        for port in self.local_ports.values():
            port.python.close()
        self.websocket.shutdown()


class Tunnel(HTTPConnection):
    """It stays open between requests, as the library drops unread data when the far end closes.

    These are the two steps of `kubernetes.stream.portforward`. That needs `CoreV1Api`, which takes
    half a second to import, is not safe among threads, and turns every error into a string.
    """

    def __init__(self, credentials: Any, namespace: str, pod: str, port: int) -> None:
        super().__init__("127.0.0.1", port)
        self._credentials = credentials
        self._namespace, self._pod = namespace, pod
        self._forward: _Forward | None = None

    @property
    def complaint(self) -> str:
        text = self._forward.error(self.port) if self._forward else None
        return " ".join((text or "").split())

    def connect(self) -> None:
        self._forward = _Forward(self._open(), [self.port])
        self.sock = self._forward.socket(self.port)
        self.sock.settimeout(TIMEOUT_SECONDS)

    def _open(self) -> Any:
        path = f"/api/v1/namespaces/{self._namespace}/pods/{self._pod}/portforward"
        url = ws_client.get_websocket_url(self._credentials.host + path, [("ports", self.port)])
        headers = authorization(self._credentials) | {"sec-websocket-protocol": "v4.channel.k8s.io"}
        # The library has no other way to bound the handshake.
        websocket.setdefaulttimeout(TIMEOUT_SECONDS)
        try:
            return ws_client.create_websocket(self._credentials, url, headers)
        except websocket.WebSocketBadStatusException as error:
            raise self._refusal(error.status_code, error.resp_body) from None
        except (websocket.WebSocketException, ValueError) as error:
            raise OSError(cause_of(error)) from None

    def _refusal(self, status: int, body: bytes | None) -> CommandError:
        pod = f"pod {self._namespace}/{self._pod}"
        if status == 403:
            return CommandError(
                f"You may not forward a port to {pod}. "
                f"Ask for pods/portforward in namespace {self._namespace}, or use --server."
            )
        message = f"HTTP {status}"
        with suppress(ValueError, KeyError, TypeError):
            message = json.loads(body or b"")["message"]
        failure = NoSuchPod if status == 404 else Unavailable
        return failure(f"Cannot forward a port to {pod}: {message}.")


def authorization(credentials: Any) -> dict[str, str]:
    """Asked anew for each request, which renews a token that has expired."""
    token = credentials.get_api_key_with_prefix("BearerToken")
    return {"authorization": token.strip()} if token else {}
