# Compiled by mypyc.
"""Keeps Ctrl-C from leaving shared state half changed, or a lock held.

Python raises `KeyboardInterrupt` between any two lines of the main thread, also inside the
standard library's own locks. So whatever changes shared state on a caller's thread holds it off.
"""

import _signal  # type: ignore[import-not-found]  # The wrappers in `signal` cost as much as a write.
import os
import threading
from collections.abc import Callable
from functools import wraps
from signal import SIGINT
from typing import Any, Final, ParamSpec, TypeVar, final

from ostraca.runtime.context import Context

P = ParamSpec("P")
T = TypeVar("T")

_OTHER_SIGNALS: Final = [number for number in _signal.valid_signals() if number != SIGINT]
_get_handler: Final = _signal.getsignal
_set_handler: Final = _signal.signal
_this_thread: Final = threading.get_ident
_main_thread: Final = [threading.main_thread().ident]


@final
class InterruptsDeferred:
    """Ctrl-C takes effect when the block ends. Until then it cancels the context, so that long
    work can stop at a safe point."""

    def __init__(self) -> None:
        self._context = Context()
        self._handler: Any = None
        self._interrupted = False  # Others may cancel the context too.
        self._frame: object = None  # In which the first one came.

    def __enter__(self) -> Context:
        if _in_main_thread() and callable(handler := _get_handler(SIGINT)):
            _set_handler(SIGINT, self._note)
            self._handler = handler
        return self._context

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._handler is not None:
            _set_handler(SIGINT, self._handler)
            if self._interrupted:
                self._handler(SIGINT, self._frame)

    def _note(self, number: int, frame: object) -> None:
        self._frame = self._frame or frame
        self._interrupted = self._context.cancelled = True


def has_other_handlers() -> bool:
    """Whether a program's handler of another signal could run on this thread, at any line."""
    return _in_main_thread() and any(map(callable, map(_get_handler, _OTHER_SIGNALS)))


def uninterrupted(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with InterruptsDeferred():
            return function(*args, **kwargs)

    return call


def _in_main_thread() -> bool:
    return _this_thread() == _main_thread[0]


def _after_fork() -> None:
    _main_thread[0] = _this_thread()


os.register_at_fork(after_in_child=_after_fork)
