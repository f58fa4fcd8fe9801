"""Lays a table's load history out on a grid: time across, keys down."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import groupby
from math import ceil, log
from operator import itemgetter

from ostraca.backend.placement import Frame

ROWS = 48
SHADES = 9

_MOST_COLUMNS = 90
_FADES_AT = 1 / 200  # Of the peak: what is lighter gets the darkest shade.


@dataclass(frozen=True)
class Heat:
    times: list[int]  # Of each column's last frame.
    keys: list[bytes]  # The last known key at or before each row's top.
    columns: list[list[float]]  # Each row's mean rate.
    borders: list[float]  # Where tablets start, from 0 at the top to 1 at the bottom.
    peak: float

    def shade(self, rate: float) -> int:
        """From 1 to `SHADES`, on a logarithmic scale."""
        return max(1, ceil(SHADES * (1 - log(rate / self.peak) / log(_FADES_AT))))


def lay_out(frames: list[Frame], tablet_starts: list[bytes], measure: str) -> Heat:
    """`measure` names the field of a band to show."""
    bounds = {key for frame in frames for band in frame.bands for key in (band.start, band.end)}
    keys = sorted(bounds.union(tablet_starts) - {b""})
    places = _places(keys) | {b"": 0.0}
    step = max(1, ceil(len(frames) / _MOST_COLUMNS))
    groups = [frames[at : at + step] for at in range(0, len(frames), step)]
    columns = []
    for group in groups:
        column = [0.0] * ROWS
        for band in (band for frame in group for band in frame.bands):
            top, bottom = places[band.start], places[band.end] if band.end else 1.0
            _spread(column, top * ROWS, bottom * ROWS, getattr(band, measure) / len(group))
        columns.append(column)
    # A band may end just after a key, which is not the name of any row.
    starts = {band.start for frame in frames for band in frame.bands}.union(tablet_starts)
    known = sorted(starts | {b""})
    tops = [places[key] for key in known[1:]]
    return Heat(
        [group[-1].time for group in groups],
        [known[bisect_right(tops, row / ROWS)] for row in range(ROWS)],
        columns,
        [places[key] for key in tablet_starts if key],
        max((max(column) for column in columns), default=0.0),
    )


def _places(keys: list[bytes]) -> dict[bytes, float]:
    """A height from 0 to 1 for each of the sorted keys.

    Load is sampled most densely where it is heavy, so even spacing would make every table look
    evenly loaded. Instead, keys that share a prefix share its height, divided equally by the
    byte that follows.
    """
    places = {}
    pending = [(keys, 0.0, 1.0)] if keys else []
    while pending:
        group, top, height = pending.pop()
        if len(group) == 1:
            places[group[0]] = top + height / 2
            continue
        depth = 0
        while group[0][depth : depth + 1] == group[-1][depth : depth + 1]:
            depth += 1
        parts = [list(part) for _, part in groupby(group, itemgetter(slice(depth, depth + 1)))]
        height /= len(parts)
        pending += [(part, top + at * height, height) for at, part in enumerate(parts)]
    return places


def _spread(column: list[float], top: float, bottom: float, rate: float) -> None:
    first = min(int(top), ROWS - 1)
    if bottom <= first + 1:
        column[first] += rate
        return
    for row in range(first, min(ceil(bottom), ROWS)):
        column[row] += rate * (min(bottom, row + 1) - max(top, row)) / (bottom - top)
