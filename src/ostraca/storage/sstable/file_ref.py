"""What the catalog knows about an SSTable and its blob files, without opening them."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from ostraca.model.ranges import KeyRange

BLOB_LEVEL = 2  # The format level that has blob files.
_BLOB_HEADER_BYTES = 16


class FamilyStats(Struct, frozen=True, array_like=True):
    """One family's cells in a file. Bytes are counted before compression."""

    id: int
    bytes: int
    old_version_bytes: int  # Of cells that are not the newest of their column.
    oldest: int
    newest: int


class BlobFile(Struct, frozen=True, array_like=True):
    name: str
    size: int
    salt: int
    count: int  # Of its values.
    created: int

    @property
    def value_bytes(self) -> int:
        """As they are stored."""
        return self.size - _BLOB_HEADER_BYTES


class BlobRef(Struct, frozen=True, array_like=True):
    file: BlobFile
    bytes: int  # Of the values in it that one SSTable points to.


class FileInfo(Struct, frozen=True, omit_defaults=True):
    name: str
    size: int
    salt: int  # Seeds the checksums, so that no other file's blocks pass for this one's.
    index: tuple[int, int]  # Offset and length.
    first_key: bytes
    last_key: bytes
    rows: int
    tombstones: int = field(name="blanks")
    families: tuple[FamilyStats, ...]
    created: int  # The tablet's clock, up to which the file holds its writes.
    # If the file was written without deleted and collected cells: a digest of the GC rules used.
    gc_digest: str = field(name="swept", default="")
    blobs: tuple[BlobRef, ...] = ()

    @property
    def total_size(self) -> int:
        """With the large values that it points to."""
        return self.size + sum(blob.bytes for blob in self.blobs)

    def stored_files(self) -> list["StoredFile"]:
        """All that a reader of it needs."""
        return [self, *(blob.file for blob in self.blobs)]

    def renamed(self, name_of: Callable[["StoredFile"], str]) -> "FileInfo":
        blobs = (replace(b, file=replace(b.file, name=name_of(b.file))) for b in self.blobs)
        return replace(self, name=name_of(self), blobs=tuple(blobs))

    def nameless(self) -> "FileInfo":
        """What stays the same when its files are copied to another store."""
        return self.renamed(lambda file: "")


StoredFile: TypeAlias = FileInfo | BlobFile


class FileRef(Struct, frozen=True, omit_defaults=True):
    """A tablet's share of a file. Bounds never widen, or deleted rows would come back."""

    file: FileInfo
    group: int
    start: bytes
    end: bytes
    size: int  # Roughly the bytes within the bounds, large values included.

    @classmethod
    def whole(cls, file: FileInfo, group: int) -> "FileRef":
        return cls(file, group, file.first_key, file.last_key + b"\0", file.total_size)

    @property
    def bounds(self) -> KeyRange:
        return (self.start, self.end)

    @property
    def share(self) -> float:
        return self.size / self.file.total_size
