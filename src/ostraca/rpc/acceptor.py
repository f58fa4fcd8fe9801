"""Takes connections from a listening socket, on a loop."""

import logging
import socket
from collections.abc import Callable
from typing import Any

from ostraca.rpc.loop import Loop

_PAUSE_SECONDS = 0.1  # After a failure to accept.

_log = logging.getLogger(__name__)


class Acceptor:
    """Gives `accepted` each new socket and its peer's address. Its methods run on the loop.

    After a failure, such as too many open files, it pauses so that the loop does not spin.
    """

    def __init__(
        self,
        sock: socket.socket,
        loop: Loop,
        accepted: Callable[[socket.socket, Any], None],
        per_turn: int = 1,
    ) -> None:
        self.closed = False
        self._socket = sock
        self._loop = loop
        self._accepted = accepted
        self._per_turn = per_turn

    def watch(self) -> None:
        if not self.closed:
            self._loop.add_reader(self._socket.fileno(), self._accept)

    def close(self) -> None:
        """Closes the socket too."""
        self.closed = True
        self._loop.remove_reader(self._socket.fileno())
        self._socket.close()

    def _accept(self) -> None:
        for _ in range(self._per_turn):
            try:
                sock, address = self._socket.accept()
            except BlockingIOError:
                return
            except ConnectionError:
                continue
            except OSError as error:
                _log.warning("cannot accept a connection: %s", error)
                self._loop.remove_reader(self._socket.fileno())
                self._loop.call_later(_PAUSE_SECONDS, self.watch)
                return
            self._accepted(sock, address)
