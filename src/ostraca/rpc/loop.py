# Compiled by mypyc.
"""A thread that waits for sockets, timers and the requests of other threads."""

import ctypes
import heapq
import logging
import os
import select
import selectors
import sys
import threading
from collections.abc import Callable
from selectors import EVENT_READ, EVENT_WRITE
from threading import get_ident
from time import monotonic
from typing import Final, Protocol, TypeAlias, final

Callback: TypeAlias = Callable[[], object]

# Unlike `os.write`, this keeps the GIL. So a thread that has many answers, as after a group
# commit, hands them all over before the loop can run, and they leave in one send.
_write_holding_gil: Final = ctypes.PyDLL(None).write

_EVENTS_PER_TURN: Final = 32
_IN: Final = select.POLLIN
_OUT: Final = select.POLLOUT

_log: Final = logging.getLogger(__name__)


class EventLoop(Protocol):
    """What a connection needs of its loop. asyncio's loops fit too."""

    def add_reader(self, fd: int, callback: Callback, /) -> None: ...
    def remove_reader(self, fd: int, /) -> object: ...
    def add_writer(self, fd: int, callback: Callback, /) -> None: ...
    def remove_writer(self, fd: int, /) -> object: ...
    def call_soon(self, callback: Callback, /) -> object: ...
    def call_soon_threadsafe(self, callback: Callback, /) -> object: ...
    def call_later(self, delay: float, callback: Callback, /) -> object: ...
    def is_closed(self) -> bool: ...


_here: Final = threading.local()


def current_loop() -> EventLoop | None:
    """The loop whose callback this thread is running, and on which it can start calls."""
    loop: EventLoop | None = getattr(_here, "loop", None)
    return loop


def set_current_loop(loop: EventLoop | None) -> None:
    """For as long as this thread will not wait for a call that it starts."""
    _here.loop = loop


@final
class Interest:
    """Which of a file's two events a loop is to report. The loop is told only of changes."""

    def __init__(self, loop: EventLoop, fd: int, readable: Callback, writable: Callback) -> None:
        self.reading = False
        self.writing = False
        self._loop = loop
        self._fd = fd
        self._callbacks: tuple[Callback, Callback] | None = (readable, writable)

    def set(self, reading: bool, writing: bool) -> None:
        if self._callbacks is None:
            return
        if reading != self.reading:
            self.reading = reading
            if reading:
                self._loop.add_reader(self._fd, self._callbacks[0])
            else:
                self._loop.remove_reader(self._fd)
        if writing != self.writing:
            self.writing = writing
            if writing:
                self._loop.add_writer(self._fd, self._callbacks[1])
            else:
                self._loop.remove_writer(self._fd)

    def close(self) -> None:
        """Before the file is. Their owner is then freed without waiting for the collector."""
        self.set(False, False)
        self._callbacks = None


@final
class _Watch:
    def __init__(self) -> None:
        self.reader: Callback | None = None
        self.writer: Callback | None = None

    def events(self) -> int:
        return (EVENT_READ if self.reader else 0) | (EVENT_WRITE if self.writer else 0)


@final
class _Poller:
    """The standard selector. Its `select` costs a tenth of a small call, so Linux goes without."""

    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        if sys.platform == "linux":
            assert isinstance(self.selector, selectors.EpollSelector)
            self._epoll = select.epoll.fromfd(os.dup(self.selector.fileno()))
            self._poll = self._epoll.poll

    def wait(self, seconds: float | None) -> list[tuple[int, int]]:
        """Files that are ready, each with its events in the bits of `select.poll`."""
        if sys.platform == "linux":
            ready = self._poll(seconds, _EVENTS_PER_TURN)
        else:
            bits = {EVENT_READ: _IN, EVENT_WRITE: _OUT, EVENT_READ | EVENT_WRITE: _IN | _OUT}
            ready = [(key.fd, bits[events]) for key, events in self.selector.select(seconds)]
        return ready

    def close(self) -> None:
        self.selector.close()
        if sys.platform == "linux":
            self._epoll.close()


