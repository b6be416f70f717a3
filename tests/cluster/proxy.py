"""A loopback proxy between the scheduler and the real API server, which injects faults."""

import http.client
import json
import math
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

WATCHED = ("pods", "nodes", "namespaces", "priorityclasses", "configmaps")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    at: float

    @property
    def kind(self):
        """Such as "bind", "condition", "lease", "list pods", "page pods" or "watch pods"."""
        last = self.path.rpartition("/")[2]
        if self.query.get("limit") == "1":
            return "access check"
        if self.method == "GET" and last in WATCHED:
            verb = (
                "watch" if "watch" in self.query else "page" if "continue" in self.query else "list"
            )
            return f"{verb} {last}"
        if self.path in ("/api", "/apis"):
            return "discovery"
        if "/podgroups" in self.path:
            return "groups" if self.method == "GET" else "phase"
        if last == "eviction":
            return "trial eviction" if "dryRun" in self.query else "eviction"
        if "/leases" in self.path:
            return "lease"
        if "/configmaps" in self.path:
            return "state"
        if self.method == "PATCH" and "/persistentvolume" in self.path:
            return "claim" if "/persistentvolumeclaims/" in self.path else "volume"
        writes = {"binding": "bind", "status": "condition", "events": "event"}
        return writes.get(last, self.method)


@dataclass(eq=False)
class Rule:
    kind: str | None
    action: object
    times: float
    hits: int = 0

    def lift(self):
        self.times = 0


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = urlsplit(plane.url).netloc
        self.tls = ssl.create_default_context(cafile=plane.ca_file)
        self.requests = []
        self.watches = {}
        self.held = set()
        self.closed = False
        self._rules = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closed = True
        self.shutdown()
        self.server_close()
        self.cut(*self.watches.copy().values())

    def seen(self, *kinds):
        return [request for request in list(self.requests) if request.kind in kinds]

    def is_watching(self):
        return set(self.watches.copy().values()) >= set(WATCHED)

    def on(self, kind, action, times=math.inf):
        """`action(exchange)` handles such requests. Later rules win; kind None takes the rest."""
        rule = Rule(kind, action, times)
        self._rules.insert(0 if kind else len(self._rules), rule)
        return rule

    def hold(self, *plurals):
        """These watches stay open but show nothing, until `release` or `cut`."""
        self.held.update(plurals)

    def release(self, *plurals):
        self.held.difference_update(plurals)

    def cut(self, *plurals):
        """Break these watches, losing what they held."""
        for exchange, plural in self.watches.copy().items():
            if plural in plurals:
                exchange.drop()
                self.watches.pop(exchange, None)
        self.release(*plurals)

    def expire(self, plural):
        """Break a watch, and refuse to resume it. A young server would resume any version."""
        self.on(f"watch {plural}", error_in_stream(410), times=1)
        self.cut(plural)

    def black_hole(self):
        """Nothing passes, but by another rule, until the returned function is called."""
        mended = threading.Event()

        def swallow(exchange):
            while not (mended.wait(0.1) or self.closed):
                pass
            exchange.drop()

        def mend():
            rule.lift()
            mended.set()
            self.cut(*WATCHED)

        rule = self.on(None, swallow)
        self.hold(*WATCHED)
        return mend

    def action_for(self, request):
        with self._lock:
            self.requests.append(request)
            for rule in list(self._rules):
                if rule.kind in (None, request.kind) and rule.hits < rule.times:
                    rule.hits += 1
                    return rule.action
        return Exchange.forward


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self._upstream = http.client.HTTPSConnection(self.server.upstream, context=self.server.tls)
        # Either side may hang up at any moment.
        with suppress(OSError, http.client.HTTPException):
            super().handle()
        self.server.watches.pop(self, None)
        self._upstream.close()

    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        names = ("Authorization", "Content-Type")
        headers = {name: self.headers[name] for name in names if name in self.headers}
        query = dict(parse_qsl(url.query))
        self.asked = Request(self.command, url.path, query, headers, body, time.monotonic())
        self.server.action_for(self.asked)(self)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass

    def send_upstream(self, **query):
        asked = self.asked
        target = f"{asked.path}?{urlencode(asked.query | query)}"
        self._upstream.request(asked.method, target, asked.body, asked.headers)
        return self._upstream.getresponse()

    def forward(self, **query):
        response = self.send_upstream(**query)
        if response.status == 200 and "watch" in self.asked.query:
            self._stream(response)
        else:
            self.reply(response.status, response.read())

    def reply(self, status, body, headers=None):
        self.send_response(status)
        framing = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (framing | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def drop(self):
        self.close_connection = True
        for connection in filter(None, (self.connection, self._upstream.sock)):
            with suppress(OSError):
                # The plain call, since TLS's own is not safe beside a reading thread.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def _stream(self, response):
        plural = self.asked.path.rpartition("/")[2]
        self.server.watches[self] = plural
        self.begin_stream()
        for line in response:
            self._wait_while_held(plural)
            # In two pieces, because a network does not keep lines whole either.
            for piece in (line[: len(line) // 2], line[len(line) // 2 :]):
                self.send_chunk(piece)
        self._wait_while_held(plural)
        self.send_chunk(b"")

    def _wait_while_held(self, plural):
        while plural in self.server.held and self in self.server.watches:
            time.sleep(0.01)

    def begin_stream(self):
        self.send_response(200)
        self.send_header("Connection", "close")
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def send_chunk(self, piece):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))


def status(code, message="injected fault"):
    return {"kind": "Status", "status": "Failure", "code": code, "message": message}


def fail(code, message="injected fault", retry_after=None):
    """The request never reaches the server."""
    headers = {"Retry-After": retry_after} if retry_after else None
    body = json.dumps(status(code, message)).encode()
    return lambda exchange: exchange.reply(code, body, headers)


def error_in_stream(code):
    line = json.dumps({"type": "ERROR", "object": status(code)}).encode() + b"\n"
    return lambda exchange: exchange.reply(200, line)


def with_query(**query):
    return lambda exchange: exchange.forward(**query)


def after(step):
    """Call `step` while the request is on its way."""

    def action(exchange):
        step()
        exchange.forward()

    return action


def lose_request(exchange):
    exchange.drop()


def lose_reply(exchange):
    exchange.send_upstream().read()
    exchange.drop()


def never_answer(exchange):
    """The connection stays open until the client gives up."""
    exchange.rfile.read(1)
    exchange.drop()


def fall_silent(exchange):
    exchange.begin_stream()
    never_answer(exchange)


def half_of_the_reply(then):
    def action(exchange):
        body = exchange.send_upstream().read()
        exchange.begin_stream()
        exchange.send_chunk(body[: len(body) // 2])
        then(exchange)

    return action


def as_user(name):
    """The real server judges the request as somebody else's."""

    def action(exchange):
        exchange.asked.headers["Impersonate-User"] = name
        exchange.forward()

    return action
