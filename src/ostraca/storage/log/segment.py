"""How records lie in a segment of the local log. docs/formats.md has the layout."""

import re
import struct
from collections.abc import Iterator

from msgspec import Struct
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from ostraca.model.errors import DataDamaged

VERSION = 1

_FIELDS = struct.Struct("<QHQQQ")  # Salt, version, position, the record's length and checksum.
HEADER_SIZE = _FIELDS.size + 4


class Segment(Struct, frozen=True):
    """One file of the log. The catalog lists them, so that a missing one is noticed."""

    first: int  # The position of its first record.
    salt: int  # Starts each frame, and tells frames from the bytes that users write.
    size: int = 0  # The file has it from the start, so one that is shorter has been cut.
    end: int | None = None  # Once it is sealed, the position after its last record.

    @classmethod
    def named(cls, name: str) -> "Segment | None":
        match = re.fullmatch(r"([0-9a-f]{16})-([0-9a-f]{16})\.log", name)
        return match and cls(int(match[1], 16), int(match[2], 16))

    @property
    def name(self) -> str:
        return f"{self.first:016x}-{self.salt:016x}.log"


def frame_header(segment: Segment, position: int, record: bytes) -> bytes:
    """With no record, it is a mark that only says that all before `position` was synced."""
    fields = _FIELDS.pack(segment.salt, VERSION, position, len(record), xxh3_64_intdigest(record))
    return fields + xxh32_intdigest(fields).to_bytes(4, "little")


def read_frames(segment: Segment, data: bytes) -> Iterator[tuple[int, bytes]]:
    """A segment's records with their positions, without a torn one at the end.

    No frame is written until the one before is synced. So a bad frame was acknowledged if a
    later one exists, or if the segment was sealed after it.
    """
    position, at = segment.first, 0
    while position != segment.end and (header := _header(segment, data, at)):
        found, length, checksum = header
        record = data[at + HEADER_SIZE : at + HEADER_SIZE + length]
        if found != position or not record or xxh3_64_intdigest(record) != checksum:
            break
        yield position, record
        position, at = position + 1, at + HEADER_SIZE + length
    later = (header[0] > position for _, header in _headers(segment, data, at))
    if position != segment.end and (segment.end or len(data) < segment.size or any(later)):
        raise DataDamaged(
            f"log segment {segment.name} is damaged at byte {at}, where it held acknowledged "
            "writes to any table and row. Run `ostraca check`"
        )


def _header(segment: Segment, data: bytes, at: int) -> tuple[int, int, int] | None:
    fields = data[at : at + _FIELDS.size]
    checksum = data[at + _FIELDS.size : at + HEADER_SIZE]
    if checksum != xxh32_intdigest(fields).to_bytes(4, "little"):
        return None
    salt, version, position, length, record_checksum = _FIELDS.unpack(fields)
    return (
        (position, length, record_checksum) if (salt, version) == (segment.salt, VERSION) else None
    )


def whole_frames(segment: Segment, data: bytes) -> Iterator[tuple[int, bytes]]:
    """For a repair: each frame that can be found. The record is empty unless it is whole."""
    for at, (position, length, checksum) in _headers(segment, data, 0):
        record = data[at + HEADER_SIZE : at + HEADER_SIZE + length]
        if segment.end is None or position < segment.end:
            yield position, record if xxh3_64_intdigest(record) == checksum else b""


def _headers(segment: Segment, data: bytes, at: int) -> Iterator[tuple[int, tuple[int, int, int]]]:
    salt = segment.salt.to_bytes(8, "little")
    while (at := data.find(salt, at)) >= 0:
        if header := _header(segment, data, at):
            yield at, header
        at += 1
