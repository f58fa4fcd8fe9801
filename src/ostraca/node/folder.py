"""A database in a local folder."""

import atexit
import os
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.key_values import KeyValues
from ostraca.catalog.records import ClockEntry, LogEntry, TableEntry, TabletEntry
from ostraca.catalog.sqlite import CommitInDoubt, SqliteKeyValues
from ostraca.model.errors import (
    DataDamaged,
    Error,
    FailedPrecondition,
    StorageFailed,
    TableNotFound,
)
from ostraca.model.limits import MIB
from ostraca.model.world import RealWorld, World
from ostraca.node import folder_marks as marks
from ostraca.node.chores import Chore
from ostraca.node.host import Host
from ostraca.node.interrupts import uninterrupted
from ostraca.node.lone_placement import LonePlacement
from ostraca.node.node import Node
from ostraca.node.options import Options
from ostraca.storage.disk import Disk, RealDisk
from ostraca.storage.local_files import LocalFiles
from ostraca.storage.local_log import LocalLog

_LARGEST_SEGMENT = 64 * MIB  # Recovery reads one whole.
_open_folders: set["Folder"] = set()


def open_folder(
    path: Path, options: Options, create: bool = True, world: World | None = None
) -> "Folder":
    marks.check_name(path)
    path = path.expanduser().absolute()
    if not marks.is_database(path):
        if not create:
            raise marks.no_database(path)
        marks.make_folder(path)
    with ExitStack() as undo:
        lock = marks.FolderLock(path)
        undo.callback(lock.close)
        new = not marks.is_database(path)
        store = SqliteKeyValues(path / marks.CATALOG, path / marks.SPARE, create=new)
        undo.callback(store.close)
        marks.make_folder(path / marks.LOG)
        marks.make_folder(path / marks.SSTABLES)
        if new:
            marks.write_marker(path)
        folder = Folder(path, store, RealDisk(), options, world or RealWorld(), lock)
        undo.pop_all()
    _open_folders.add(folder)
    return folder


