"""Compares two tables in constant memory, even if their keys are in different orders.

Rows are hashed into buckets by key. Only if some buckets differ are both tables read again, to
name the rows in them.
"""

import threading
import time
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from ostraca.integrations.copying.copier import Report
from ostraca.integrations.copying.places import Place
from ostraca.integrations.copying.ranges import estimate, plan_ranges, read_ranges
from ostraca.integrations.copying.rows import RowCopy, digests, fit_times
from ostraca.integrations.milliseconds import Milliseconds, SameMillisecond
from ostraca.model.gc import clauses
from ostraca.model.layout import Layout

_BUCKETS = 1 << 18
_MOST_NAMED = 1000  # Buckets whose rows are named.
_HOUR = 3_600_000_000


@dataclass
class Compared:
    rows: int  # In the source.
    # Keys, and for each "missing" from the copy, "extra" in it, or "different".
    differences: list[tuple[bytes, str]]
    more: bool  # There are differences beyond these, or the tables changed between the passes.


def compare(
    source: Place,
    target: Place,
    names: tuple[str, str],
    workers: int,
    same_millisecond: SameMillisecond,
    report: Report,
) -> Compared:
    """Cells that the source's GC rules exclude do not count: a system may show them or not."""
    schema = source.describe(names[0]).schema
    in_millis = target.describe(names[1]).schema.granularity == "millis"
    # Nor do those that will expire so soon that one side might be read before, and one after.
    ages = [age for family in schema.families for _, age in clauses(family.gc) if age]
    now = time.time_ns() // 1000 + min([_HOUR, *(age // 10 for age in ages)])
    layout, lock = Layout(schema), threading.Lock()

    def read(side: int, note: Callable[[bytes, int], None]) -> int:
        def take(rows: list[RowCopy]) -> None:
            if in_millis and same_millisecond != "stop":
                fit_times(rows, Milliseconds(same_millisecond))
            elif in_millis:  # Versions that share a millisecond then show as a difference.
                fit_times(rows, Milliseconds("shift"))
            with lock:
                for key, digest in digests(rows, layout, now):
                    note(key, digest)

        place = (source, target)[side]
        ranges = plan_ranges(place, names[side])
        read_ranges(place, names[side], ranges, workers, take, lambda: report(*estimate(ranges)))
        return estimate(ranges)[0]

    buckets = array("Q", bytes(8 * _BUCKETS))

    def toggle(key: bytes, digest: int) -> None:
        buckets[hash(key) % _BUCKETS] ^= digest

    rows = read(0, toggle)
    read(1, toggle)
    unequal = _BUCKETS - buckets.count(0)
    if not unequal:
        return Compared(rows, [], False)
    chosen = set(islice((index for index, value in enumerate(buckets) if value), _MOST_NAMED))

    def in_chosen(side: int) -> dict[bytes, int]:
        found: dict[bytes, int] = {}

        def keep(key: bytes, digest: int) -> None:
            if hash(key) % _BUCKETS in chosen:
                found[key] = digest

        read(side, keep)
        return found

    ours, theirs = in_chosen(0), in_chosen(1)
    differences = [
        (key, "extra" if key not in ours else "missing" if key not in theirs else "different")
        for key in sorted(ours.keys() | theirs.keys())
        if ours.get(key) != theirs.get(key)
    ]
    return Compared(rows, differences, unequal > len(chosen) or not differences)
