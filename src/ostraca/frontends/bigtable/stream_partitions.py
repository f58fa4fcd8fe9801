"""Partitions of a change stream as Google's API has them, and a reader's place in one."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from bisect import bisect_right
from itertools import pairwise
from typing import Self

from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.changes import key_of
from ostraca.model.errors import InvalidArgument
from ostraca.model.ranges import KeyRange, before_end
from ostraca.model.stream_tokens import from_token, to_token


def parse_partition(partition: Proto) -> KeyRange:
    rows = partition.row_range
    if not (rows.HasField("start_key_closed") and rows.HasField("end_key_open")):
        raise InvalidArgument("a partition sets start_key_closed and end_key_open, even if empty")
    if not before_end(rows.start_key_closed, rows.end_key_open):
        raise InvalidArgument("a partition's start_key_closed must be less than its end_key_open")
    return rows.start_key_closed, rows.end_key_open


def partition_message(bounds: KeyRange) -> dict[str, object]:
    return {"row_range": {"start_key_closed": bounds[0], "end_key_open": bounds[1]}}


def divided(bounds: KeyRange, splits: list[bytes]) -> list[KeyRange]:
    return list(pairwise([bounds[0], *splits, bounds[1]]))


class PartitionCursor:
    """Where a read of a partition begins: a position for each of its consecutive parts.

    There are several parts if the reader has joined partitions that it had read unequally far.
    Until it has passed them all, its tokens name each part, so that no change is sent twice.
    """

    def __init__(self, bounds: KeyRange, stream: int, positions: dict[bytes, bytes]) -> None:
        self.bounds = bounds
        self.stream = stream
        self.start = min(positions.values())
        self._keys = list(positions)  # The first of each part.
        self._positions = list(positions.values())

    @classmethod
    def from_tokens(cls, bounds: KeyRange, tokens: list[Proto]) -> Self:
        parts = sorted((parse_partition(each.partition), each.token) for each in tokens)
        starts = [start for (start, _), _ in parts]
        if [part for part, _ in parts] != divided(bounds, starts[1:]) or b"" in starts[1:]:
            raise InvalidArgument("the tokens' partitions must exactly cover the request's")
        streams, positions = set(), {}
        for (start, end), text in parts:
            for key, token in _pieces(text):
                stream, position = from_token(token)
                streams.add(stream)
                if before_end(key, end):
                    positions[max(key, start)] = position
        if len(streams) > 1:
            raise InvalidArgument("the tokens are from different change streams")
        return cls(bounds, streams.pop(), positions)

    def was_sent(self, position: bytes) -> bool:
        if len(self._keys) == 1:
            return False
        return position < self._positions[bisect_right(self._keys, key_of(position)) - 1]

    def token(self, stream: int, reached: bytes) -> str:
        """For a reader that has had all before `reached`. It serves any part of the partition."""
        if len(self._keys) == 1:
            return to_token(stream, reached)
        words, last = [], None
        for key, position in zip(self._keys, self._positions, strict=True):
            if (position := max(position, reached)) != last:
                words += [urlsafe_b64encode(key).decode(), to_token(stream, position)]
            last = position
        return ".".join(words[1:])


def _pieces(text: str) -> list[tuple[bytes, str]]:
    """A token is the first part's, and then each further part's first key and token."""
    words = ["", *text.split(".")]
    try:
        pieces = list(zip(map(urlsafe_b64decode, words[::2]), words[1::2], strict=True))
    except ValueError:
        pieces = []
    if not pieces or any(a[0] >= b[0] for a, b in pairwise(pieces)):
        raise InvalidArgument(f"{text[:60]!r} is not a token of a change stream")
    return pieces
