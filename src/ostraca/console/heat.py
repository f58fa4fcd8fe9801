"""Lays a table's load history out on a grid: time across, keys down."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from math import ceil, log
from operator import itemgetter

from ostraca.backend.placement import Band, Frame

ROWS = 48
SHADES = 9

_MOST_COLUMNS = 90
_FADES_AT = 1 / 200  # Of the peak: what is lighter gets the darkest shade.


@dataclass(frozen=True)
class Patch:
    """Some cells of one column, whose load lies on the same rows."""

    first: bytes
    last: bytes  # Empty if they go on to the table's end.
    rates: dict[int, float]  # Mean rates, by row of the grid.


@dataclass(frozen=True)
class Heat:
    times: list[int]  # Of each column's last frame.
    keys: list[bytes]  # The last known key at or before each row's top.
    columns: list[list[Patch]]
    borders: list[float]  # Where tablets start, from 0 at the top to 1 at the bottom.
    peak: float

    def shade(self, rate: float) -> int:
        """From 1 to `SHADES`, on a logarithmic scale."""
        return max(1, ceil(SHADES * (1 - log(rate / self.peak) / log(_FADES_AT))))


def lay_out(frames: list[Frame], tablet_starts: list[bytes], measure: str) -> Heat:
    """`measure` names the field of a band to show."""
    bounds = {key for frame in frames for band in frame.bands for key in (band.start, band.last)}
    keys = sorted(bounds.union(tablet_starts) - {b""})
    places = _places(keys) | {b"": 0.0}
    step = max(1, ceil(len(frames) / _MOST_COLUMNS))
    groups = [frames[at : at + step] for at in range(0, len(frames), step)]
    columns = [_column(group, places, measure) for group in groups]
    known, tops = [b"", *keys], [places[key] for key in keys]
    return Heat(
        [group[-1].time for group in groups],
        [known[bisect_right(tops, row / ROWS)] for row in range(ROWS)],
        columns,
        [places[key] for key in tablet_starts if key],
        max((max(patch.rates.values()) for column in columns for patch in column), default=0.0),
    )


def _column(frames: list[Frame], places: dict[bytes, float], measure: str) -> list[Patch]:
    cells: defaultdict[int, list[tuple[float, Band]]] = defaultdict(list)
    for band in (band for frame in frames for band in frame.bands):
        if rate := getattr(band, measure) / len(frames):
            top, bottom = places[band.start], places[band.last] if band.end else 1.0
            for row, share in _shares(top * ROWS, bottom * ROWS):
                cells[row].append((rate * share, band))
    patches: dict[tuple[bytes, bytes], Patch] = {}
    for row, parts in cells.items():
        # A cell leads to what makes it bright, and not to the cold rows that share it.
        least = max(rate for rate, _ in parts) / 8
        bright = [band for rate, band in parts if rate >= least]
        lasts = [band.last for band in bright]
        span = min(band.start for band in bright), max(lasts) if all(lasts) else b""
        patches.setdefault(span, Patch(*span, {})).rates[row] = sum(rate for rate, _ in parts)
    return list(patches.values())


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


def _shares(top: float, bottom: float) -> list[tuple[int, float]]:
    """The rows of the grid between these heights, each with its part of them."""
    first = min(int(top), ROWS - 1)
    if bottom <= first + 1:
        return [(first, 1.0)]
    rows = range(first, min(ceil(bottom), ROWS))
    return [(row, (min(bottom, row + 1) - max(top, row)) / (bottom - top)) for row in rows]