@final
class Loop:
    """Other threads may use only `call_soon_threadsafe`, `is_current` and `close`."""

    def __init__(self, name: str) -> None:
        self._woken, self._wake = os.pipe()
        self.at_close: dict[object, Callback] = {}  # By whoever wants to hear of it.
        self._poller = _Poller()
        self._watches: dict[int, _Watch] = {}
        self._ready: list[Callback] = []
        self._timers: list[tuple[float, int, Callback]] = []  # A heap.
        self._timers_made = 0
        self._asleep = False
        self._closed = False
        self._ident = 0
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self.add_reader(self._woken, self._empty_pipe)
        self._thread.start()

    def __del__(self) -> None:
        """Not at `close`, after which a late waker might write to some other file."""
        os.close(self._woken)
        os.close(self._wake)

    def is_current(self) -> bool:
        return get_ident() == self._ident

    def is_closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        """After the callbacks that are already due. Later ones are dropped."""
        self.call_soon_threadsafe(self._stop)
        self._thread.join()

    def call_soon(self, callback: Callback) -> None:
        self._ready.append(callback)

    def call_soon_threadsafe(self, callback: Callback) -> None:
        if not self._closed:
            self._ready.append(callback)
            if self._asleep:
                self._asleep = False
                _write_holding_gil(self._wake, b"!", 1)

    def call_later(self, delay: float, callback: Callback) -> None:
        self._timers_made += 1
        heapq.heappush(self._timers, (monotonic() + delay, self._timers_made, callback))

    def add_reader(self, fd: int, callback: Callback) -> None:
        self._change(fd, EVENT_READ, callback)

    def remove_reader(self, fd: int) -> None:
        self._change(fd, EVENT_READ, None)

    def add_writer(self, fd: int, callback: Callback) -> None:
        self._change(fd, EVENT_WRITE, callback)

    def remove_writer(self, fd: int) -> None:
        self._change(fd, EVENT_WRITE, None)

    def _change(self, fd: int, event: int, callback: Callback | None) -> None:
        watch = self._watches.setdefault(fd, _Watch())
        before = watch.events()
        if event == EVENT_READ:
            watch.reader = callback
        else:
            watch.writer = callback
        if not watch.events():
            del self._watches[fd]
            if before:
                self._poller.selector.unregister(fd)
        elif before:
            self._poller.selector.modify(fd, watch.events())
        else:
            self._poller.selector.register(fd, watch.events())

    def _run(self) -> None:
        self._ident = get_ident()
        set_current_loop(self)
        while not self._closed:
            self._poll()
            while self._timers and self._timers[0][0] <= monotonic():
                self._ready.append(heapq.heappop(self._timers)[2])
            self._run_ready()
            self._run_ready()  # What those have written is sent without another poll.
        for callback in list(self.at_close.values()):
            _call(callback)
        self._poller.close()
        self._watches.clear()
        self._timers.clear()

    def _poll(self) -> None:
        self._asleep = True
        timeout: float | None = None
        if self._ready:
            self._asleep, timeout = False, 0.0
        elif self._timers:
            timeout = max(self._timers[0][0] - monotonic(), 0.0)
        events = self._poller.wait(timeout)
        self._asleep = False
        for fd, happened in events:
            watch = self._watches.get(fd)
            if watch is None:  # An earlier callback has closed it.
                continue
            # Any other event is an error, which both are to find.
            if happened != _OUT and watch.reader is not None:
                _call(watch.reader)
            if happened != _IN and watch.writer is not None:
                _call(watch.writer)

    def _run_ready(self) -> None:
        if count := len(self._ready):
            due = self._ready[:count]
            del self._ready[:count]
            for callback in due:
                _call(callback)

    def _empty_pipe(self) -> None:
        os.read(self._woken, 256)

    def _stop(self) -> None:
        self._closed = True


def _call(callback: Callback) -> None:
    try:
        callback()
    except Exception:
        _log.exception("a callback of the network loop failed")
