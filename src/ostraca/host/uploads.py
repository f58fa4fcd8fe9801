"""Files that arrive from a backup, and wait to become a table."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import InvalidArgument, NotFound
from ostraca.model.ranges import before_end, intersect
from ostraca.runtime.world import World
from ostraca.storage.files import NewFile
from ostraca.storage.sstable.blob import BLOB_MAGIC
from ostraca.storage.sstable.file_ref import BlobFile
from ostraca.storage.sstable.format import read_label
from ostraca.storage.sstable.pins import Pin
from ostraca.storage.sstable.verification import read_blob_salt
from ostraca.tabletserver.sstable_store import BLOB_SUFFIX, SSTABLE_SUFFIX, SSTableStore

_PATIENCE_SECONDS = 3600
_SKEW_MICROS = 60_000_000


@dataclass
class _PendingFile:
    pin: Pin
    file: NewFile | None  # None once it is finished.
    size: int = 0


class Uploads:
    """They are given up after an hour in which nothing was uploaded."""

    def __init__(self, sstables: SSTableStore, world: World) -> None:
        self._sstables = sstables
        self._world = world
        self._lock = threading.Lock()
        self._uploads: dict[str, _PendingFile] = {}
        self._last = 0.0

    def add(self, name: str, data: bytes, last: bool) -> str:
        with self._lock:
            self._last = self._world.monotonic()
            if not name:
                name = self._sstables.new_name(
                    BLOB_SUFFIX if data.startswith(BLOB_MAGIC) else SSTABLE_SUFFIX
                )
                self._uploads[name] = _PendingFile(
                    self._sstables.pins.pin(name), self._sstables.files.create(name)
                )
            upload = self._uploads.get(name)
            if upload is None or upload.file is None:
                raise NotFound(f"no upload {name[:100]!r} is under way here")
            try:
                upload.file.write(data)
                upload.size += len(data)
                if last:
                    upload.file.finish()
                    upload.file = None
            except BaseException:
                self._give_up(name)
                raise
            return name

    def claim(self, table: TableEntry, tablets: Sequence[TabletEntry]) -> list[Pin]:
        """Check that `tablets` make a table of uploaded files, which the pins now keep."""
        starts, ends = [tablet.start for tablet in tablets], [tablet.end for tablet in tablets]
        ordered = all(before_end(tablet.start, tablet.end) for tablet in tablets)
        if not ordered or [*starts, b""] != [b"", *ends] or not tablets or not all(starts[1:]):
            raise InvalidArgument("the tablets to import do not cover each key once")
        files = self._sstables.files
        with self._lock:
            for tablet in tablets:
                for ref in tablet.files:
                    label = read_label(files, ref.file.name, self._size_of(ref.file.name))
                    fits = ref.end and intersect(ref.bounds, tablet.bounds) == ref.bounds
                    grouped = ref.group == label.origin.group < len(table.schema.groups)
                    same = label.info.nameless() == ref.file.nameless()
                    if not (same and fits and grouped and ref.size > 0):
                        raise _not_as_described(ref.file.name)
            stored = {file for tablet in tablets for file in tablet.stored_files()}
            for blob in (file for file in stored if isinstance(file, BlobFile)):
                size = self._size_of(blob.name)
                sound = 0 < blob.count < size == blob.size
                if not sound or read_blob_salt(files, blob.name) != blob.salt:
                    raise _not_as_described(blob.name)
            names = {file.name for file in stored}
            return [self._uploads.pop(name).pin for name in names]

    def on_our_time(self, tablets: Sequence[TabletEntry]) -> list[TabletEntry]:
        """A node has one clock, so a backup from the future would age every other table's cells."""
        latest = self._world.micros() + _SKEW_MICROS
        return [replace(tablet, clock=min(max(tablet.clock, 0), latest)) for tablet in tablets]

    def expire(self) -> None:
        with self._lock:
            if self._world.monotonic() - self._last > _PATIENCE_SECONDS:
                for name in list(self._uploads):
                    self._give_up(name)

    def _size_of(self, name: str) -> int:
        upload = self._uploads.get(name)
        if upload is None or upload.file is not None:
            raise NotFound(f"{name[:100]!r} has not been uploaded here")
        return upload.size

    def _give_up(self, name: str) -> None:
        if file := self._uploads.pop(name).file:
            file.abandon()


def _not_as_described(name: str) -> InvalidArgument:
    return InvalidArgument(f"{name!r} is not the file described")