class Folder(Host):
    """One node that serves every tablet, and deletes the files that nothing needs."""

    def __init__(
        self,
        path: Path,
        store: KeyValues,
        disk: Disk,
        options: Options,
        world: World,
        lock: marks.FolderLock | None = None,
    ) -> None:
        super().__init__(Catalog(store), LocalFiles(disk, path / marks.SSTABLES), options, world)
        self.path = path
        self._lock = lock
        self._closed = ""  # Once it is: why.
        self._tables: dict[str, TableEntry] = {}
        self._kept: set[str] = set()  # Files that no tablet here has, but a snapshot does.
        self._clock_lock = threading.Lock()
        self._stored_clock = (self.catalog.get(ClockEntry, "") or ClockEntry()).micros
        self._log = LocalLog(
            disk,
            path / marks.LOG,
            world,
            (self.catalog.get(LogEntry, "") or LogEntry()).state,
            lambda state: self._put_own(LogEntry(state)),
            min(options.log_bytes // 8, _LARGEST_SEGMENT),
        )
        self._chore = Chore("housekeeping", self._keep_house, min(1.0, options.idle / 2))
        self.node = Node(
            self.catalog,
            self.files,
            self._log,
            options,
            world,
            self._store_horizon,
            missing=self._missing,
            freed=self._chore.wake,
        )
        self._placement = LonePlacement(self.node, world)
        self.read = self.node.read  # type: ignore[method-assign]  # Saves a frame on each row.
        try:
            self._recover()
        except BaseException:
            self.node.abandon()
            raise
        self.node.start()
        if options.background:
            self._chore.start()

    def table(self, name: str) -> TableEntry:
        return self._tables.get(name) or self.describe(name)

    def describe(self, name: str) -> TableEntry:
        self._refuse_if_closed()
        # Not the catalog's entry, which is there before the table is served.
        if table := self._tables.get(name):
            return table
        raise self._not_found(name)

    def tables(self, prefix: str = "") -> list[TableEntry]:
        self._refuse_if_closed()
        return super().tables(prefix)

    def compact(self, table: TableEntry) -> None:
        super().compact(table)
        self.node.release_log()
        self.delete_garbage()

    def placement(self) -> LonePlacement:
        return self._placement

    def announce(self, address: str) -> None:
        """Tell those who find the folder in use where its server listens."""
        if self._lock is not None:
            self._lock.announce(address)

    def delete_garbage(self) -> None:
        with self.admin_lock:
            # In this order: a file is pinned before it exists, and until the catalog has it.
            names = {name for name in self.files.names() if name.endswith(".sst")}
            unused = names - self.node.shelf.pins.names()
            if unused <= self._kept:
                return
            self.remove_leftovers()
            tablets = self.catalog.scan(TabletEntry)
            needed = {ref.file.name for tablet in tablets for ref in tablet.files}
            if unused - needed:
                self._store_clock(0)  # Any commit undoes failed ones that may name these files.
            for name in sorted(unused - needed):
                self.files.delete(name)
            self._kept = unused & needed

    def close(self) -> None:
        if self._closed:
            return
        self._chore.stop()
        with self.admin_lock, ExitStack() as last:
            if self._closed:
                return
            last.callback(self._let_go)
            self._closed = f"the database in {self.path} is closed"
            self._tables = {}
            self.node.close()
            with suppress(Error):
                self.delete_garbage()
                if self.node.clock.latest != self._stored_clock:
                    # Nothing more is answered, so the next to open it need not await the horizon.
                    self.catalog.put(ClockEntry(self.node.clock.latest))

    def _let_go(self) -> None:
        self._log.close()
        self.files.close()
        self.catalog.store.close()
        if self._lock is not None:
            self._lock.close()
        _open_folders.discard(self)

    def _recover(self) -> None:
        self.node.clock.resume(self._stored_clock)
        self.node.clock.horizon = self._stored_clock
        tables = {table.id: table for table in self.tables()}
        for table in tables.values():
            self.node.set_table(table)
        tablets = [one for one in self.catalog.scan(TabletEntry) if one.table in tables]
        self.node.load(tablets, self._log.replay())
        if any(tablet.position > self._log.position for tablet in tablets):
            raise DataDamaged(f"the log in {self.path} is cut short. Run `ostraca check`")
        self._tables = {table.name: table for table in tables.values()}

    def _keep_house(self) -> None:
        self._placement.tick()
        self.uploads.expire()
        self.remove_expired()
        self.delete_garbage()
        if self.node.clock.horizon > self._stored_clock:
            self._store_clock(self.node.clock.horizon)

    @uninterrupted()  # It may be on the thread of a caller who reads.
    def _store_horizon(self, horizon: int) -> None:
        with suppress(StorageFailed):  # Reads outlast the disk. Housekeeping tries again.
            self._store_clock(horizon)

    def _store_clock(self, micros: int) -> None:
        with self._clock_lock:
            micros = max(micros, self._stored_clock)
            self._put_own(ClockEntry(micros))
            self._stored_clock = micros

    def _put_own(self, record: LogEntry | ClockEntry) -> None:
        try:
            self.catalog.put(record)
        except CommitInDoubt as error:  # If it does appear, no caller's change appears with it.
            raise StorageFailed(str(error.__cause__)) from error

    def _place(self, table: TableEntry, tablets: list[TabletEntry]) -> list[TabletEntry]:
        return [replace(one, log=self._log.name, position=self._log.position) for one in tablets]

    def _serve(self, table: TableEntry) -> None:
        self.node.set_table(table)
        if table.name not in self._tables:
            served = {tablet.start for tablet in self.node.tablets(table.id)}
            self.node.load(t for t in self.catalog.tablets(table.id) if t.start not in served)
        self._tables[table.name] = table

    def _stop(self, table: TableEntry) -> None:
        del self._tables[table.name]
        while tablets := self.node.tablets(table.id):
            self.node.release(table, tablets[-1].start, leave_log=False)

    def _forget(self, table: TableEntry) -> None:
        self._tables.pop(table.name, None)
        self.node.forget(table.id)

    def _remove_tablets(self, id: int) -> None:
        super()._remove_tablets(id)
        self._kept = set()
        self._chore.wake()

    def _refuse_if_taken(self, name: str) -> None:
        self._refuse_if_closed()
        super()._refuse_if_taken(name)

    def _missing(self, table: TableEntry) -> Error:
        if self._closed:
            return FailedPrecondition(self._closed)
        return TableNotFound(f"table {table.short_name!r} has been deleted")

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise FailedPrecondition(self._closed)

    def _disown(self) -> None:
        """In a forked child, which has none of the threads and must touch none of the files."""
        self._closed = (
            f"the database in {self.path} belongs to the process that this one was forked from: "
            "serve it with `ostraca serve`, and use ostraca.connect in each process"
        )
        self._tables = {}
        self.node.disown()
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
