"""Sums up load by key range, in a bounded number of bands."""

import heapq
from bisect import bisect_left, bisect_right
from itertools import accumulate
from operator import attrgetter

from ostraca.backend.placement import Band


def joined(bands: list[Band], most: int) -> list[Band]:
    """At most `most` bands, in key order, with the same sums. The heaviest load keeps most detail.

    Bands part where their keys first differ, so one seldom spans the gap between two busy ranges.
    """
    bands = sorted(bands, key=attrgetter("start"))
    if len(bands) <= most:
        return bands
    starts = [band.start for band in bands]
    loads = [0.0, *accumulate(band.load for band in bands)]
    whole: list[tuple[int, int]] = []
    heaviest = [(0.0, 0, len(bands))]
    while heaviest and len(whole) + len(heaviest) < most:
        _, first, end = heapq.heappop(heaviest)
        if starts[first] == starts[end - 1]:
            whole.append((first, end))
            continue
        cut = _parting(starts, first, end)
        heapq.heappush(heaviest, (loads[first] - loads[cut], first, cut))
        heapq.heappush(heaviest, (loads[cut] - loads[end], cut, end))
    runs = sorted(whole + [(first, end) for _, first, end in heaviest])
    return [_sum(bands[first:end]) for first, end in runs]


def _parting(keys: list[bytes], first: int, end: int) -> int:
    """The place nearest the middle at which the first byte that these keys differ in changes."""
    low, high = keys[first], keys[end - 1]
    depth = bisect_left(range(len(high) + 1), True, key=lambda size: low[:size] != high[:size])
    middle = (first + end) // 2
    stem = keys[middle][:depth]
    before = bisect_left(keys, stem, first, end)
    after = bisect_right(keys, stem, first, end, key=lambda key: key[:depth])
    return min((at for at in (before, after) if first < at < end), key=lambda at: abs(at - middle))


def _sum(bands: list[Band]) -> Band:
    ends = [band.end for band in bands]
    return Band(
        bands[0].start,
        max(ends) if all(ends) else b"",
        sum(band.reads for band in bands),
        sum(band.writes for band in bands),
        sum(band.load for band in bands),
    )
