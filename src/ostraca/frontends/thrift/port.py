# Compiled by mypyc.
"""The Thrift port and its connections, on the thread that receives every call."""

import socket
import ssl
from collections.abc import Callable
from functools import partial
from typing import Any, Final, final

from ostraca.frontends.thrift.calls import Namespaces, ThriftCall, refusal
from ostraca.frontends.thrift.messages import Delimiter
from ostraca.frontends.thrift.methods import ThriftMethods
from ostraca.model.errors import Error
from ostraca.model.limits import KIB, MIB
from ostraca.rpc.acceptor import Acceptor
from ostraca.rpc.addresses import join_address, tune
from ostraca.rpc.loop import Interest, Loop
from ostraca.rpc.tls import ServerTls, TlsSession
from ostraca.runtime.future import Future
from ostraca.service.access.authenticator import Authenticator
from ostraca.service.calls import SMALL_REQUEST
from ostraca.service.dispatcher import Dispatcher
from ostraca.service.profile_check import ProfileCheck

MAX_CONNECTIONS: Final = 2000

_READ_BYTES: Final = 32 * KIB


@final
class ThriftPort:
    """Owns a listening socket. Callers act as `token` or, without one, as their certificates."""

    def __init__(
        self, sock: socket.socket, instance: str, token: str = "", tls: ServerTls | None = None
    ) -> None:
        sock.setblocking(False)
        self.address = join_address(sock.getsockname()[0], sock.getsockname()[1])
        self.authorization = f"Bearer {token}" if token else ""
        self.connections: dict[_Connection, None] = {}  # Oldest first.
        self._namespaces = Namespaces(instance)
        self._socket = sock
        self._tls = tls
        self._gateway: _Gateway | None = None
        self._acceptor: Acceptor | None = None

    def start(
        self, loop: Loop, dispatcher: Dispatcher, authenticator: Authenticator, check: ProfileCheck
    ) -> None:
        methods = ThriftMethods(self._namespaces, check, self._socket.getsockname()[1])
        self._gateway = gateway = _Gateway(loop, dispatcher, authenticator, methods)
        self._acceptor = acceptor = Acceptor(self._socket, loop, partial(self._admit, gateway))
        loop.call_soon_threadsafe(acceptor.watch)

    def close(self) -> None:
        """Once the dispatcher has drained, and before the loop closes."""
        gateway, self._gateway = self._gateway, None
        if gateway is not None:
            gateway.methods.close()
            gateway.loop.call_soon_threadsafe(self._close)

    def _close(self) -> None:
        acceptor, self._acceptor = self._acceptor, None
        if acceptor is not None:
            acceptor.close()
        for connection in list(self.connections):
            connection.close()

    def _admit(self, gateway: "_Gateway", sock: socket.socket, address: Any) -> None:
        if len(self.connections) >= MAX_CONNECTIONS:
            idle = next((each for each in self.connections if each.is_idle()), None)
            if idle is None:
                sock.close()
                return
            idle.close()
        tls = None if self._tls is None else TlsSession(self._tls.context("http/1.1"))
        name = join_address(address[0], address[1])
        self.connections[_Connection(self, gateway, tune(sock), name, tls)] = None


@final
class _Gateway:
    def __init__(
        self,
        loop: Loop,
        dispatcher: Dispatcher,
        authenticator: Authenticator,
        methods: ThriftMethods,
    ) -> None:
        self.loop = loop
        self.dispatcher = dispatcher
        self.authenticator = authenticator
        self.methods = methods


