"""Time and chance, passed in so that tests can control them."""

import random
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Protocol


class World(Protocol):
    def micros(self) -> int:
        """The wall clock, which may step in either direction."""

    def monotonic(self) -> float:
        """Seconds on a clock that does not step."""

    def wait(self, signal: SimpleQueue[None], seconds: float) -> None:
        """Take an item from `signal`, or give up once `seconds` have passed."""

    def sleep(self, seconds: float) -> None:
        """Return once both clocks have moved on by `seconds`."""

    def new_id(self) -> int:
        """A positive 62-bit number that nobody has drawn before."""


class RealWorld:
    _random = random.SystemRandom()

    def micros(self) -> int:
        return time.time_ns() // 1000

    def monotonic(self) -> float:
        return time.monotonic()

    def wait(self, signal: SimpleQueue[None], seconds: float) -> None:
        with suppress(Empty):
            signal.get(timeout=seconds)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def new_id(self) -> int:
        return self._random.randrange(1, 2**62)  # Compiled code keeps these unboxed.
