"""Reads a table by key range on several threads, each of which goes on after a passing failure."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing

from msgspec import Struct

from ostraca.integrations.copying.places import Place
from ostraca.integrations.copying.rows import RowCopy, count_cells
from ostraca.model.errors import Conflict, OutcomeUnknown, Unavailable

_MOST_RANGES = 128
_PATIENCE = 60.0  # Seconds of failures, with no row in between, after which a range is given up.


class RangeProgress(Struct):
    """Rows from `start` up to `end`. Those up to and including `last` have been dealt with."""

    start: bytes
    end: bytes
    last: bytes = b""
    done: bool = False
    rows: int = 0
    cells: int = 0


def plan_ranges(place: Place, table: str) -> list[RangeProgress]:
    keys = place.split_keys(table)
    step = len(keys) // _MOST_RANGES + 1
    keys = keys[step - 1 :: step]
    return [RangeProgress(*bounds) for bounds in zip([b"", *keys], [*keys, b""], strict=True)]


def estimate(ranges: list[RangeProgress]) -> tuple[int, int | None]:
    """How many rows have been read and, once some range shows its size, how many there may be."""
    finished = [each.rows for each in ranges if each.done]
    usual = sum(finished) // len(finished) if finished else None
    read = sum(each.rows for each in ranges)
    return read, usual and sum(r.rows if r.done else max(r.rows, usual) for r in ranges)


def read_ranges(
    place: Place,
    table: str,
    ranges: list[RangeProgress],
    workers: int,
    take: Callable[[list[RowCopy]], None],
    report: Callable[[], None],
) -> None:
    """Give `take` every row once, or again if it raised. This thread calls `report` meanwhile."""
    stopping = threading.Event()

    def read_on(part: RangeProgress) -> None:
        # No key is known to follow another in every order, so the last is read again.
        with closing(place.read(table, part.last or part.start, part.end)) as batches:
            for rows in batches:
                if stopping.is_set():
                    return
                if rows := rows[1:] if rows[0].key == part.last else rows:
                    take(rows)
                    part.last = rows[-1].key
                    part.rows += len(rows)
                    part.cells += count_cells(rows)
        part.done = True

    def read_patiently(part: RangeProgress) -> None:
        reached, waited = part.last, 0.0
        while not part.done and not stopping.is_set():
            began = time.monotonic()
            try:
                read_on(part)
            except (Unavailable, OutcomeUnknown, Conflict):
                waited = 0.0 if part.last != reached else waited + time.monotonic() - began
                if waited >= _PATIENCE:
                    raise
                reached, pause = part.last, min(0.1 + waited, 5.0)
                stopping.wait(pause)
                waited += pause

    with ThreadPoolExecutor(workers, "ostraca-copy") as pool:
        try:
            pending = {pool.submit(read_patiently, part) for part in ranges}
            while pending:
                ended, pending = wait(pending, 0.5, FIRST_EXCEPTION)
                for each in ended:
                    each.result()
                report()
        finally:
            stopping.set()
