"""What the catalog knows of the journals from which change streams are read."""

from collections.abc import Callable

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import Record
from ostraca.model.changes import time_of
from ostraca.model.errors import Conflict
from ostraca.storage.sstable.file_ref import FileInfo


class JournalFile(Record, frozen=True):
    """An SSTable from positions to packed changes, of the rows from `start` up to `end`.

    No tablet refers to it. So splits, merges and moves leave it alone, and backups leave it out.
    """

    KIND = "journal-files"

    stream: int
    start: bytes
    end: bytes
    file: FileInfo
    largest: int  # Of its changes, in bytes.

    @staticmethod
    def prefix(stream: int) -> str:
        return f"{stream:016x}/"

    def key(self) -> str:
        return self.prefix(self.stream) + self.file.name

    def format_level(self) -> int:
        return 2

    @property
    def last(self) -> int:
        """Its latest commit time."""
        return time_of(self.file.last_key)


class JournalMark(Record, frozen=True):
    """Bounds on a stream's commit times. None of them ever falls."""

    KIND = "journal-marks"

    stream: int
    expired: int = 0  # Changes before this time may be gone.
    # No watermark has passed both of these. The first follows the clock, some minutes ahead. The
    # second is used while commit times are ahead of a clock that has gone back.
    horizon: int = 0
    floor: int = 0

    def key(self) -> str:
        return JournalFile.prefix(self.stream)

    def format_level(self) -> int:
        return 2


def mark_of(catalog: Catalog, stream: int) -> JournalMark:
    return catalog.get(JournalMark, JournalFile.prefix(stream)) or JournalMark(stream)


def expire_before(catalog: Catalog, stream: int, time: int) -> JournalMark:
    """From now on, readers are refused the changes before `time`."""
    return raise_mark(catalog, stream, lambda mark: replace(mark, expired=max(mark.expired, time)))


def raise_mark(
    catalog: Catalog, stream: int, raised: Callable[[JournalMark], JournalMark]
) -> JournalMark:
    """Any node may be doing the same."""
    while True:
        old = catalog.get(JournalMark, JournalFile.prefix(stream))
        new = raised(old or JournalMark(stream))
        try:
            if new != old:
                catalog.change([old] if old else [], [new])
        except Conflict:
            if catalog.get(JournalMark, new.key()) == old:
                raise
        else:
            return new