@final
class _Connection:
    """Serves one call at a time. The next is not read until the last one's answer has left.

    A large call is read only once its caller is known, and as far as its memory is granted.
    """

    def __init__(
        self,
        port: ThriftPort,
        gateway: _Gateway,
        sock: socket.socket,
        name: str,
        tls: TlsSession | None,
    ) -> None:
        sock.setblocking(False)
        self.name = name
        self.authorization = port.authorization
        self._port = port
        self._gateway = gateway
        self._loop = gateway.loop
        self._socket = sock
        self._tls = tls
        self._unread = b""
        self._unsent: bytes | memoryview = b""
        self._head = Delimiter()
        self._call: ThriftCall | None = None
        self._paid = SMALL_REQUEST
        self._waiting = False  # For memory, for the call's answer, or for that to leave.
        self._answered = False
        self._closed = False
        self._interest = Interest(self._loop, sock.fileno(), self._on_readable, self._flush)
        self._watch()

    def is_idle(self) -> bool:
        return self._call is None and not self._waiting

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._interest.close()
            self._socket.close()
            del self._port.connections[self]
            self._release()

    # For its calls, on any thread.

    def certificate_names(self) -> list[str]:
        return [] if self._tls is None else self._tls.peer_names()

    def answer(self, message: bytes) -> None:
        if self._loop.is_current():
            self._answer(message)
        else:
            self._loop.call_soon_threadsafe(partial(self._answer, message))

    def in_transit(self) -> int:
        """A call that is still arriving does not say how long it is, but this shows it moving."""
        arriving = not self._head.done and not self._waiting
        return self._head.weight() if arriving else len(self._unsent)

    def evict(self) -> None:
        self._loop.call_soon_threadsafe(self.close)

    # Calls coming in.

    def _on_readable(self) -> None:
        try:
            data = self._socket.recv(_READ_BYTES)
            if not data:
                raise ConnectionError
            if self._tls is not None:
                data = self._tls.decrypt(data)
                self._send(b"")
        except BlockingIOError:
            return
        except (OSError, ssl.SSLError):
            self.close()
            return
        self._unread += data
        self._advance()

    def _advance(self) -> None:
        if self._unread and not (self._waiting or self._closed):
            head = self._head
            try:
                self._unread = head.feed(self._unread)
            except Error as error:
                self._hang_up(str(error))
                return
            if head.weight() > self._paid:
                self._reserve(None)
            elif head.done:
                self._begin()
        self._watch()

    def _reserve(self, _: object) -> None:
        call = self._call or self._open_call()
        if call is None:
            self._hang_up(_unknown(self._head))
            return
        step: Future[Any] | None = None
        try:
            if call.caller is None:
                caller = self._gateway.authenticator.identify(call)
                if isinstance(caller, Future):
                    step = caller.then(partial(setattr, call, "caller"))
                else:
                    call.caller = caller
            if step is None and self._head.weight() > self._paid:
                more = int(self._head.weight()) - self._paid + (0 if self._head.done else MIB // 4)
                self._paid += more
                step = call.charge_request(more)
        except Error as error:
            self._refuse(call, error)
            return
        if step is not None:
            self._waiting = True
            step.add_done_callback(partial(self._on_loop, partial(self._reserved, call)))
        elif self._head.done:
            self._begin()

    def _on_loop(self, then: Callable[[Future[Any]], None], done: Future[Any]) -> None:
        self._loop.call_soon_threadsafe(partial(then, done))

    def _reserved(self, call: ThriftCall, done: Future[Any]) -> None:
        if self._closed:
            return
        self._waiting = False
        error = done.exception()
        if isinstance(error, Exception):
            self._refuse(call, error)
        else:
            self._reserve(None)
            self._advance()

    def _open_call(self) -> ThriftCall | None:
        method = self._gateway.methods.by_name.get(self._head.name)
        if method is not None:
            self._call = call = ThriftCall(method, self._head, self)
            self._gateway.dispatcher.equip(call)
            call.retain()
        return self._call

    def _begin(self) -> None:
        self._waiting = True
        call = self._call or self._open_call()
        if call is None:
            self._answer(refusal(self._head, _unknown(self._head), unknown_method=True))
            return
        call.request, call.caller = self._head.take(), None  # A token may since have been revoked.
        try:
            call.table = self._gateway.methods.table_of(call, self._head.compact)
        except Error as error:
            self._gateway.dispatcher.refuse(call, error)
        else:
            self._gateway.dispatcher.begin(call)

    def _refuse(self, call: ThriftCall, error: Exception) -> None:
        """If the rest of the call is unread, no other can follow it."""
        self._waiting, whole = True, self._head.done
        self._gateway.dispatcher.refuse(call, error)
        if not whole:
            self.close()

    def _hang_up(self, reason: str) -> None:
        if self._head.name:
            self._answer(refusal(self._head, reason))
        self.close()

    # Answers going out.

    def _answer(self, message: bytes) -> None:
        self._answered = True
        self._send(len(message).to_bytes(4, "big") + message if self._head.framed else message)

    def _send(self, data: bytes) -> None:
        if not self._closed:
            data = data if self._tls is None else self._tls.encrypt(data)
            self._unsent = bytes(self._unsent) + data if self._unsent else data
            self._flush()

    def _flush(self) -> None:
        try:
            sent = self._socket.send(self._unsent) if self._unsent else 0
            self._unsent = b"" if sent == len(self._unsent) else memoryview(self._unsent)[sent:]
        except BlockingIOError:
            pass
        except OSError:
            self.close()
            return
        if self._answered and not self._unsent:
            self._release()
            self._head, self._paid = Delimiter(), SMALL_REQUEST
            self._answered = self._waiting = False
            if self._unread:
                self._loop.call_soon(self._advance)
        self._watch()

    def _release(self) -> None:
        call, self._call = self._call, None
        if call is not None:
            call.cancelled = True
            call.release()

    def _watch(self) -> None:
        """While a call is served, it reads only enough to notice a client that hangs up."""
        full = bool(self._unread) if self._waiting else len(self._unread) >= _READ_BYTES
        self._interest.set(not full, bool(self._unsent))


def _unknown(head: Delimiter) -> str:
    return f"Invalid method name: {head.name.decode('utf-8', 'replace')!r}"
