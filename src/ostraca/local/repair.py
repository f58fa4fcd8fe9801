"""Makes a damaged folder whole again, with whatever can be saved."""

import shutil
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.sqlite import SqliteKeyValues
from ostraca.catalog.sqlite_file import journal_of
from ostraca.local import folder_layout as marks
from ostraca.local.check import Progress, Survey, WornDisk, files_in, locked, survey
from ostraca.local.rebuild_catalog import guess_catalog
from ostraca.local.salvage import mend_file, mend_log
from ostraca.runtime.world import RealWorld
from ostraca.storage.disk import RealDisk, refused
from ostraca.storage.local_files import LocalFiles


@dataclass
class Repair:
    problems: list[str]
    lost: list[str] = field(default_factory=list)
    originals: Path | None = None  # None if there was nothing to do.


def repair(path: Path, progress: Progress = lambda done, total: None) -> Repair:
    """New files are made beside the old, and one rename of the catalog switches to them."""
    with locked(path), refused("repair", path):
        found = survey(path, progress)
        if not found.problems:
            return Repair([])
        for name in (marks.LOG, marks.SSTABLES, marks.ORIGINALS):
            marks.make_folder(path / name)
        stamp = time.strftime("%Y%m%dT%H%M%SZ-", time.gmtime())
        originals = Path(mkdtemp(prefix=stamp, dir=path / marks.ORIGINALS))
        _keep_originals(path, originals, found)
        draft = originals / "repaired.db"
        with closing(SqliteKeyValues(draft, create=True)) as values:
            lost = _mend(path, Catalog(values), found, progress)
        for stale in (journal_of(draft), journal_of(path / marks.CATALOG)):
            stale.unlink(missing_ok=True)
        draft.replace(path / marks.CATALOG)
        marks.write_marker(path)
        with closing(SqliteKeyValues(path / marks.CATALOG, path / marks.SPARE)) as values:
            values.commit({}, {})  # Brings the spare level.
        return Repair(found.problems, lost, originals)


def _mend(path: Path, catalog: Catalog, found: Survey, progress: Progress) -> list[str]:
    world = RealWorld()
    lost: list[str] = []
    with closing(LocalFiles(WornDisk(), path / marks.SSTABLES)) as files:
        if found.catalog is None:
            lost += guess_catalog(path, files, catalog)
            found.verify(files, files_in(catalog).values(), progress)
        else:
            with closing(SqliteKeyValues(found.catalog)) as whole:
                catalog.store.commit({}, dict(whole.scan("")))
        for name in sorted(found.damaged_files):
            lost += mend_file(name, files, catalog, world)
    if found.damaged_log or found.catalog is None:
        lost += mend_log(path / marks.LOG, catalog, world)
    return lost


def _keep_originals(path: Path, originals: Path, found: Survey) -> None:
    """SSTables and old log segments never change, so a link is as good as a copy."""
    for file in path.iterdir():
        if file.is_file() and file.name != marks.LOCK:
            shutil.copyfile(file, originals / file.name)
    suspect = found.catalog != path / marks.CATALOG
    for file in (path / marks.SSTABLES).iterdir():
        if suspect or file.name in found.damaged_files:
            (originals / file.name).hardlink_to(file)
    for file in (path / marks.LOG).iterdir():
        (originals / file.name).hardlink_to(file)
    RealDisk().sync_folder(originals)
    RealDisk().sync_folder(originals.parent)
