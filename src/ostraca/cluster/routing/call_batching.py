# Compiled by mypyc.
"""Lets requests to one node share calls, since a call costs as much as a small request does."""

from collections.abc import Callable
from functools import partial
from typing import Any, Final, final

from ostraca.model.limits import MIB
from ostraca.rpc.loop import EventLoop

BATCH_BYTES: Final = MIB


@final
class Outbox:
    """Nothing waits for company: what is added in one turn of a loop leaves at the end of it."""

    def __init__(self, send: Callable[[list[Any]], None]) -> None:
        self._send = send
        self._waiting: dict[EventLoop, list[tuple[Any, int]]] = {}

    def add(self, loop: EventLoop, item: object, size: int) -> None:
        """On the thread of `loop`."""
        waiting = self._waiting.get(loop)
        if waiting is None:
            waiting = self._waiting[loop] = []
            loop.call_soon(partial(self._send_all, loop))
        waiting.append((item, size))

    def _send_all(self, loop: EventLoop) -> None:
        batch: list[Any] = []
        total = 0
        for item, size in self._waiting.pop(loop):
            if total >= BATCH_BYTES:
                self._send(batch)
                batch, total = [], 0
            batch.append(item)
            total += size
        self._send(batch)
