"""What every record in the catalog is, and those of tablets, logical views, logs and clocks."""

from collections.abc import Callable
from typing import ClassVar, Self

from msgspec import Struct
from msgspec.structs import replace

from ostraca.model.ranges import KeyRange
from ostraca.storage.log.local import LogState
from ostraca.storage.sstable.file_ref import BLOB_LEVEL, FileRef, StoredFile

# The highest format level that this version understands. docs/formats.md lists what each adds.
FORMAT_LEVEL = 2


class Record(Struct, frozen=True, omit_defaults=True):
    """Stored as JSON under `KIND/name`. Higher layers add kinds of their own."""

    KIND: ClassVar[str]

    def key(self) -> str:
        raise NotImplementedError

    def format_level(self) -> int:
        """The lowest that has every field which is set here. Below it, the record is refused."""
        return 1

    def holds_in(self, stored: Self) -> bool:
        """Whether a transaction that relies on this record may commit while `stored` is there."""
        return self == stored


class NamedRecord(Record, frozen=True):
    name: str

    def key(self) -> str:
        return self.name


class LogicalViewRecord(NamedRecord, frozen=True):
    """A stored SQL query. Its name is its full path, and no table has the same short name."""

    KIND = "logical_views"

    query: str
    protected: bool = False

    def format_level(self) -> int:
        return 2


class TabletEntry(Record, frozen=True):
    """A range of a table or snapshot. Its data is `files` plus its log from `position` on."""

    KIND = "tablets"

    table: int
    start: bytes
    end: bytes
    files: tuple[FileRef, ...] = ()  # Newest first.
    fixed_start: bool = False  # A user chose `start`, so no merge may remove it.
    log: str = ""  # Empty if `files` hold everything.
    position: int = 0
    clock: int = 0  # Whoever serves the tablet next must not use an earlier time.
    owner: str = ""  # In a cluster, the node that may serve it.
    epoch: int = 0  # Rises with each change of owner.

    @staticmethod
    def prefix(table: int) -> str:
        return f"{table:016x}/"

    def key(self) -> str:
        return self.prefix(self.table) + self.start.hex()

    @property
    def bounds(self) -> KeyRange:
        return (self.start, self.end)

    @property
    def size(self) -> int:
        return sum(ref.size for ref in self.files)

    def renamed(self, name_of: Callable[[StoredFile], str]) -> Self:
        """For files that have been copied to another store."""
        files = (replace(ref, file=ref.file.renamed(name_of)) for ref in self.files)
        return replace(self, files=tuple(files))

    def stored_files(self) -> list[StoredFile]:
        """Its SSTables and their blob files. One may come up several times."""
        return [file for ref in self.files for file in ref.file.stored_files()]

    def format_level(self) -> int:
        return BLOB_LEVEL if any(ref.file.blobs for ref in self.files) else 1


def copies(tablets: list[TabletEntry], id: int) -> list[TabletEntry]:
    """The same files under another id, with no owner and no log."""
    return [TabletEntry(id, t.start, t.end, t.files, t.fixed_start, clock=t.clock) for t in tablets]


class LogEntry(Record, frozen=True):
    """The segments of a folder's log."""

    KIND = "log"

    state: LogState = LogState()

    def key(self) -> str:
        return ""


class ClockEntry(Record, frozen=True):
    """The state of a folder's clock, or of a cluster's."""

    KIND = "clock"

    micros: int = 0  # From which it goes on: its horizon, or where it stood at the close.
    doubted_since: int = 0  # The wall clock just after its last step, until it has held a day.
    trusted: int = 0  # Meanwhile, a time that is known to have passed.

    def key(self) -> str:
        return ""
