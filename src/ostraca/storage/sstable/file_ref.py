"""What the catalog knows about an SSTable, without opening it."""

from msgspec import Struct, field

from ostraca.model.ranges import KeyRange


class FamilyStats(Struct, frozen=True, array_like=True):
    """One family's cells in a file. Bytes are counted before compression."""

    id: int
    bytes: int
    old_version_bytes: int  # Of cells that are not the newest of their column.
    oldest: int
    newest: int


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


class FileRef(Struct, frozen=True, omit_defaults=True):
    """A tablet's share of a file. Bounds never widen, or deleted rows would come back."""

    file: FileInfo
    group: int
    start: bytes
    end: bytes
    size: int  # Roughly the bytes within the bounds.

    @classmethod
    def whole(cls, file: FileInfo, group: int) -> "FileRef":
        return cls(file, group, file.first_key, file.last_key + b"\0", file.size)

    @property
    def bounds(self) -> KeyRange:
        return (self.start, self.end)
