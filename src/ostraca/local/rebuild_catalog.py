"""Makes a catalog from what the files say about themselves, when both copies of it are lost."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import LogEntry, TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.local import folder_layout as layout
from ostraca.model.errors import DataDamaged
from ostraca.model.names import split_table_path, table_path
from ostraca.storage.files import FileReader
from ostraca.storage.log.local import LocalLog, LogState
from ostraca.storage.log.segment import Segment
from ostraca.storage.sstable.file_ref import FileRef, StoredFile
from ostraca.storage.sstable.format import SSTableLabel, read_label
from ostraca.storage.sstable.verification import read_blob_salt
from ostraca.tabletserver.sstable_store import BLOB_SUFFIX, SSTABLE_SUFFIX

# The log may have cells of families that no file knows. A new family must not take their id.
_SKIPPED_IDS = 1 << 16


def rebuild_catalog(path: Path, files: FileReader, catalog: Catalog) -> Iterator[str]:
    """Fills an empty catalog, and yields what is lost or may be."""
    blobs: dict[int, str] = {}  # Names, by salt.
    for file in sorted((path / layout.SSTABLES).glob(f"*{BLOB_SUFFIX}"), key=_size):
        with suppress(DataDamaged):  # Its values are then reported with the rows that had them.
            blobs[read_blob_salt(files, file.name)] = file.name

    def name_of(file: StoredFile) -> str:
        return file.name or blobs.get(file.salt, f"{file.salt:016x}{BLOB_SUFFIX}")

    labels: dict[int, list[SSTableLabel]] = {}
    for file in sorted((path / layout.SSTABLES).glob(f"*{SSTABLE_SUFFIX}")):
        try:
            label = read_label(files, file.name, file.stat().st_size)
        except DataDamaged as error:
            yield f"all rows of SSTable {file.name}, whose table is unknown: {error}"
        else:
            if not label.origin.derived:  # Without its query, a view could only go out of date.
                labels.setdefault(label.origin.id, []).append(label)
    for own in labels.values():
        own.sort(key=lambda label: (label.info.created, label.info.gc_digest), reverse=True)
    for id, own in sorted(labels.items(), key=lambda item: -item[1][0].info.created):
        newest = own[0]
        name = newest.origin.table
        if catalog.get(TableEntry, name) is not None:
            instance, short = split_table_path(name)
            name = table_path(instance, f"{short[:33]}-{id:016x}")
        refs = tuple(
            FileRef.whole(label.info.renamed(name_of), label.origin.group) for label in own
        )
        tablet = TabletEntry(id, b"", b"", refs, log=LocalLog.name, clock=newest.info.created)
        schema = newest.origin.schema
        schema = replace(schema, last_family_id=schema.last_family_id + _SKIPPED_IDS)
        table = TableEntry(name, id, schema, newest.info.created)
        catalog.change(new=[table, tablet])
    segments = (Segment.named(file.name) for file in sorted((path / layout.LOG).iterdir()))
    catalog.put(LogEntry(LogState(tuple(filter(None, segments)))))
    yield (
        "the catalog: tables were rebuilt from their files. Gone are tokens (so the folder is "
        "served without them), app profiles, backups made through Google's API, change "
        "streams, replication, views and indexes, splits, and tables "
        "and schema changes that had not reached an SSTable. What was deleted or replaced may "
        "be back. A table that was restored or undeleted may lack its older rows: they are in a "
        "table named after the one that it came from"
    )


def _size(file: Path) -> int:
    """Of two copies of a file, the shorter is an upload that was cut off."""
    return file.stat().st_size
