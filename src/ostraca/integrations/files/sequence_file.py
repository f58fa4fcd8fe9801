# Compiled by mypyc.
"""Reads the Hadoop SequenceFiles that HBase's Export and Google's Dataflow template write.

A record's key is a row key, and its value is HBase's `Result` message, after its length.
"""

import io
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, Final

import cramjam

from ostraca.api.arguments import to_cell_time
from ostraca.api.micros import Micros
from ostraca.integrations.files.fields import Rules
from ostraca.integrations.files.formats import unreadable
from ostraca.integrations.files.records import FilePosition, ImportedRow, whole_row
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MIB
from ostraca.model.mutations import ADD, SET, Mutation
from ostraca.model.protobuf import SIZED, VARINT, Fields

_RESULT: Final = b"org.apache.hadoop.hbase.client.Result"
_SYNC_ESCAPE: Final = -1
_PUT: Final = 4


def read_sequence_file(file: IO[bytes], place: FilePosition, rules: Rules) -> Iterator[ImportedRow]:
    rules.refuse_for_cells()
    with unreadable("a SequenceFile"):
        for value in _values(file):
            place.number += 1
            yield _row(value)


def _values(file: IO[bytes]) -> Iterator[bytes]:
    if file.read(4) != b"SEQ\x06":
        raise ValueError("it does not start with SEQ, version 6")
    _sized(file)
    if (kind := _sized(file)) != _RESULT:
        raise InvalidArgument(f"the file holds {kind[:100]!r}, and not rows from HBase's Export")
    compressed, in_blocks = _take(file, 2)
    inflate = _codec(_sized(file).decode()) if compressed else bytes
    for _ in range(2 * _int(_take(file, 4))):
        _sized(file)
    sync = _take(file, 16)
    while head := file.read(4):
        length = _int(head + _take(file, 4 - len(head)))
        if length != _SYNC_ESCAPE:
            key_length = _int(_take(file, 4))
            yield inflate(_take(file, length)[key_length:])
        elif _take(file, 16) != sync:
            raise ValueError("a sync mark is wrong")
        elif in_blocks:
            count = _vint(file)
            parts = [_sized(file) for _ in range(4)]  # Keys' lengths, keys, and so for values.
            lengths, values = io.BytesIO(inflate(parts[2])), io.BytesIO(inflate(parts[3]))
            for _ in range(count):
                yield _take(values, _vint(lengths))


def _row(value: bytes) -> ImportedRow:
    result = Fields(b"\x0a" + value, 0, len(value) + 1)  # With a tag, it is a field like any other.
    result.next()
    result.enter()
    key = b""
    cells: list[Mutation] = []
    while result.next():
        if result.tag == 1 << 3 | SIZED:
            fields, cell = result.message(), Mutation(SET)
            while fields.next():
                if fields.tag == 1 << 3 | SIZED:
                    key = fields.blob()
                elif fields.tag == 2 << 3 | SIZED:
                    cell.family = fields.text()
                elif fields.tag == 3 << 3 | SIZED:
                    cell.qualifier = fields.blob()
                elif fields.tag == 4 << 3 | VARINT:
                    cell.timestamp = to_cell_time(Micros(int(fields.number) * 1000))
                elif fields.tag == 5 << 3 | VARINT and fields.number != _PUT:
                    raise InvalidArgument("the file holds delete markers: export it without them")
                elif fields.tag == 6 << 3 | SIZED:
                    cell.value = fields.blob()
            cell.kind = ADD if len(cell.value) == 8 else SET
            cells.append(cell)
    record = whole_row(key, cells)
    if cells:  # With `hbase.export.scanner.batch`, a row spans records.
        record.identity = hash((key, cells[0].family, cells[0].qualifier, cells[0].timestamp))
        record.partial = True
    return record


def _codec(name: str) -> Callable[[Any], bytes]:
    if name.endswith((".DefaultCodec", ".DeflateCodec", ".GzipCodec")):
        return lambda data: zlib.decompress(data, zlib.MAX_WBITS | 32)  # With either header.
    if name.endswith(".SnappyCodec"):
        return _unsnappy
    raise InvalidArgument(f"{name[:100]} cannot be read: export with gzip, Snappy or no codec")


def _unsnappy(data: bytes) -> bytes:
    """Hadoop frames it: the size of a block, and then its pieces, each after its own length."""
    file, out = io.BytesIO(data), bytearray()
    while head := file.read(4):
        end = len(out) + _int(head)
        while len(out) < end:
            out += bytes(cramjam.snappy.decompress_raw(_take(file, _int(_take(file, 4)))))
    return bytes(out)


def _take(file: IO[bytes], size: int) -> bytes:
    if not 0 <= size <= 1024 * MIB or len(data := file.read(size)) < size:
        raise EOFError("it ends within a record")
    return data


def _int(data: bytes) -> int:
    return int.from_bytes(data, "big", signed=True)


def _vint(file: IO[bytes]) -> int:
    """Hadoop's own integer of variable length. Those that are read here are never negative."""
    first = _int(_take(file, 1))
    return first if first >= -112 else int.from_bytes(_take(file, -112 - first), "big")


def _sized(file: IO[bytes]) -> bytes:
    return _take(file, _vint(file))
