# Compiled by mypyc.
"""Blob files, which hold large values so that compactions need to move only keys.

In an SSTable such a cell has the flag `BLOB`, and a pointer in place of its value. Pointers name
their file by its salt, which stays the same when a restore gives the file a new name.
"""

import struct
from collections.abc import Callable
from typing import Final, final

from librt.strings import read_u32_le
from mypy_extensions import i64

from ostraca.model.errors import DataDamaged
from ostraca.runtime.gil import give_way
from ostraca.storage.files import NewFile
from ostraca.storage.sstable.block_codec import encode_value
from ostraca.storage.sstable.file_ref import BlobFile, BlobRef

BLOB_MAGIC: Final = b"OSTRBLOB"
BLOB_HEADER: Final = struct.Struct("<8sQ")  # The magic and the salt.
# The file's salt, and the value's offset, length as stored, number in the file and own length.
_POINTER: Final = struct.Struct("<QQIII")
_POINTER_BYTES: Final = 28


def value_size(packed: bytes, start: i64, end: i64) -> i64:
    """Of the value whose pointer is `packed[start:end]`."""
    if end - start != _POINTER_BYTES:
        raise DataDamaged("a pointer to a large value is not valid")
    return i64(read_u32_le(packed, end - 4))


@final
class BlobPointer:
    def __init__(self, data: bytes) -> None:
        self.size = value_size(data, 0, len(data))
        fields = _POINTER.unpack(data)
        self.salt: int = fields[0]
        self.offset: int = fields[1]
        self.length: int = fields[2]
        self.number: i64 = fields[3]


@final
class BlobWriter:
    """The large values of one new SSTable: a blob file of its own, and what it keeps of others.

    `create` is called only if a value is added. Pointers into the files in `kept`, which are
    listed by salt, are carried over. For any other, `read` gives the value, which is copied.
    """

    def __init__(
        self,
        name: str,
        salt: int,
        create: Callable[[str], NewFile],
        kept: dict[int, BlobFile],
        read: Callable[[BlobPointer], bytes],
    ) -> None:
        self.written = 0  # To its own file.
        self.referenced = 0  # In all files.
        self._name = name
        self._salt = salt
        self._create = create
        self._kept = kept
        self._read = read
        self._file: NewFile | None = None
        self._count = 0
        self._carried: dict[int, int] = {}  # Bytes, by salt.

    def add(self, value: bytes, compression: str) -> bytes:
        """Returns its pointer."""
        if self._file is None:
            self._file = self._create(self._name)
            self._file.write(BLOB_HEADER.pack(BLOB_MAGIC, self._salt))
            self.written = BLOB_HEADER.size
        header, stored = encode_value(value, compression, self._salt ^ self.written)
        self._file.write(header)
        self._file.write(stored)
        length = len(header) + len(stored)
        pointer = _POINTER.pack(self._salt, self.written, length, self._count, len(value))
        self.written += length
        self.referenced += length
        self._count += 1
        give_way()
        return pointer

    def carry(self, data: bytes, compression: str) -> bytes:
        """Returns the pointer to store in place of one from an older SSTable."""
        pointer = BlobPointer(data)
        if pointer.salt not in self._kept:
            return self.add(self._read(pointer), compression)
        self._carried[pointer.salt] = self._carried.get(pointer.salt, 0) + pointer.length
        self.referenced += pointer.length
        return data

    def finish(self, created: int) -> tuple[BlobRef, ...]:
        """Make the file durable, if there is one."""
        refs = [BlobRef(self._kept[salt], size) for salt, size in self._carried.items()]
        if self._file is not None:
            self._file.finish()
            file = BlobFile(self._name, self.written, self._salt, self._count, created)
            refs.append(BlobRef(file, file.value_bytes))
        return tuple(refs)

    def abandon(self) -> None:
        if self._file is not None:
            self._file.abandon()
