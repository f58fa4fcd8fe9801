"""Work that a thread of its own does again and again."""

import logging
import threading
from collections.abc import Callable
from queue import SimpleQueue

from ostraca.model.errors import Error, Unavailable
from ostraca.runtime.world import World

_logger = logging.getLogger(__name__)

_PAUSE_AFTER_FAILURE = 0.5


class Stopped(Unavailable):
    """The process is closing, and has given up the work."""


class PeriodicTask:
    """Calls `work` every `period` seconds, when woken, and again while it returns true.

    It has a thread of its own. An error is logged, unless it is the same as the last.
    """

    def __init__(self, name: str, work: Callable[[], object], period: float, world: World) -> None:
        self.period = period
        self.failure = ""  # Why the last round failed, if it did.
        self._name = name
        self._work = work
        self._world = world
        self._stopping = False
        # Queues, because Ctrl-C in the middle of `Event.set` can leave its lock held.
        self._woken: SimpleQueue[None] = SimpleQueue()
        self._stopped: SimpleQueue[None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=f"ostraca-{name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        if self._woken.empty():
            self._woken.put(None)

    def stop(self, wait: bool = True) -> None:
        """With `wait`, return only once the round that is under way has ended."""
        self._stopping = True
        self._woken.put(None)
        self._stopped.put(None)
        if wait and self._thread.is_alive() and threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        while True:
            self._world.wait(self._woken, self.period)
            if self._stopping:
                return
            try:
                if self._work():
                    self.wake()
                self.failure = ""
            except Exception as error:
                ending = isinstance(error, Stopped) or self._stopping
                if str(error) != self.failure and not ending:
                    unforeseen = not isinstance(error, Error)
                    _logger.error("%s failed: %s", self._name, error, exc_info=unforeseen)
                self.failure = str(error) or repr(error)
                self._world.wait(self._stopped, min(self.period, _PAUSE_AFTER_FAILURE))
