# Compiled by mypyc.
"""The threads for steps that may wait. They are a call's lane until admission gives it one."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ostraca.server.calls import Lane


class Threads(Lane):
    def __init__(self, count: int = 64) -> None:
        self._pool = ThreadPoolExecutor(count, "worker")

    def compute(self, step: Callable[..., None], *arguments: Any) -> None:
        self.wait(step, *arguments)

    def wait(self, step: Callable[..., None], *arguments: Any) -> None:
        with contextlib.suppress(RuntimeError):  # Closed.
            self._pool.submit(step, *arguments)

    def close(self) -> None:
        """Steps that have not begun may be dropped."""
        self._pool.shutdown(wait=False, cancel_futures=True)
