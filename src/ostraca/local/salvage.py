"""Copies what is whole in damaged SSTables, blob files and log segments into new ones."""

from collections.abc import Container, Iterator
from pathlib import Path

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.journal_records import JournalFile, expire_before
from ostraca.catalog.records import LogEntry, TabletEntry
from ostraca.local.check import describe, files_in, owners, read_segment
from ostraca.model.display import show_time
from ostraca.model.errors import DataDamaged
from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.packed_row import BLOB, RANGE_TOMBSTONE, TOMBSTONE
from ostraca.model.ranges import intersect
from ostraca.runtime.world import World
from ostraca.storage.disk import RealDisk
from ostraca.storage.files import FileStore
from ostraca.storage.log import record as log_record
from ostraca.storage.log.local import LocalLog, LogState
from ostraca.storage.log.segment import whole_frames
from ostraca.storage.row.merge import EXHAUSTED, CellCursor, PackedRow
from ostraca.storage.sstable.blob import BlobPointer, BlobWriter
from ostraca.storage.sstable.file_ref import FileInfo, FileRef
from ostraca.storage.sstable.format import Origin
from ostraca.storage.sstable.verification import salvage
from ostraca.storage.sstable.writer import SSTableWriter
from ostraca.tabletserver.sstable_store import BLOB_SUFFIX, SSTABLE_SUFFIX

_SEGMENT_BYTES = 32 << 20


def salvage_sstable(
    name: str, damaged: Container[str], files: FileStore, catalog: Catalog, world: World
) -> Iterator[str]:
    """For one that is among the `damaged` files, or points into one. Yields what is lost."""
    info, whose = files_in(catalog)[name]
    assert isinstance(info, FileInfo)
    known = owners(catalog)
    tablets = [
        tablet
        for tablet in catalog.scan(TabletEntry)
        if tablet.table in known and any(ref.file == info for ref in tablet.files)
    ]
    table = known[tablets[0].table][0]
    group = next(ref.group for ref in tablets[0].files if ref.file == info)
    stem = f"{LocalLog.name}-{world.new_id():016x}"
    new_name = stem + SSTABLE_SUFFIX
    file = files.create(new_name)
    kept = {blob.file.salt: blob.file for blob in info.blobs if blob.file.name not in damaged}
    blobs = BlobWriter(stem + BLOB_SUFFIX, world.new_id(), files.create, kept, _unreadable)
    origin = Origin(table.name, table.id, table.schema, group, bool(table.writer))
    out = SSTableWriter(file, origin, world.new_id(), blobs)
    for found in salvage(files, info):
        if isinstance(found, DataDamaged):
            yield f"{describe(found, whose)}. Those rows may be missing, or as they were earlier"
            continue
        for error in _copy_row(found[1], kept, out):
            yield f"{describe(error, whose)}. That version of the cell is missing"
        out.end_row(found[0])
    salvaged = out.finish(new_name, info.created, info.gc_digest) if out.rows else None
    if salvaged is None:
        file.abandon()
    for tablet in tablets:
        refs = (ref if ref.file != info else _moved(ref, salvaged) for ref in tablet.files)
        catalog.put(replace(tablet, files=tuple(filter(None, refs))))


def _copy_row(row: PackedRow, kept: Container[int], out: SSTableWriter) -> Iterator[DataDamaged]:
    """A large value that is lost leaves a tombstone, so that one which it replaced stays hidden."""
    cell = CellCursor()
    cell.open(row)
    cell.seek(0, b"", MAX_TIMESTAMP)
    while cell.family != EXHAUSTED:
        value, flags = cell.value(), cell.flags & (TOMBSTONE | RANGE_TOMBSTONE | BLOB)
        if flags & BLOB and BlobPointer(value).salt not in kept:
            flags &= ~BLOB
            try:
                value = cell.large_value()
            except DataDamaged as error:
                value, flags = b"", flags | TOMBSTONE
                yield error
        out.add(cell.family, cell.qualifier, cell.timestamp, value, flags)
        cell.advance()


def _unreadable(pointer: BlobPointer) -> bytes:
    raise DataDamaged("a pointer leads into a damaged blob file")


def _moved(ref: FileRef, file: FileInfo | None) -> FileRef | None:
    bounds = file and intersect(ref.bounds, FileRef.whole(file, ref.group).bounds)
    return (
        FileRef(file, ref.group, *bounds, min(ref.size, file.total_size))
        if file and bounds
        else None
    )


def drop_damaged_journals(damaged: Container[str], catalog: Catalog) -> Iterator[str]:
    """A stream has no holes, so it starts after the damage. Yields what is lost."""
    known = files_in(catalog)
    for journal in catalog.scan(JournalFile):
        if journal.file.name in damaged:
            expire_before(catalog, journal.stream, journal.last + 1)
            catalog.remove([journal])
            yield (
                f"{known[journal.file.name][1]}: its changes up to {show_time(journal.last)}. "
                "Readers that have not passed them are refused. The table has all its rows"
            )


def salvage_log(folder: Path, catalog: Catalog, world: World) -> Iterator[str]:
    """Yields what is lost. Records hold results, so those after a hole can still be replayed."""
    state = (catalog.get(LogEntry, "") or LogEntry()).state
    tablets = catalog.scan(TabletEntry)
    first = state.segments[0].first if state.segments else state.position
    log = LocalLog(
        RealDisk(),
        folder,
        world,
        LogState((), first),
        lambda state: catalog.put(LogEntry(state)),
        _SEGMENT_BYTES,
    )
    time = 0
    lost = 0

    def fill_to(position: int) -> None:
        nonlocal lost
        while log.position < position:
            log.append(log_record.encode(time, []))
            lost += 1

    lost_after = None
    for segment in state.segments:
        data = read_segment(folder, segment)
        for position, record in whole_frames(segment, data or b""):
            fill_to(position)
            lost_after = time if lost and lost_after is None else lost_after
            if record and position == log.position:
                log.append(record)
                time = log_record.decode(record)[0]
        fill_to(segment.end or 0)
        if segment.end is None and len(data or b"") < max(segment.size, 1):
            yield f"the end of log segment {segment.name}: any table may lack its latest writes"
    fill_to(max((tablet.position for tablet in tablets), default=0))
    log.close()
    catalog.put(LogEntry(log.state()))
    if lost:
        since = time if lost_after is None else lost_after
        when = f", made after timestamp {since}" if since else ""
        yield f"{lost} group commit(s) of the log{when}: any table may lack some recent writes"
