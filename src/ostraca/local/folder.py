"""A database in a local folder."""

import atexit
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.journal_records import JournalFile
from ostraca.catalog.key_values import KeyValues
from ostraca.catalog.records import ClockEntry, LogEntry, TabletEntry
from ostraca.catalog.sqlite import CommitInDoubt, SqliteKeyValues
from ostraca.catalog.tables import TableEntry
from ostraca.host.host import Host
from ostraca.host.snapshots import Snapshots
from ostraca.host.uploads import Uploads
from ostraca.local import folder_layout as layout
from ostraca.local.admin import FolderAdmin
from ostraca.model.errors import (
    DataDamaged,
    Error,
    StorageFailed,
)
from ostraca.model.limits import MIB
from ostraca.runtime.interrupts import InterruptsDeferred, uninterrupted
from ostraca.runtime.tasks import PeriodicTask
from ostraca.runtime.world import RealWorld, World
from ostraca.storage.disk import Disk, RealDisk
from ostraca.storage.local_files import LocalFiles
from ostraca.storage.log.local import LocalLog
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.server import TabletServer
from ostraca.tabletserver.sstable_store import SUFFIXES

_LARGEST_SEGMENT = 64 * MIB  # Recovery reads one whole.
_CATCHING_UP_SECONDS = 5.0  # So that the next to open the folder finds its views up to date.
_open_folders: set["Folder"] = set()


def open_folder(
    path: Path, options: Options, create: bool = True, world: World | None = None
) -> "Folder":
    layout.check_name(path)
    path = path.expanduser().absolute()
    if not layout.is_database(path):
        if not create:
            raise layout.no_database(path)
        layout.make_folder(path)
    with ExitStack() as undo, InterruptsDeferred() as context:
        lock = layout.FolderLock(path)
        undo.callback(lock.close)
        new = not layout.is_database(path)
        store = SqliteKeyValues(path / layout.CATALOG, path / layout.SPARE, create=new)
        undo.callback(store.close)
        layout.make_folder(path / layout.LOG)
        layout.make_folder(path / layout.SSTABLES)
        if new:
            layout.write_marker(path)
        store.format_level = layout.upgrade(path)
        folder = Folder(path, store, RealDisk(), options, world or RealWorld(), lock)
        undo.pop_all()
        _open_folders.add(folder)
        if context.cancelled:
            folder.close()
    return folder


