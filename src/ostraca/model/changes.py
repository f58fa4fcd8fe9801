# Compiled by mypyc.
"""The changes in a table's stream, and their positions in it.

A *position* is a commit time, as eight big-endian bytes, followed by a stored row key. Positions
sort in the order of the stream, and name no node, tablet or log.

A *packed change* is what one write did to one row. It has the entries of a packed row, but in the
order of the request, and with a kind in the upper half of their flags. `SET` is zero, so the packed
row of a write that only sets cells is its packed change too.
"""

from typing import Final, final

from librt.strings import BytesWriter, read_i64_be, write_i64_be, write_u32_le
from mypy_extensions import i64, mypyc_attr

from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import (
    DELETE_CELLS,
    DELETE_FAMILY,
    DELETE_ROW,
    SET,
    Mutation,
    pack_int,
    unpack_int,
)
from ostraca.model.packed_row import PackedRowReader, PackedRowWriter, precedes

TIME_BYTES: Final = 8

# Where a read may start, besides a position.
OLDEST: Final = b""
LATEST: Final = b"\xff"

# Kinds of entry that are not mutations. Readers skip those that they do not know.
_FIRST_NOTE: Final = 11
# Comes first, if the change is from another site. It has the origin and the time of its stamp, and
# for its value the length of what that site sent. The rest puts back what later changes wrote.
ARRIVED: Final = 12
TOKEN: Final = 13  # The qualifier is the write's idempotency token.
TOTAL: Final = 14  # The cell as the entry before, an input to an aggregate, left it.
COLLECTED: Final = 15  # Comes first, if a GC rule made the change.

_KIND_SHIFT: Final = 4


def position_at(time: i64) -> bytes:
    """The position before every change that commits at `time` or later."""
    out = BytesWriter()
    write_i64_be(out, time)
    return out.getvalue()


def check_start(start: bytes) -> bytes:
    """For a place to read from that a caller has sent."""
    if start != OLDEST and start != LATEST and (len(start) < TIME_BYTES or start[0] > 0x7F):
        raise InvalidArgument("the position in the change stream is malformed")
    return start


def time_of(position: bytes) -> i64:
    return read_i64_be(position, 0)


def key_of(position: bytes) -> bytes:
    return position[TIME_BYTES:]


def position_after(position: bytes) -> bytes:
    return position + b"\0"


@final
@mypyc_attr(acyclic=True)
class ChangePage:
    """Consecutive changes in some ranges of rows: positions, each with its packed change."""

    def __init__(self, stream: int, families: dict[int, str], reached: bytes, head: int) -> None:
        self.stream = stream  # Its id.
        self.families = families  # Names by id, for reading `changes`.
        self.positions: list[bytes] = []
        self.changes: list[bytes] = []
        # Where to go on. No other change will ever appear before it, so its time is a watermark.
        self.reached = reached
        # Every write that was acknowledged before the read began has committed before this time.
        self.head = head
        self.full = False  # Whether it ended for its budget, so that there is no need to wait.
        self.splits: list[bytes] = []  # The keys within the ranges at which a tablet starts.


@final
@mypyc_attr(acyclic=True)
class ChangeRecorder:
    """Builds a packed change."""

    def __init__(self) -> None:
        self._out = PackedRowWriter()

    def add(
        self,
        kind: i64,
        family: i64 = 0,
        qualifier: bytes = b"",
        timestamp: i64 = 0,
        value: bytes = b"",
    ) -> None:
        self._out.add(family, qualifier, timestamp, value, kind << _KIND_SHIFT)

    def delete_cells(self, family: i64, qualifier: bytes, start: i64, end: i64) -> None:
        self.add(DELETE_CELLS, family, qualifier, start, pack_int(end))

    def take(self) -> bytes:
        return self._out.take()


def is_collection(change: bytes) -> bool:
    return change[0] >> _KIND_SHIFT == COLLECTED


def arrived(sent: bytes, restored: bytes, time: i64, origin: bytes) -> bytes:
    head = ChangeRecorder()
    head.add(ARRIVED, 0, origin, time, pack_int(len(sent)))
    return b"".join([head.take(), sent, restored])


