"""The objects that make up a node's log, and the mark that says where to find them.

    log/NODE/7          a slot: one record, or the seal
    log/NODE/0-256      a fold: the records of slots 0 to 255

An object is a header, then records that each follow their length. The header's checksum covers
the object's name too, so an object in the wrong place counts as damaged.
"""

import struct
from collections.abc import Sequence

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from ostraca.storage.objects.header import checked_body, with_header

LOGS = "log"

_MAGIC = b"OLOG"
_VERSION = 1
_LENGTH = struct.Struct("<I")

Span = tuple[int, int]  # The first position, and the one after the last.


class Mark(Struct, frozen=True, omit_defaults=True):
    """A log's records from `released` on are in `folds` or, if not there, in their own slots."""

    released: int = 0  # No tablet needs a record before this.
    folds: tuple[Span, ...] = ()
    live: int = 0  # The log's node has deleted no slot from this one on.
    seal: int | None = None


def object_name(log: str, span: Span) -> str:
    first, end = span
    return f"{LOGS}/{log}/{first}" if end == first + 1 else f"{LOGS}/{log}/{first}-{end}"


def span_of(name: str) -> Span:
    """Of an object, given its name within its log's folder."""
    first, _, end = name.partition("-")
    return int(first), int(end) if end else int(first) + 1


def pack(name: str, records: Sequence[bytes]) -> bytes:
    """A seal is a slot with no record."""
    body = [part for record in records for part in (_LENGTH.pack(len(record)), record)]
    return with_header(_MAGIC, _VERSION, body, xxh3_64_intdigest(name.encode()))


def unpack(name: str, data: bytes | None) -> list[bytes]:
    seed = xxh3_64_intdigest(name.encode())
    body = checked_body(f"the log object {name}", data, _MAGIC, _VERSION, seed)
    records, offset = [], 0
    while offset < len(body):
        start = offset + _LENGTH.size
        offset = start + _LENGTH.unpack_from(body, offset)[0]
        records.append(bytes(body[start:offset]))
    return records
