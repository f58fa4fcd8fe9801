"""The door's own process. It is given its settings on standard input, and ends when that does."""

import asyncio
import os
import pickle
import socket
import sys
import time
from typing import Any

import uvloop

from ostraca.model.limits import KIB, MIB
from ostraca.server.door import badges, frames
from ostraca.server.door.guard import Guard, Room
from ostraca.server.door.process import Settings
from ostraca.wire.addresses import join_address
from ostraca.wire.rpc import MAX_REQUEST_BYTES

_ROOM_BYTES = MAX_REQUEST_BYTES + 128 * MIB
_HANDSHAKE_SECONDS = 20.0
_LAST_ANSWERS_SECONDS = 1.0
_CROWD = 12  # Calls, which keep the server busy for longer than a lull lasts.
_LULL_SECONDS = 50e-6
_SMALL_BYTES = 64 * KIB


class _Lulls:
    """In a crowd of small calls, lets frames gather so that they share system calls and records."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._due = False

    def after(self, answers: bytes) -> None:
        if not self._due and self._room.unanswered >= _CROWD and len(answers) < _SMALL_BYTES:
            self._due = True
            asyncio.get_running_loop().call_soon(self._pause)

    def _pause(self) -> None:
        time.sleep(_LULL_SECONDS)  # The loop's own timers count whole milliseconds.
        self._due = False


class _End(asyncio.Protocol):
    """One of the two connections of a relay. While it is behind, the other is not read."""

    transport: Any = None
    other: "_End"
    guard: Guard

    def pause_writing(self) -> None:
        self.other.transport.pause_reading()

    def resume_writing(self) -> None:
        self.other.transport.resume_reading()

    def write(self, data: bytes) -> None:
        if data and not self.transport.is_closing():
            self.transport.write(data)

    def hang_up(self) -> None:
        if self.transport is not None:
            self.transport.abort()


class _Server(_End):
    def __init__(self, lulls: _Lulls) -> None:
        self._lulls = lulls

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self._lulls.after(data)
        self.guard.from_server(data)

    def connection_lost(self, error: Exception | None) -> None:
        self.other.transport.close()  # After the last answers have left.


class _Client(_End):
    def __init__(
        self, settings: Settings, room: Room, lulls: _Lulls, connected: set["_Client"]
    ) -> None:
        self._settings = settings
        self._room = room
        self._connected = connected
        self._early: bytes | None = b""  # What has come before the other connection was made.
        self.other = _Server(lulls)
        self.other.other = self

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self._connected.add(self)
        badge = frames.header(badges.HEADER, badges.issue(self._settings.key, _visitor(transport)))
        self.guard = self.other.guard = Guard(self._room, badge, self, self.other)
        self._joining = asyncio.create_task(self._join())

    def data_received(self, data: bytes) -> None:
        if self._early is None:
            self.guard.from_client(data)
        else:
            self._early += data
            self.transport.pause_reading()

    def connection_lost(self, error: Exception | None) -> None:
        self._connected.discard(self)
        self._joining.cancel()
        self.guard.close()

    async def _join(self) -> None:
        try:
            loop = asyncio.get_running_loop()
            await loop.create_unix_connection(lambda: self.other, self._settings.inside)
        except OSError:
            self.transport.abort()
        else:
            early, self._early = self._early, None
            self.transport.resume_reading()
            self.guard.from_client(early or b"")


def _visitor(transport: Any) -> badges.Visitor:
    """As in gRPC, a certificate's common name counts only if it has no other names."""
    certificate = transport.get_extra_info("peercert") or {}
    names = [name for _, name in certificate.get("subjectAltName", ()) if isinstance(name, str)]
    subject = [pair for part in certificate.get("subject", ()) for pair in part]
    names = names or [name for kind, name in subject if kind == "commonName"]
    host, port, *_ = transport.get_extra_info("peername") or ("", 0)
    return badges.Visitor(join_address(host, port), tuple(names))


async def _serve(settings: Settings) -> None:
    loop = asyncio.get_running_loop()
    room, connected = Room(MAX_REQUEST_BYTES, _ROOM_BYTES), set[_Client]()
    lulls = _Lulls(room)
    listener = await loop.create_server(
        lambda: _Client(settings, room, lulls, connected),
        sock=socket.socket(fileno=settings.listener),
        backlog=socket.SOMAXCONN,
        ssl=settings.tls.context() if settings.tls else None,
        ssl_handshake_timeout=_HANDSHAKE_SECONDS if settings.tls else None,
    )
    await loop.run_in_executor(None, os.read, sys.stdin.fileno(), 1)
    listener.close()
    deadline = loop.time() + _LAST_ANSWERS_SECONDS
    while connected and loop.time() < deadline:
        await asyncio.sleep(0.01)


if __name__ == "__main__":
    uvloop.run(_serve(pickle.load(sys.stdin.buffer)))
