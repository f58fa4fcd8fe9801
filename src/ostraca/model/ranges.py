# Compiled by mypyc.
"""Ranges of stored row keys."""

from bisect import bisect_left, bisect_right
from typing import Final, TypeAlias

from librt.strings import read_u64_be
from mypy_extensions import i64

# From the first key up to, and not including, the second. An empty second key means no end.
KeyRange: TypeAlias = tuple[bytes, bytes]

EVERYTHING: Final[KeyRange] = (b"", b"")


def compare(content: bytes, start: i64, end: i64, key: bytes) -> i64:
    """Negative, zero or positive, as `content[start:end]` is below, at or above `key`."""
    common = min(end - start, i64(len(key)))
    done: i64 = 0
    while done + 8 <= common:
        own, other = read_u64_be(content, start + done), read_u64_be(key, done)
        if own != other:
            return i64(-1) if own < other else i64(1)
        done += 8
    while done < common:
        if content[start + done] != key[done]:
            return i64(content[start + done]) - i64(key[done])
        done += 1
    return end - start - len(key)


def is_below(key: bytes, other: bytes) -> bool:
    """Faster than `<`, where both sides are compiled."""
    return compare(key, 0, len(key), other) < 0


def single_key(key: bytes) -> KeyRange:
    return (key, key + b"\0")


def is_single_key(start: bytes, end: bytes) -> bool:
    return len(end) == len(start) + 1 and end[len(start)] == 0 and end.startswith(start)


def with_prefix(prefix: bytes) -> KeyRange:
    stem = prefix.rstrip(b"\xff")
    return (prefix, stem[:-1] + bytes([stem[-1] + 1]) if stem else b"")


def before_end(key: bytes, end: bytes) -> bool:
    return len(end) == 0 or is_below(key, end)


def contains(bounds: KeyRange, key: bytes) -> bool:
    return not is_below(key, bounds[0]) and before_end(key, bounds[1])


def intersect(a: KeyRange, b: KeyRange) -> KeyRange | None:
    start = a[0] if is_below(b[0], a[0]) else b[0]
    end = a[1] if len(a[1]) > 0 and before_end(a[1], b[1]) else b[1]
    return (start, end) if before_end(start, end) else None


def overlap(left: list[KeyRange], right: list[KeyRange]) -> list[KeyRange]:
    """The keys that are in both of two sorted lists of disjoint ranges."""
    both: list[KeyRange] = []
    i = j = 0
    while i < len(left) and j < len(right):
        if (common := intersect(left[i], right[j])) is not None:
            both.append(common)
        if left[i][1] and before_end(left[i][1], right[j][1]):
            i += 1
        else:
            j += 1
    return both


def subtract(a: KeyRange, b: KeyRange) -> list[KeyRange]:
    """What is left of `a` on either side of `b`."""
    below = intersect(a, (b"", b[0])) if b[0] else None
    above = intersect(a, (b[1], b"")) if b[1] else None
    return [part for part in (below, above) if part is not None]


def union(ranges: list[KeyRange]) -> list[KeyRange]:
    """The same keys as sorted, disjoint ranges."""
    if len(ranges) < 2:
        return ranges
    merged: list[KeyRange] = []
    for start, end in sorted(ranges):
        if not merged or not before_end(start, merged[-1][1]):
            merged.append((start, end))
        elif merged[-1][1] and before_end(merged[-1][1], end):
            merged[-1] = (merged[-1][0], end)
    return merged


def locate(starts: list[bytes], ends: list[bytes], key: bytes, below: bool = False) -> i64:
    """Which of some sorted, disjoint ranges holds `key`, or -1 if none does.

    With `below`, `key` is the end of a range, and the keys just below it are looked for.
    """
    index: i64
    if not below:
        index = bisect_right(starts, key) - 1
        return index if index >= 0 and before_end(key, ends[index]) else i64(-1)
    index = (bisect_left(starts, key) if key else len(starts)) - 1
    if index >= 0 and (not ends[index] or (len(key) > 0 and not is_below(ends[index], key))):
        return index
    return -1
