# Compiled by mypyc.
"""Copies the cells of rows straight into the buffers of Arrow arrays."""

from typing import Final, final

from librt.strings import BytesWriter, read_i64_be, write_i64_le
from mypy_extensions import i64

from ostraca.model.errors import InvalidArgument
from ostraca.model.packed_row import NEW_COLUMN, NEW_FAMILY, PackedRowReader

MAX_COLUMNS: Final = 10_000
TRY_LONG: Final = "name the columns that you need with columns=, or use layout='long'"


@final
class Strings:
    """A `large_binary` array in the making. `present` has a byte, not a bit, for each slot."""

    def __init__(self) -> None:
        self.data = BytesWriter()
        self.offsets = BytesWriter()
        self.present = BytesWriter()
        self.nulls: i64 = 0
        write_i64_le(self.offsets, 0)

    def add(self, value: bytes) -> None:
        self.data.write(value)
        write_i64_le(self.offsets, len(self.data))
        self.present.append(1)

    def pad(self, length: i64) -> None:
        """Add nulls up to `length` slots."""
        gap: i64 = length - len(self.present)
        if gap > 0:
            self.offsets.write(len(self.data).to_bytes(8, "little") * gap)
            self.present.write(b"\0" * gap)
            self.nulls += gap


class Buffers:
    """The rows of one record batch."""

    def __init__(self) -> None:
        self.keys = Strings()
        self.size: i64 = 0  # About how many bytes the batch takes.

    def add(self, key: bytes, packed: bytes, families: dict[int, str]) -> None:
        raise NotImplementedError


@final
class WideBuffers(Buffers):
    """A slot for each row in each column, holding the newest value."""

    def __init__(self) -> None:
        super().__init__()
        self.columns: dict[str, dict[bytes, Strings]] = {}
        self._width: i64 = 0
        self._cell_bytes: i64 = 0

    def add(self, key: bytes, packed: bytes, families: dict[int, str]) -> None:
        row: i64 = len(self.keys.present)
        self.keys.add(key)
        entry = PackedRowReader(packed)
        columns: dict[bytes, Strings] = {}
        while entry.next():
            if entry.flags & NEW_FAMILY:
                columns = self._family(families[entry.family])
            if entry.flags & NEW_COLUMN:
                column = columns.get(entry.qualifier)
                if column is None:
                    column = columns[entry.qualifier] = self._new_column()
                column.pad(row)
                column.add(entry.value())
        self._cell_bytes += len(key) + len(packed)
        # An empty slot takes 9 bytes, but short batches of many columns are slow to convert.
        self.size = self._cell_bytes + self._width * row

    def _family(self, name: str) -> dict[bytes, Strings]:
        columns = self.columns.get(name)
        if columns is None:
            columns = self.columns[name] = {}
        return columns

    def _new_column(self) -> Strings:
        self._width += 1
        check_width(self._width)
        return Strings()


@final
class LongBuffers(Buffers):
    """A slot for each cell."""

    def __init__(self) -> None:
        super().__init__()
        self.families = Strings()
        self.qualifiers = Strings()
        self.timestamps = BytesWriter()
        self.values = Strings()

    def add(self, key: bytes, packed: bytes, families: dict[int, str]) -> None:
        entry = PackedRowReader(packed)
        family = b""
        while entry.next():
            if entry.flags & NEW_FAMILY:
                family = families[entry.family].encode()
            self.keys.add(key)
            self.families.add(family)
            self.qualifiers.add(entry.qualifier)
            write_i64_le(self.timestamps, entry.timestamp)
            self.values.add(entry.value())
            self.size += len(key) + len(entry.qualifier) + 40
        self.size += len(packed)


def fill(
    buffers: Buffers,
    keys: list[bytes],
    rows: list[bytes],
    families: dict[int, str],
    start: i64,
    size: i64,
) -> i64:
    """Add rows from `start` until the batch has `size` bytes, and return the next one's index."""
    while start < len(keys) and buffers.size < size:
        buffers.add(keys[start], rows[start], families)
        start += 1
    return start


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InvalidArgument(f"a wide frame has at most {MAX_COLUMNS:,} columns: {TRY_LONG}")


def swap_words(words: bytes) -> bytes:
    """Eight-byte integers, turned between a counter's byte order and Arrow's."""
    out = BytesWriter()
    at: i64 = 0
    while at < len(words):
        write_i64_le(out, read_i64_be(words, at))
        at += 8
    return out.getvalue()
