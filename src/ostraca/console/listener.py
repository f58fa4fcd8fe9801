"""The HTTP port. It is bound at once, but the web stack is loaded only for the first visitor."""

import logging
import selectors
import socket
import ssl
import threading
from typing import Any, Self

from ostraca.console.server_parts import ServerParts
from ostraca.model.errors import FailedPrecondition
from ostraca.rpc.addresses import join_address, listen
from ostraca.rpc.tls import ServerTls

_ABOVE_GRPC = 1000  # Far enough that servers can have neighbouring ports.

_log = logging.getLogger(__name__)


class _LatestContext(ssl.SSLContext):
    """Gives each new connection the certificate of the moment."""

    def __new__(cls, tls: ServerTls) -> Self:
        return super().__new__(cls, ssl.PROTOCOL_TLS_SERVER)

    def __init__(self, tls: ServerTls) -> None:
        self._tls = tls

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        return self._tls.context("http/1.1").wrap_bio(*arguments, **options)


class Console:
    """Without a `port`, it takes the one 1000 above `grpc_port` if that is free, else any."""

    def __init__(
        self, interface: str, port: int | None = 0, grpc_port: int = 0, tls: ServerTls | None = None
    ) -> None:
        self._tls = tls
        usual = grpc_port + _ABOVE_GRPC if 0 < grpc_port < 65536 - _ABOVE_GRPC else 0
        wanted = usual if port is None else port
        try:
            self._socket = listen(interface, wanted)
        except OSError as error:
            if port is not None:
                raise FailedPrecondition(
                    f"cannot listen on {join_address(interface, port)} for the console: "
                    f"{error.strerror}. Choose another port with --http-port"
                ) from error
            self._socket = listen(interface, 0)
            _log.warning("the console's usual port is taken", extra={"port": wanted})
        self.port: int = self._socket.getsockname()[1]
        self._wake, self._waker = socket.socketpair()
        self._thread: threading.Thread | None = None
        self._server: Any = None
        self._stopping = False

    def url(self, host: str) -> str:
        return f"{'https' if self._tls else 'http'}://{join_address(host, self.port)}/"

    def start(self, server: ServerParts) -> None:
        self._thread = threading.Thread(
            target=self._run, args=(server,), name="console", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._waker.close()
        if self._server is not None:
            self._server.should_exit = True
        if self._thread is not None:
            self._thread.join(5)
        self._wake.close()
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _run(self, server: ServerParts) -> None:
        with selectors.DefaultSelector() as waiting:
            waiting.register(self._socket, selectors.EVENT_READ)
            waiting.register(self._wake, selectors.EVENT_READ)
            waiting.select()
        if self._stopping:
            return
        import uvicorn

        from ostraca.console.app import make_app
        from ostraca.console.guard import CertificateProtocol

        config = uvicorn.Config(
            make_app(server),
            loop="asyncio",
            http=CertificateProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        config.load()
        config.ssl = None if self._tls is None else _LatestContext(self._tls)
        self._server = uvicorn.Server(config)
        if not self._stopping:
            self._server.run([self._socket])
