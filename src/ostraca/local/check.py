"""Finds what is damaged in a folder, and changes nothing."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.journal_records import JournalFile
from ostraca.catalog.records import LogEntry, TabletEntry
from ostraca.catalog.sqlite import SqliteKeyValues
from ostraca.catalog.tables import Snapshot, TableEntry
from ostraca.local import folder_layout as layout
from ostraca.model.errors import DataDamaged
from ostraca.storage.disk import RealDisk, refused
from ostraca.storage.files import FileReader
from ostraca.storage.local_files import LocalFiles
from ostraca.storage.log import record as log_record
from ostraca.storage.log.segment import Segment, read_frames
from ostraca.storage.sstable.file_ref import StoredFile
from ostraca.storage.sstable.verification import damage_in

Progress = Callable[[int, int | None], None]


class WornDisk(RealDisk):
    """A sector that cannot be read is damage like any other, and what lies around it is saved."""

    def read(self, handle: int, offset: int, length: int) -> bytes:
        try:
            return super().read(handle, offset, length)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            raise DataDamaged(f"the disk cannot read it at byte {offset}") from error


@dataclass
class CheckReport:
    problems: list[str] = field(default_factory=list)
    files: int = 0
    bytes: int = 0
    catalog: Path | None = None  # One that is whole.
    damaged_files: set[str] = field(default_factory=set)
    damaged_log: bool = False

    def note(self, error: DataDamaged, whose: str = "") -> None:
        self.problems.append(describe(error, whose))

    def verify(
        self, store: FileReader, files: Iterable[tuple[StoredFile, str]], progress: Progress
    ) -> None:
        """Each file comes with words for whose it is."""
        listed = list(files)
        total = self.bytes + sum(info.size for info, _ in listed)
        for info, whose in listed:
            for error in damage_in(store, info):
                self.note(error, whose)
                self.damaged_files.add(info.name)
            self.files += 1
            self.bytes += info.size
            progress(self.bytes, total)


def describe(error: DataDamaged, whose: str = "") -> str:
    words = str(error).removesuffix(". Run `ostraca check`")
    return f"{whose}: {words}" if whose else words


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a folder that is a database, however damaged."""
    try:
        if not layout.is_database(path):
            raise layout.no_database(path)
    except DataDamaged:
        pass
    with closing(layout.FolderLock(path)):
        yield


def check(path: Path, progress: Progress = lambda done, total: None) -> CheckReport:
    with locked(path):
        return find_damage(path, progress)


def find_damage(path: Path, progress: Progress) -> CheckReport:
    found = CheckReport()
    try:
        layout.is_database(path)
    except DataDamaged as error:
        found.note(error)
    for name in (layout.SPARE, layout.CATALOG):
        try:
            if name == layout.CATALOG or (path / name).exists():
                SqliteKeyValues(path / name).close()
                found.catalog = path / name
        except DataDamaged as error:
            found.note(error)
    if found.catalog is None:
        return found
    store = LocalFiles(WornDisk(), path / layout.SSTABLES)
    with closing(SqliteKeyValues(found.catalog)) as values, closing(store):
        catalog = Catalog(values)
        _check_log(path / layout.LOG, catalog, found)
        found.verify(store, files_in(catalog).values(), progress)
    return found


def owners(catalog: Catalog) -> dict[int, tuple[TableEntry, str]]:
    """By the id that tablets are stored under: the table, and words for it."""
    known = {one.id: (one.table, f"backup {one.name}") for one in catalog.scan(Snapshot)}
    return known | {one.id: (one, f"table {one.name}") for one in catalog.scan(TableEntry)}


def files_in(catalog: Catalog) -> dict[str, tuple[StoredFile, str]]:
    known = owners(catalog)
    users: dict[StoredFile, set[str]] = {}
    for tablet in catalog.scan(TabletEntry):
        for file in tablet.stored_files() if tablet.table in known else ():
            users.setdefault(file, set()).add(known[tablet.table][1])
    streams = {table.stream_id: table.name for table in catalog.scan(TableEntry)}
    for journal in catalog.scan(JournalFile):
        if journal.stream in streams:
            users[journal.file] = {f"the change stream of table {streams[journal.stream]}"}
    return {info.name: (info, ", ".join(sorted(whose))) for info, whose in users.items()}


def read_segment(folder: Path, segment: Segment) -> bytes | None:
    with refused("read", folder / segment.name):
        return (folder / segment.name).read_bytes() if (folder / segment.name).exists() else None


def _check_log(folder: Path, catalog: Catalog, found: CheckReport) -> None:
    state = (catalog.get(LogEntry, "") or LogEntry()).state
    before = len(found.problems)
    end = state.position
    for segment in state.segments:
        if (data := read_segment(folder, segment)) is None:
            found.problems.append(f"log segment {segment.name} is missing")
            continue
        found.files += 1
        found.bytes += len(data)
        try:
            for position, record in read_frames(segment, data):
                log_record.decode(record)
                end = max(end, position + 1)
        except DataDamaged as error:
            found.note(error)
    if len(found.problems) == before and any(t.position > end for t in catalog.scan(TabletEntry)):
        found.problems.append(f"the log in {folder} is cut short")
    found.damaged_log = len(found.problems) > before
