"""Keeps Ctrl-C from leaving shared state half changed, or a lock held.

Python raises `KeyboardInterrupt` between any two lines of the main thread, also inside the
standard library's own locks. So whatever changes shared state on a caller's thread holds it off.
"""

import _signal  # type: ignore[import-not-found]  # The wrappers in `signal` cost as much as a write.
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from signal import SIGINT
from types import FrameType
from typing import ParamSpec, TypeVar

from ostraca.runtime.context import Context

P = ParamSpec("P")
T = TypeVar("T")

_OTHER_SIGNALS = [number for number in _signal.valid_signals() if number != SIGINT]


@contextmanager
def interrupts_deferred() -> Iterator[Context]:
    """Ctrl-C takes effect when the block ends. Until then it cancels the context, so that long
    work can stop at a safe point."""
    context = Context()
    handler = _signal.getsignal(SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield context
        return
    frames: list[FrameType | None] = []

    def note(number: int, frame: FrameType | None) -> None:
        frames.append(frame)
        context.cancelled = True

    _signal.signal(SIGINT, note)
    try:
        yield context
    finally:
        _signal.signal(SIGINT, handler)
        if frames:
            handler(SIGINT, frames[0])


def has_other_handlers() -> bool:
    """Whether a program's handler of another signal could run on this thread, at any line."""
    in_main = threading.current_thread() is threading.main_thread()
    return in_main and any(map(callable, map(_signal.getsignal, _OTHER_SIGNALS)))


def uninterrupted(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with interrupts_deferred():
            return function(*args, **kwargs)

    return call