def stamp_of(change: bytes, commit_time: int, own: int) -> tuple[int, int]:
    """When a change was committed by the site that made it, and that site's origin."""
    if change[0] >> _KIND_SHIFT != ARRIVED:
        return commit_time, own
    entry = PackedRowReader(change)
    entry.next()
    return entry.timestamp, unpack_int(entry.qualifier)


def as_sent(change: bytes) -> bytes:
    """For another site: without what has to do only with this one's copy of the row."""
    if change[0] >> _KIND_SHIFT == ARRIVED:
        entry = PackedRowReader(change)
        entry.next()
        change = change[entry.value_end : entry.value_end + unpack_int(entry.value())]
    return without_values(change, False)


def without_values(change: bytes, of_sets: bool) -> bytes:
    """Totals lose their values, and so may the cells that it sets."""
    out = BytesWriter()
    entry = PackedRowReader(change, True)
    copied: i64 = 0
    while entry.next():
        kind = entry.flags >> _KIND_SHIFT
        if kind == TOTAL or (of_sets and kind == SET):
            out.write(change[copied : entry.value_start - 4])
            write_u32_le(out, 0)
            copied = entry.value_end
    return out.getvalue() + change[copied:] if copied else change


def is_plain(change: bytes, families: dict[int, str]) -> bool:
    """Whether it only sets cells of `families`, in row order, and so is a packed row too."""
    entry = PackedRowReader(change)
    family: i64 = 0
    qualifier = b""
    time: i64 = 0
    while entry.next():
        if entry.flags >> _KIND_SHIFT != SET or entry.family not in families:
            return False
        if not precedes(family, qualifier, time, entry.family, entry.qualifier, entry.timestamp):
            return False
        family, qualifier, time = entry.family, entry.qualifier, entry.timestamp
    return True


def token_of(change: bytes) -> bytes:
    entry = PackedRowReader(change)
    return entry.qualifier if entry.next() and entry.flags >> _KIND_SHIFT == TOKEN else b""


def mutations_of(change: bytes, families: dict[int, str], totals: bool = False) -> list[Mutation]:
    """Those of families that are not in `families` are left out.

    With `totals`, an input to an aggregate is given as the setting of the cell to what it became.
    Replaying changes in order then gives the same row, however many of them it had already.
    """
    mutations: list[Mutation] = []
    entry = PackedRowReader(change)
    while entry.next():
        kind = entry.flags >> _KIND_SHIFT
        family = families.get(entry.family)
        if kind == DELETE_ROW:
            mutations.append(Mutation(DELETE_ROW))
        elif family is None:
            continue
        elif kind == DELETE_CELLS:
            end = unpack_int(entry.value())
            mutations.append(Mutation(kind, family, entry.qualifier, entry.timestamp, b"", end))
        elif kind == DELETE_FAMILY:
            mutations.append(Mutation(kind, family))
        elif kind < _FIRST_NOTE:
            mutations.append(
                Mutation(kind, family, entry.qualifier, entry.timestamp, entry.value())
            )
        elif kind == TOTAL and totals:
            added = mutations.pop()
            mutations.append(Mutation(SET, family, added.qualifier, added.timestamp, entry.value()))
    return mutations


def touches(change: bytes, families: dict[int, str]) -> bool:
    entry = PackedRowReader(change, True)
    while entry.next():
        if entry.flags >> _KIND_SHIFT == DELETE_ROW or entry.family in families:
            return True
    return False


def narrowed(change: bytes, families: dict[int, str]) -> bytes:
    """The change to `families` alone. It is empty if they were not touched."""
    if not touches(change, families):
        return b""
    out = ChangeRecorder()
    entry = PackedRowReader(change)
    while entry.next():
        kind = entry.flags >> _KIND_SHIFT
        if kind == DELETE_ROW or kind == COLLECTED or kind == ARRIVED or entry.family in families:
            out.add(kind, entry.family, entry.qualifier, entry.timestamp, entry.value())
    return out.take()
