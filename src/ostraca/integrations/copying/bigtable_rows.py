# Compiled by mypyc.
"""The client's side of ReadRows and MutateRows, with no message objects in between."""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from ostraca.api.cell import Cell
from ostraca.integrations.copying.rows import Batcher, RowCopy
from ostraca.model.errors import Unavailable
from ostraca.model.protobuf import (
    SIZED,
    VARINT,
    Fields,
    field_size,
    fields_of,
    varint_size,
    write_blob,
    write_number,
)

_FIRST: Final = 1 << 3 | SIZED
_SECOND: Final = 2 << 3 | SIZED

# In a CellChunk. Its family and qualifier are wrapped, so that an empty one is still present.
_ROW_KEY: Final = _FIRST
_FAMILY: Final = _SECOND
_QUALIFIER: Final = 3 << 3 | SIZED
_CHUNK_TIME: Final = 4 << 3 | VARINT
_CHUNK_VALUE: Final = 6 << 3 | SIZED
_VALUE_SIZE: Final = 7 << 3 | VARINT
_RESET_ROW: Final = 8 << 3 | VARINT
_COMMIT_ROW: Final = 9 << 3 | VARINT

# In a SetCell, after the family and the qualifier.
_CELL_TIME: Final = 3 << 3 | VARINT
_CELL_VALUE: Final = 4 << 3 | SIZED


@final
class ChunkMerger:
    """Joins the chunks of one ReadRows call into rows."""

    def __init__(self, rows: Batcher) -> None:
        self._rows = rows
        self._key = b""
        self._cells: list[Cell] = []
        self._family = ""
        self._qualifier = b""
        self._timestamp: i64 = 0
        self._pieces: list[bytes] = []  # Of a value that goes on in the next chunk.

    def add(self, response: bytes) -> None:
        fields = fields_of(response)
        while fields.next():
            if fields.tag == _FIRST:
                outer = fields.enter()
                self._chunk(fields)
                fields.leave(outer)

    def finish(self) -> None:
        if self._cells or self._pieces:
            raise Unavailable(f"the server's answer ended within the row {self._key[:200]!r}")

    def _chunk(self, fields: Fields) -> None:
        value = b""
        timestamp: i64 = 0
        more = commit = reset = False
        while fields.next():
            tag = fields.tag
            if tag == _CHUNK_VALUE:
                value = fields.blob()
            elif tag == _CHUNK_TIME:
                timestamp = fields.number
            elif tag == _QUALIFIER:
                outer = fields.enter()
                self._qualifier = fields.blob() if fields.next() else b""
                fields.leave(outer)
            elif tag == _FAMILY:
                outer = fields.enter()
                self._family = fields.text_like(self._family) if fields.next() else ""
                fields.leave(outer)
            elif tag == _ROW_KEY:
                self._key = fields.blob() or self._key
            elif tag == _VALUE_SIZE:
                more = fields.number > 0
            elif tag == _COMMIT_ROW:
                commit = fields.number != 0
            elif tag == _RESET_ROW:
                reset = fields.number != 0
        if reset:
            self._cells, self._pieces = [], []
            return
        if not self._pieces:
            self._timestamp = timestamp
        if more or self._pieces:
            self._pieces.append(value)
            if more:
                return
            value, self._pieces = b"".join(self._pieces), []
        self._cells.append(Cell(self._family, self._qualifier, self._timestamp, value))
        if commit:
            self._rows.add(RowCopy(self._key, self._cells))
            self._cells = []


def entries(rows: list[RowCopy], encoded: dict[Cell, bytes]) -> bytes:
    """The `entries` of a MutateRowsRequest. Each cell is a SetCell, unless it is `encoded`."""
    out, entry = BytesWriter(), BytesWriter()
    family, name = "", b""
    for row in rows:
        entry.truncate(0)
        write_blob(entry, _FIRST, row.key)
        for cell in row.cells:
            if encoded and cell in encoded:
                entry.write(encoded[cell])
                continue
            if cell.family != family:
                family, name = cell.family, cell.family.encode()
            size = field_size(len(name)) + field_size(len(cell.qualifier))
            size += 1 + varint_size(cell.timestamp) + field_size(len(cell.value))
            write_number(entry, _SECOND, field_size(size))
            write_number(entry, _FIRST, size)
            write_blob(entry, _FIRST, name)
            write_blob(entry, _SECOND, cell.qualifier)
            write_number(entry, _CELL_TIME, cell.timestamp)
            write_blob(entry, _CELL_VALUE, cell.value)
        write_blob(out, _SECOND, entry.getvalue())
    return out.getvalue()
