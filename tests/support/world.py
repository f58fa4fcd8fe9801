"""Time and chance under a test's control."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty

from ostraca.runtime.world import RealWorld
from tests.support.waiting import eventually

DAY = 86_400_000_000


class FakeWorld:
    def __init__(self, seed=0):
        self.wall = 20_000 * DAY
        self.elapsed = 0.0
        self._random = random.Random(seed)
        self._waiting = {}  # Each signal, with the time at which its wait ends.

    def advance(self, micros):
        self.wall += micros
        self.elapsed += micros / 1e6
        for signal, end in self._waiting.copy().items():
            if end <= self.elapsed and signal.empty():
                signal.put(None)

    def micros(self):
        return self.wall

    def monotonic(self):
        return self.elapsed

    def wait(self, signal, seconds):
        """Ends when this clock, or the real one, has moved on by `seconds`."""
        self._waiting[signal] = self.elapsed + seconds
        with suppress(Empty):
            signal.get(timeout=seconds)
        del self._waiting[signal]

    def sleep(self, seconds):
        self.advance(round(seconds * 1e6))

    def new_id(self):
        return self._random.randrange(1, 2**63)


class PausableWorld(RealWorld):
    """The real clocks, of a process that a test can hold still."""

    def __init__(self):
        self._frozen = None

    @contextmanager
    def paused(self, after=0.0):
        """No timer fires, and the monotonic clock stands `after` seconds from now."""
        self._frozen = super().monotonic() + after
        try:
            yield
        finally:
            self._frozen = None

    def monotonic(self):
        return self._frozen or super().monotonic()

    def wait(self, signal, seconds):
        while True:
            with suppress(Empty):
                return signal.get(timeout=seconds)
            if not self._frozen:
                return None


def hurried(work, *arguments):
    """Calls `work` with a last argument: a world in which time runs far faster."""
    world = FakeWorld()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work, *arguments, world)
        eventually(lambda: world.advance(2_000_000) or running.done())
    return running.result()
