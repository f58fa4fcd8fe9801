"""The server's hold on its door."""

import contextlib
import logging
import os
import pickle
import secrets
import socket
import subprocess
import sys
import threading
from typing import NamedTuple

from ostraca.server.transports.tls import Tls
from ostraca.wire.addresses import listen

_RESTART_SECONDS = 0.5
# Or glibc gives each large buffer back to the kernel, and the next one is faulted in afresh.
_KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": f"{4 << 20}",
    "MALLOC_TRIM_THRESHOLD_": f"{16 << 20}",
}

_log = logging.getLogger(__name__)


class Settings(NamedTuple):
    listener: int  # An inherited descriptor.
    inside: str  # The transport's Unix socket.
    key: str  # For badges.
    tls: Tls | None


class Door:
    """Owns the port, so that callers queue while the process starts, or starts again."""

    def __init__(self, interface: str, port: int, tls: Tls | None, inside: str) -> None:
        if tls is not None:
            tls.context()  # To fail here, if the files are bad.
        self._listener = listen(interface, port)
        # Connections inherit this, so those of machines that have vanished are closed at last.
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.port: int = self._listener.getsockname()[1]
        self.key = secrets.token_hex()
        self._settings = Settings(self._listener.fileno(), inside, self.key, tls)
        self._lock = threading.Lock()  # Keeps a new process from starting after `close`.
        self._closed = threading.Event()
        self._process = self._spawn()
        self._keeper = threading.Thread(target=self._keep, name="door", daemon=True)
        self._keeper.start()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._dismiss()
        self._keeper.join()
        self._listener.close()

    def _spawn(self) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ostraca.server.door.relay"],
            env=_KEEP_FREED_MEMORY | dict(os.environ),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[self._settings.listener],
            start_new_session=True,  # Ctrl-C is for the server, which has answers to send first.
        )
        assert process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(pickle.dumps(self._settings))
        return process

    def _dismiss(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()

    def _keep(self) -> None:
        while True:
            status = self._process.wait()
            self._closed.wait(_RESTART_SECONDS)
            with self._lock:
                if self._closed.is_set():
                    return
                _log.error("the door's process ended with status %d, and is started again", status)
                self._dismiss()
                self._process = self._spawn()
