"""The parts of an SSTable that are not rows. docs/formats.md describes the whole."""

import struct
from typing import TypeVar

import msgspec
from msgspec import Struct

from ostraca.model.errors import DataDamaged
from ostraca.model.packed_row import Position
from ostraca.model.schema import Schema
from ostraca.storage.files import FileReader
from ostraca.storage.sstable.block_codec import decode_block
from ostraca.storage.sstable.file_ref import FileInfo

T = TypeVar("T")

MAGIC = b"OSTRACA\0"
VERSION = 2  # A file that points to no large value is written as version 1.
PLACE = struct.Struct("<QI")  # In an index: a block's offset and length.
# Then, unless it is zero: the bytes of large values that the rows up to its end point to.
LONG_PLACE = struct.Struct("<QIQ")
# The label's offset, the salt, the version and the magic.
FOOTER = struct.Struct("<QQI8s")


class Directory(Struct, frozen=True, array_like=True):
    """Says where the pieces of a long row are."""

    lasts: list[Position]
    offsets: list[int]  # Of each piece, and of the end of the last.


class Origin(Struct, frozen=True, omit_defaults=True):
    """Whose rows a file held when it was written. Only a repair needs to know."""

    table: str
    id: int
    schema: Schema
    group: int
    derived: bool = False  # Whether they are a materialized view's, or its state.


class SSTableLabel(Struct, frozen=True):
    origin: Origin
    info: FileInfo  # Without any file's name or its own size, which the store knows.


encode = msgspec.msgpack.Encoder().encode


def decode(kind: type[T], data: bytes) -> T:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise DataDamaged(f"its {kind.__name__.lower()} is not valid: {error}") from error


def read_label(files: FileReader, name: str, size: int) -> SSTableLabel:
    """What a file of `size` bytes says about itself."""
    end = size - FOOTER.size
    if end < 0:
        raise DataDamaged("its footer is missing")
    offset, salt, version, magic = FOOTER.unpack(files.read(name, end, FOOTER.size))
    if magic != MAGIC or offset > end:
        raise DataDamaged("its footer is not valid")
    if not 1 <= version <= VERSION:
        raise DataDamaged(f"it has format {version}, and this version of Ostraca reads {VERSION}")
    label = decode(
        SSTableLabel, decode_block(files.read(name, offset, end - offset), salt ^ offset)
    )
    return SSTableLabel(label.origin, msgspec.structs.replace(label.info, name=name, size=size))
