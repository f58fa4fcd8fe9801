"""Time and chance under a test's control."""

import random
from contextlib import suppress
from queue import Empty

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

    def new_id(self):
        return self._random.randrange(1, 2**63)
