"""Pauses between attempts."""

import time


class Backoff:
    """Each pause is a quarter of the time waited so far, within `shortest` and `longest`."""

    def __init__(self, patience: float, shortest: float = 0.004, longest: float = 0.1) -> None:
        self._patience = patience
        self._shortest = shortest
        self._longest = longest
        self._started = time.monotonic()

    def reset(self) -> None:
        """There has been progress."""
        self._started = time.monotonic()

    def is_spent(self) -> bool:
        return time.monotonic() - self._started >= self._patience

    def next_pause(self) -> float:
        return min(max((time.monotonic() - self._started) / 4, self._shortest), self._longest)

    def pause(self) -> bool:
        """Sleep before the next attempt, or return False if patience has run out."""
        if self.is_spent():
            return False
        time.sleep(self.next_pause())
        return True
