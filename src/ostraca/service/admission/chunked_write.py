# Compiled by mypyc.
"""A large write as a series of small ones, between which others' writes can commit."""

import math
from collections.abc import Callable
from functools import partial
from typing import Final, final

from mypy_extensions import i64

from ostraca.model.errors import Error, OutcomeUnknown, Unavailable
from ostraca.model.limits import KIB
from ostraca.model.mutations import RowWrite, Written
from ostraca.runtime.future import Future

# A chunk may delay others by a part of what any commit takes, so slower logs get larger ones.
_USUAL_COMMIT: Final = 0.001
_LARGEST_CHUNK: Final = 256 * KIB


def chunk_end(rows: list[RowWrite], start: i64, most: i64) -> i64:
    end, size = start, i64(0)
    while end < len(rows) and size < most:
        size += rows[end].size()
        end += 1
    return end


@final
class ChunkedWrite:
    """Keeps the promises of `Data.write`: each chunk starts once the last is durable.

    `later` runs a step when it is the profile's turn again. Chunks have about `size` bytes.
    """

    def __init__(
        self,
        write: Callable[[list[RowWrite]], Future[Written]],
        rows: list[RowWrite],
        later: Callable[[Callable[[], None]], None],
        size: i64,
        now: Callable[[], float],
    ) -> None:
        self.answer: Future[Written] = Future()
        self._write = write
        self._rows = rows
        self._later = later
        self._usual_size = self._size = size
        self._now = now
        self._sent_at = 0.0
        self._quickest = math.inf
        self._failures: dict[int, Error] = {}
        self._start: i64 = 0
        self._end: i64 = 0
        self._send()  # If this raises, nothing has been written.

    def _send(self) -> None:
        self._start, self._end = self._end, chunk_end(self._rows, self._end, self._size)
        self._sent_at = self._now()
        self._write(self._rows[self._start : self._end]).add_done_callback(self._settle)

    def _go_on(self) -> None:
        try:
            self._send()
        except Exception as error:
            self._give_up(error)

    def _settle(self, done: Future[Written]) -> None:
        if (cause := done.exception()) is not None:
            self._give_up(cause)
            return
        self._quickest = min(self._quickest, self._now() - self._sent_at)
        slowness = max(1.0, self._quickest / _USUAL_COMMIT)
        self._size = min(int(float(self._usual_size) * slowness), _LARGEST_CHUNK)
        error: Error | None = None
        written = done.result()
        for index, failure in written.failures.items():
            self._failures[self._start + index] = failure
            if isinstance(failure, Unavailable | OutcomeUnknown):
                error = failure  # If it is sent again, no later write must have overtaken it.
        if self._end == len(self._rows):
            written.failures = self._failures
            # Answering frees all the rows, for which the next commit must not wait.
            self._later(partial(self.answer.set_result, written))
        elif error is not None:
            self._leave_rest(error)
        else:
            self._later(self._go_on)

    def _give_up(self, cause: BaseException) -> None:
        if self._start == 0:
            self.answer.set_exception(cause)
            return
        error = cause if isinstance(cause, Error) else OutcomeUnknown(f"internal error: {cause!r}")
        for index in range(self._start, self._end):
            self._failures[index] = error
        self._leave_rest(error)

    def _leave_rest(self, error: Error) -> None:
        unsent = Unavailable(f"not sent: {error}") if isinstance(error, OutcomeUnknown) else error
        written = Written({})
        written.failures = self._failures
        for index in range(self._end, len(self._rows)):
            written.failures[index] = unsent
        self.answer.set_result(written)
