"""Calls a replica's HTTP API."""

import json
import socket
from urllib.parse import quote

import urllib3

from tests.cluster.waiting import PATIENCE_SECONDS

V1 = "/ws/v1"
P = f"{V1}/partition/default"


def escaped(name):
    return quote(name, safe="")


class Client:
    def __init__(self, port, token=None, ca_file=None):
        self.port = port
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._origin = f"{'https' if ca_file else 'http'}://127.0.0.1:{port}"
        self._pool = urllib3.PoolManager(ca_certs=ca_file, retries=False, timeout=PATIENCE_SECONDS)

    def send(self, path, method="GET", headers=None, **options):
        headers = self._headers | (headers or {})
        return self._pool.request(method, self._origin + path, headers=headers, **options)

    def status(self, path):
        return self.send(path).status

    def get(self, path, **options):
        reply = self.send(path, **options)
        assert reply.status == 200, reply.data
        assert reply.headers["Content-Type"] == "application/json; charset=UTF-8"
        return reply.json()

    def error(self, path, **options):
        """The status and the message, once the body is seen to have YuniKorn's form."""
        reply = self.send(path, **options)
        text = reply.json()["message"]
        assert reply.json() == {"status_code": reply.status, "message": text, "description": text}
        return reply.status, text

    def validate(self, body):
        return self.get(f"{V1}/validate-conf", method="POST", body=body)

    def pages(self, path):
        while path:
            reply = self.send(path)
            yield reply.json()
            path = reply.headers.get("Link", "").partition(">")[0][1:]

    def stream(self, query=""):
        """The reply, and the objects of its lines."""
        reply = self.send(f"{V1}/events/stream{query}", preload_content=False)
        return reply, map(json.loads, _lines(reply))

    def never_read(self, path):
        deaf = socket.socket()
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        deaf.settimeout(PATIENCE_SECONDS)
        deaf.connect(("127.0.0.1", self.port))
        deaf.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert deaf.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
        return deaf


def _lines(reply):
    rest = b""
    for chunk in reply.read_chunked():
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
