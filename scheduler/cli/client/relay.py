"""A loopback port for the browser, which passes each request on to whichever replica leads."""

import json
import re
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from scheduler.cli.client.errors import CommandError
from scheduler.cli.client.link import Link
from scheduler.cli.client.session import Finder, Session

_LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?", re.IGNORECASE)
# Cookies of other programs on localhost stay here.
_PASSED_ON = ("Accept", "Accept-Encoding", "If-None-Match", "If-Modified-Since")
_OF_ONE_HOP = ("connection", "keep-alive", "transfer-encoding", "content-length")


class Relay(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, finder: Finder, port: int) -> None:
        super().__init__(("127.0.0.1", port), partial(_Handler, finder))


class _Handler(BaseHTTPRequestHandler):
    """One for each of the browser's connections."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, finder: Finder, *arguments: Any) -> None:
        self._session = Session(finder)
        # Either side may hang up in the middle of a reply, and then so do we.
        with closing(self._session), suppress(OSError, HTTPException):
            super().__init__(*arguments)

    def do_GET(self) -> None:
        # A web page could otherwise read the answers, by pointing its own name at this machine.
        if not (_LOCAL_HOST.fullmatch(self.headers.get("Host", "")) and self.path.startswith("/")):
            self._refuse(403, "The Host header must name localhost.")
            return
        try:
            response = self._session.call(self._send)
        except CommandError as error:
            self._refuse(503, str(error))
        else:
            self._pass_back(response)

    def _send(self, link: Link) -> HTTPResponse:
        headers = {name: self.headers[name] for name in _PASSED_ON if name in self.headers}
        response = link.send(self.path, headers)
        # A standby's answer, or that of a replica that cannot check the token.
        if response.status == 503 and "Retry-After" in response.headers:
            with closing(link):
                link.read(response)
        return response

    def _pass_back(self, response: HTTPResponse) -> None:
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() not in _OF_ONE_HOP:
                self.send_header(name, value)
        if response.status in (204, 304):
            response.read()
            self.end_headers()
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while chunk := response.read1(2**16):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if response.length:
            raise HTTPException("The reply was cut short.")
        response.close()
        self.wfile.write(b"0\r\n\r\n")

    def _refuse(self, status: int, message: str) -> None:
        reply = {"status_code": status, "message": message, "description": message}
        body = json.dumps(reply).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
