"""A proxy on loopback that makes MinIO behave like a distant store, and counts its requests."""

import os
import random
import re
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import inf

from ostraca.cluster.trial import HOST

# Then every test's and benchmark's cluster reaches its store through `distant_proxy`.
IS_DISTANT = os.environ.get("OSTRACA_DISTANT_STORE") == "1"
DELAY = 0.04

_ERRORS = {
    "slow down": (503, "SlowDown"),
    "internal error": (500, "InternalError"),
    "denied": (403, "AccessDenied"),
    "conflict": (409, "ConditionalRequestConflict"),
    "too many": (429, "TooManyRequests"),
}
# The last two are of a request that has taken effect.
FAULTS = ("slow down", "internal error", "reset", "hang", "hang after", "reset after")


@dataclass
class Request:
    line: str  # The method and the path.
    headers: Message
    began: float
    ended: float = inf


@dataclass(eq=False)
class _Rule:
    pattern: str
    fault: str
    count: float


class StoreProxy(ThreadingHTTPServer):
    """Each request waits `delay` seconds, and the share `flakiness` of them meets a fault.

    Like R2, it refuses a put within `write_interval` seconds of the last to the same name.
    """

    request_queue_size = 256

    def __init__(
        self,
        port: int,
        delay: float = 0.0,
        flakiness: float = 0.0,
        write_interval: float = 0.0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__((HOST, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.server_port}"
        self.env = {"AWS_ENDPOINT_URL": self.url, "AWS_ENDPOINT_URL_S3": self.url}
        self.store_port = port
        self.delay = delay
        self.requests: list[Request] = []
        self._flakiness = flakiness
        self._write_interval = write_interval
        self._written: dict[str, float] = {}
        self._rules: list[_Rule] = []
        self._chance = random.Random(0)
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def fail_next(self, pattern: str, fault: str, count: float = 1) -> None:
        self._rules.append(_Rule(pattern, fault, count))

    @contextmanager
    def failing(self, fault: str, pattern: str = "") -> Iterator[None]:
        self._rules.append(rule := _Rule(pattern, fault, inf))
        try:
            yield
        finally:
            rule.count = 0

    def seen(self, pattern: str, since: float = 0.0) -> list[Request]:
        return [r for r in self.requests.copy() if r.began >= since and re.match(pattern, r.line)]

    def round_trips(self, pattern: str, since: float) -> int:
        """The most of such requests that came one after another, and not side by side."""
        count, free_at = 0, since
        for request in sorted(self.seen(pattern, since), key=lambda request: request.ended):
            if request.began >= free_at:
                count, free_at = count + 1, request.ended
        return count

    def fault_for(self, request: Request) -> str:
        with self._lock:
            self.requests.append(request)
            for rule in self._rules:
                if rule.count > 0 and re.match(rule.pattern, request.line):
                    rule.count -= 1
                    return rule.fault
            if self._write_interval and request.line.startswith("PUT"):
                if request.began < self._written.get(request.line, -inf) + self._write_interval:
                    return "too many"
                self._written[request.line] = request.began
            return self._chance.choice(FAULTS) if self._chance.random() < self._flakiness else ""

    def close(self) -> None:
        self.shutdown()
        self.server_close()


def distant_proxy(port: int) -> StoreProxy:
    return StoreProxy(port, DELAY, flakiness=0.005)


class _Handler(BaseHTTPRequestHandler):
    server: StoreProxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError, HTTPException):
            super().handle()

    def _relay(self) -> None:
        request = Request(f"{self.command} {self.path}", self.headers, time.monotonic())
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        fault = self.server.fault_for(request)
        time.sleep(self.server.delay)
        if fault in _ERRORS:
            status, code = _ERRORS[fault]
            body = f"<Error><Code>{code}</Code><Message>Try again.</Message></Error>".encode()
            headers = [("Content-Length", str(len(body)))]
        elif fault not in ("hang", "reset"):
            with closing(HTTPConnection(HOST, self.server.store_port)) as store:
                store.request(self.command, self.path, body, dict(self.headers))
                answer = store.getresponse()
                status, body = answer.status, answer.read()
            headers = [pair for pair in answer.getheaders() if pair[0] != "Transfer-Encoding"]
            if answer.getheader("Content-Length") is None:
                headers.append(("Content-Length", str(len(body))))
        if fault.startswith("hang"):
            self.rfile.read()  # Until the client gives up.
        request.ended = time.monotonic()
        if fault.startswith(("hang", "reset")):
            raise ConnectionResetError
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay
