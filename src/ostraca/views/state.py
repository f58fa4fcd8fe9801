"""The rows of a view's state table. docs/formats.md describes them."""

from hashlib import blake2b
from typing import Any, Final

from msgspec import Struct, field
from msgspec.msgpack import Decoder, Encoder

from ostraca.backend.data import Data
from ostraca.backend.pager import Pager
from ostraca.catalog.tables import TableEntry
from ostraca.model.changes import position_at
from ostraca.model.filters import PASS_ALL, ColumnRange
from ostraca.model.limits import MAX_KEY_BYTES
from ostraca.model.packed_row import unpack
from ostraca.model.ranges import KeyRange, single_key
from ostraca.model.schema import AddFamily, Schema

FAMILY: Final = "s"
SCHEMA: Final = Schema().changed(AddFamily(FAMILY))

# The first byte of a row's key says what it is.
CHECKPOINT: Final = b"c"
GROUP_NODES: Final = b"g"
SOURCE_ROWS: Final = b"r"
TIMERS: Final = b"t"
# Every row has its value under the empty qualifier. The checkpoint's may also have this one.
REDO: Final = b"redo"

DIGEST_BYTES: Final = 16
LONG_KEY_BYTES: Final = MAX_KEY_BYTES - DIGEST_BYTES - 1


class ViewCheckpoint(Struct, frozen=True):
    """The view is right for every row that has not changed from `position` on, unless a `scan`
    has yet to reach the row, or a timer for it is due."""

    stream: int
    position: bytes
    revision: int  # See `Dependent`.
    scan: bytes | None
    scan_began: int
    left_out: int = 0  # Rows and groups on which the query fails.
    reason: str = ""  # The last such failure.


class SourceRow(Struct, array_like=True, gc=False, omit_defaults=True):
    """What the view has from one row of its table."""

    places: list[tuple[bytes, int]]
    digest: int  # Of what it gave to them.
    timer: int = 0
    failed: bool = False
    key: bytes = b""  # If it is too long to be in the key of this row.


class GroupNode(Struct, array_like=True, gc=False):
    """See `GroupTrees`. A state of None stands for aggregates that could not be merged."""

    members: dict[bytes, Any] = field(default_factory=dict)
    children: dict[int, Any] = field(default_factory=dict)
    # Of a root.
    keys: list[Any] = field(default_factory=list)
    failed: bool = False


class ViewWrite(Struct, array_like=True, gc=False):
    key: bytes
    version: int  # As in `Place`.
    erases: bool  # Whether there is anything in that place yet.
    timestamp: int
    cells: list[tuple[str, bytes, bytes]]


class RedoRecord(Struct, array_like=True):
    """All the writes of one step. Each sets or deletes, so they can be applied again."""

    view: list[ViewWrite]
    state: dict[bytes, bytes]  # An empty value deletes the row.
    fired: list[bytes]  # The keys of timers.
    checkpoint: ViewCheckpoint


encode: Final = Encoder().encode
decode_checkpoint: Final = Decoder(ViewCheckpoint).decode
decode_source_row: Final = Decoder(SourceRow).decode
decode_node: Final = Decoder(GroupNode).decode
decode_redo: Final = Decoder(RedoRecord).decode


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=DIGEST_BYTES).digest()


def timer_key(due: int, row: bytes) -> bytes:
    return TIMERS + position_at(due) + digest(row)


def timers_before(time: int) -> KeyRange:
    return (TIMERS, TIMERS + position_at(time))


def read_checkpoint(data: Data, state: TableEntry, qualifier: bytes = b"") -> bytes:
    column = ColumnRange(FAMILY, qualifier, qualifier + b"\0")
    rows = Pager(data, state, [single_key(CHECKPOINT)], column).next().rows
    return unpack(rows[0])[0].value if rows else b""


def read_range(data: Data, state: TableEntry, bounds: KeyRange, limit: int) -> dict[bytes, bytes]:
    pager = Pager(data, state, [bounds], PASS_ALL, limit=limit)
    values: dict[bytes, bytes] = {}
    while not pager.done():
        page = pager.next()
        values |= {k: unpack(row)[0].value for k, row in zip(page.keys, page.rows, strict=True)}
    return values
