# Compiled by mypyc.
"""The responses to writes."""

from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from ostraca.client.status import pack_error
from ostraca.frontends.bigtable.messages.chunks import RESPONSE_BYTES
from ostraca.model.errors import Error
from ostraca.model.mutations import Written
from ostraca.model.packed_row import NEW_FAMILY, PackedRowReader
from ostraca.model.protobuf import SIZED, VARINT, field_size, varint_size, write_blob, write_number

_RESULT: Final = 1 << 3 | SIZED
_INDEX: Final = 1 << 3 | VARINT
_STATUS: Final = 2 << 3 | SIZED

_MATCHED: Final = b"\x08\x01"

# A row, a family and a column each have a name, and then members.
_ROW: Final = 1 << 3 | SIZED
_NAME: Final = 1 << 3 | SIZED
_MEMBER: Final = 2 << 3 | SIZED
_TIMESTAMP: Final = 1 << 3 | VARINT
_VALUE: Final = 2 << 3 | SIZED


def entry_results(count: i64, failures: dict[int, Error]) -> list[bytes]:
    """The MutateRowsResponses that report each of `count` entries once."""
    responses: list[bytes] = []
    packed: dict[Error, bytes] = {}
    out = BytesWriter()
    for index in range(count):
        if len(out) >= RESPONSE_BYTES:
            responses.append(out.getvalue())
            out.truncate(0)
        status = b""
        if failures and (error := failures.get(index)) is not None:
            status = packed.get(error) or packed.setdefault(error, pack_error(error))
        write_number(out, _RESULT, 1 + varint_size(index) + field_size(len(status)))
        write_number(out, _INDEX, index)
        write_blob(out, _STATUS, status)
    responses.append(out.getvalue())
    return responses


def predicate_result(written: Written) -> bytes:
    """A CheckAndMutateRowResponse."""
    return _MATCHED if written.raise_first().matched else b""


def changed_row(key: bytes, written: Written) -> bytes:
    """A ReadModifyWriteRowResponse. Each changed column has one cell."""
    families: list[tuple[str, list[bytes]]] = []
    cell = PackedRowReader(written.raise_first().changed)
    while cell.next():
        if cell.flags & NEW_FAMILY:
            families.append((written.families[cell.family], []))
        out = BytesWriter()
        write_number(out, _TIMESTAMP, cell.timestamp)
        write_blob(out, _VALUE, cell.value())
        families[-1][1].append(_named(cell.qualifier, [out.getvalue()]))
    out = BytesWriter()
    write_blob(out, _ROW, _named(key, [_named(name.encode(), each) for name, each in families]))
    return out.getvalue()


def _named(name: bytes, members: list[bytes]) -> bytes:
    out = BytesWriter()
    write_blob(out, _NAME, name)
    for member in members:
        write_blob(out, _MEMBER, member)
    return out.getvalue()
