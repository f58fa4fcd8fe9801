"""Makes a damaged folder whole again, with whatever can be saved."""

import shutil
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.journal_records import JournalFile
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.sqlite import SqliteKeyValues
from ostraca.catalog.sqlite_file import journal_of
from ostraca.host.data_loss import reset_followers
from ostraca.local import folder_layout as layout
from ostraca.local.check import CheckReport, Progress, WornDisk, files_in, find_damage, locked
from ostraca.local.rebuild_catalog import rebuild_catalog
from ostraca.local.salvage import drop_damaged_journals, salvage_log, salvage_sstable
from ostraca.runtime.world import RealWorld
from ostraca.storage.disk import RealDisk, refused
from ostraca.storage.local_files import LocalFiles
from ostraca.storage.sstable.file_ref import FileInfo


@dataclass
class Repair:
    problems: list[str]
    lost: list[str] = field(default_factory=list)
    originals: Path | None = None  # None if there was nothing to do.
    effects: list[str] = field(default_factory=list)  # On views, streams and replication.


def repair(path: Path, progress: Progress = lambda done, total: None) -> Repair:
    """New files are made beside the old, and one rename of the catalog switches to them."""
    with locked(path), refused("repair", path):
        found = find_damage(path, progress)
        if not found.problems:
            return Repair([])
        for name in (layout.LOG, layout.SSTABLES, layout.ORIGINALS):
            layout.make_folder(path / name)
        stamp = time.strftime("%Y%m%dT%H%M%SZ-", time.gmtime())
        originals = Path(mkdtemp(prefix=stamp, dir=path / layout.ORIGINALS))
        _keep_originals(path, originals, found)
        draft = originals / "repaired.db"
        with closing(SqliteKeyValues(draft, create=True)) as values:
            lost, effects = _salvage(path, Catalog(values), found, progress)
        for stale in (journal_of(draft), journal_of(path / layout.CATALOG)):
            stale.unlink(missing_ok=True)
        layout.write_marker(path)  # First, since the new catalog may need the new format.
        draft.replace(path / layout.CATALOG)
        RealDisk().sync_folder(path)
        with closing(SqliteKeyValues(path / layout.CATALOG, path / layout.SPARE)) as values:
            values.commit({}, {})  # Brings the spare level.
        return Repair(found.problems, lost, originals, effects)


def _salvage(
    path: Path, catalog: Catalog, found: CheckReport, progress: Progress
) -> tuple[list[str], list[str]]:
    """Returns what is lost, and the effects of that."""
    world = RealWorld()
    lost: list[str] = []
    with closing(LocalFiles(WornDisk(), path / layout.SSTABLES)) as files:
        if found.catalog is None:
            lost += rebuild_catalog(path, files, catalog)
            found.verify(files, files_in(catalog).values(), progress)
        else:
            with closing(SqliteKeyValues(found.catalog)) as whole:
                catalog.store.commit({}, dict(whole.scan("")))
        damaged, tablets = found.damaged_files, catalog.scan(TabletEntry)
        streams = {each.stream for each in catalog.scan(JournalFile) if each.file.name in damaged}
        lost += drop_damaged_journals(damaged, catalog)
        lossy = set()
        for name, (info, _) in sorted(files_in(catalog).items()):
            needs = info.stored_files() if isinstance(info, FileInfo) else []
            if any(file.name in damaged for file in needs) and (
                rows := list(salvage_sstable(name, damaged, files, catalog, world))
            ):
                lost += rows
                lossy.add(name)
    tables = {t.table for t in tablets if any(ref.file.name in lossy for ref in t.files)}
    if (found.damaged_log or found.catalog is None) and (
        writes := list(salvage_log(path / layout.LOG, catalog, world))
    ):
        lost += writes
        tables = {tablet.table for tablet in tablets}
    return lost, reset_followers(catalog, world, tables, streams)


def _keep_originals(path: Path, originals: Path, found: CheckReport) -> None:
    """SSTables, blob files and old log segments never change, so a link is as good as a copy."""
    for file in path.iterdir():
        if file.is_file() and file.name != layout.LOCK:
            shutil.copyfile(file, originals / file.name)
    suspect = found.catalog != path / layout.CATALOG
    for file in (path / layout.SSTABLES).iterdir():
        if suspect or file.name in found.damaged_files:
            (originals / file.name).hardlink_to(file)
    for file in (path / layout.LOG).iterdir():
        (originals / file.name).hardlink_to(file)
    RealDisk().sync_folder(originals)
    RealDisk().sync_folder(originals.parent)