class Folder(Host):
    """One tablet server that has every tablet, and the deletion of files that nothing needs."""

    admin: FolderAdmin

    def __init__(
        self,
        path: Path,
        store: KeyValues,
        disk: Disk,
        options: Options,
        world: World,
        lock: layout.FolderLock | None = None,
    ) -> None:
        self.path = path
        self.catalog = Catalog(store)
        self.files = LocalFiles(disk, path / layout.SSTABLES)
        self.options = options
        self.world = world
        self._lock = lock
        self._kept: set[str] = set()  # Files that no tablet here has, but a snapshot does.
        self._unsaved_clock = False
        self._log = LocalLog(
            disk,
            path / layout.LOG,
            world,
            (self.catalog.get(LogEntry, "") or LogEntry()).state,
            lambda state: self._put_own(LogEntry(state)),
            min(options.log_bytes // 8, _LARGEST_SEGMENT),
        )
        self._maintenance = PeriodicTask(
            "maintenance", self.maintain, min(1.0, options.idle / 2), world
        )
        self._server = server = TabletServer(
            self.catalog,
            self.files,
            self._log,
            options,
            world,
            self._store_clock,
            lambda table, key: self.admin.missing(table),
            freed=self._maintenance.wake,
        )
        self._uploads = Uploads(server.sstables, world)
        admin = FolderAdmin(self.catalog, server, world, self._freed)
        backups = Snapshots(admin, self.files, lambda: self._uploads)
        super().__init__(server, admin, backups, server.streams)
        try:
            self._recover()
        except BaseException:
            server.abandon()
            raise
        server.start()
        if options.background:
            self._maintenance.start()

    @property
    def tablet_server(self) -> TabletServer:
        return self._server

    def announce(self, address: str) -> None:
        """Tell those who find the folder in use where its server listens."""
        if self._lock is not None:
            self._lock.announce(address)

    def maintain(self) -> None:
        self.admin.placement().tick()
        self._uploads.expire()
        self.admin.remove_expired()
        self.delete_garbage()
        if self._unsaved_clock:
            self._server.clock.save()

    def delete_garbage(self) -> None:
        with self.admin.lock:
            # In this order: a file is pinned before it exists, and until the catalog has it.
            names = {name for name in self.files.names() if name.endswith(SUFFIXES)}
            unused = names - self._server.sstables.pins.names()
            if unused <= self._kept:
                return
            self.admin.remove_leftovers()
            tablets = self.catalog.scan(TabletEntry)
            needed = {file.name for tablet in tablets for file in tablet.stored_files()}
            needed |= {each.file.name for each in self.catalog.scan(JournalFile)}
            if unused - needed:
                self.catalog.remove([])  # Any commit undoes failed ones that may name these files.
            for name in sorted(unused - needed):
                self.files.delete(name)
            self._kept = unused & needed

    @uninterrupted
    def close(self) -> None:
        if self.admin.closed:
            return
        if self.upkeep is not None:
            self.upkeep.stop(_CATCHING_UP_SECONDS)
        self._maintenance.stop()
        with self.admin.lock, ExitStack() as last:
            if self.admin.closed:
                return
            last.callback(self._let_go)
            self.admin.close(f"the database in {self.path} is closed")
            self._server.close()
            with suppress(Error):
                self.delete_garbage()
                # Nothing more is answered, so the next to open it need not await the horizon.
                self._server.clock.close()

    def _let_go(self) -> None:
        self._log.close()
        self.files.close()
        self.catalog.store.close()
        if self._lock is not None:
            self._lock.close()
        _open_folders.discard(self)

    def _recover(self) -> None:
        tables = {table.id: table for table in self.catalog.scan(TableEntry)}
        for table in tables.values():
            self._server.set_table(table)
        tablets = [one for one in self.catalog.scan(TabletEntry) if one.table in tables]
        self._server.load(tablets, self._log.replay())
        if any(tablet.position > self._log.position for tablet in tablets):
            raise DataDamaged(f"the log in {self.path} is cut short. Run `ostraca check`")
        self.admin.start(list(tables.values()))

    def _freed(self, at_once: bool) -> None:
        self._kept = set()
        if at_once:
            self.delete_garbage()
        else:
            self._maintenance.wake()

    @uninterrupted  # It may be on the thread of a caller who reads.
    def _store_clock(self, entry: ClockEntry) -> None:
        self._unsaved_clock = True
        with suppress(StorageFailed):  # Reads outlast the disk. Maintenance tries again.
            self._put_own(entry)
            self._unsaved_clock = False

    def _put_own(self, record: LogEntry | ClockEntry) -> None:
        try:
            self.catalog.put(record)
        except CommitInDoubt as error:  # If it does appear, no caller's change appears with it.
            raise StorageFailed(str(error.__cause__)) from error

    def _disown(self) -> None:
        """In a forked child, which has none of the threads and must touch none of the files."""
        self.admin.close(
            f"the database in {self.path} belongs to the process that this one was forked from: "
            "serve it with `ostraca serve`, and use ostraca.connect in each process"
        )
        self._server.disown()
        if self._lock is not None:
            self._lock.close()


def _close_all() -> None:
    for folder in list(_open_folders):
        folder.close()


def _disown_all() -> None:
    while _open_folders:
        _open_folders.pop()._disown()


atexit.register(_close_all)
os.register_at_fork(after_in_child=_disown_all)
