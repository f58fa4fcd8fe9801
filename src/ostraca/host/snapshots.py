"""Snapshots in the catalog, and copying their files out and in."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from ostraca.catalog.records import NamedRecord, TabletEntry, copies
from ostraca.catalog.tables import SetReplication, Snapshot, TableChange, TableEntry
from ostraca.host.admin import DELETED, CatalogAdmin
from ostraca.host.uploads import Uploads
from ostraca.model.errors import AlreadyExists, InvalidArgument, NotFound
from ostraca.model.limits import MIB
from ostraca.runtime.interrupts import uninterrupted
from ostraca.storage.files import FileStore

_LARGEST_READ = 16 * MIB


class LastBackup(NamedRecord, frozen=True):
    """Of the table with this name and id: when its newest copy elsewhere was taken."""

    KIND = "last-backups"

    table: int
    taken: int


class Snapshots:
    """The `Backups` of a host."""

    def __init__(
        self, admin: CatalogAdmin, files: FileStore, uploads: Callable[[], Uploads]
    ) -> None:
        self._admin = admin
        self._catalog = admin.catalog
        self._files = files
        self._uploads = uploads
        self._last_read: tuple[int, set[str]] = (0, set())  # A snapshot's id, and its files.

    @uninterrupted
    def create_snapshot(
        self, table: str, name: str, expires: int, attributes: Mapping[str, bytes]
    ) -> Snapshot:
        with self._admin.lock:
            entry = self._admin.describe(table)
            entry.refuse_if_derived("back up")
            self._admin.flush(entry)
            return self._take(
                entry, entry.id, self._admin.world.micros(), name, expires, attributes
            )

    @uninterrupted
    def copy_snapshot(
        self, source: str, name: str, expires: int, attributes: Mapping[str, bytes]
    ) -> Snapshot:
        with self._admin.lock:
            old = self.snapshot(source)
            return self._take(old.table, old.id, old.created, name, expires, attributes)

    @uninterrupted
    def update_snapshot(self, name: str, expires: int, attributes: Mapping[str, bytes]) -> Snapshot:
        with self._admin.lock:
            old = self.snapshot(name)
            new = replace(old, expires=expires, attributes=dict(attributes))
            self._catalog.change([old], [new])
            return new

    def snapshot(self, name: str) -> Snapshot:
        snapshot = self._live_snapshot(name)
        if snapshot is None:
            raise NotFound(f"there is no backup {name!r}")
        return snapshot

    def snapshots(self, prefix: str) -> list[Snapshot]:
        now = self._admin.world.micros()
        found = self._catalog.scan(Snapshot, prefix)
        return [one for one in found if one.expires > now and not one.name.startswith(DELETED)]

    def note_backup(self, table: str, taken: int) -> None:
        entry = self._admin.describe(table)
        self._catalog.put(LastBackup(entry.name, entry.id, min(taken, self._admin.world.micros())))

    def note_restore(self, table: str, taken: int, rows: int) -> None:
        """A server logs the call, so all that is left is to refuse a table that does not exist."""
        self._admin.describe(table)

    def last_backups(self) -> dict[str, int]:
        """By the names of live tables: the newest copy elsewhere, or backup of Google's kind."""
        taken = [(one.name, one.table, one.taken) for one in self._catalog.scan(LastBackup)]
        kept = [one for one in self.snapshots("projects/") if "/backups/" in one.name]
        taken += [(one.table.name, one.table.id, one.created) for one in kept]
        live = {(table.name, table.id) for table in self._admin.tables()}
        return {name: time for name, id, time in sorted(taken) if (name, id) in live}

    def snapshot_tablets(self, name: str) -> list[TabletEntry]:
        with self._admin.lock:
            return self._catalog.tablets(self.snapshot(name).id)

    @uninterrupted
    def delete_snapshot(self, name: str) -> None:
        with self._admin.lock:
            self._admin.remove_snapshot(self.snapshot(name))

    @uninterrupted
    def restore_snapshot(self, name: str, table: str, changes: Sequence[TableChange]) -> TableEntry:
        with self._admin.lock:
            snapshot = self.snapshot(name)
            return self._admin.create_like(
                table, snapshot.table, self._catalog.tablets(snapshot.id), changes
            )

    def read_file(self, snapshot: str, file: str, offset: int, length: int) -> bytes:
        id, names = self._last_read
        if id != (wanted := self.snapshot(snapshot).id):
            tablets = self._catalog.tablets(wanted)
            names = {file.name for tablet in tablets for file in tablet.stored_files()}
            self._last_read = (wanted, names)
        if file not in names:
            raise NotFound(f"backup {snapshot!r} has no file {file[:100]!r}")
        if offset < 0 or not 0 <= length <= _LARGEST_READ:
            raise InvalidArgument(f"a file is read in parts of at most {_LARGEST_READ} bytes")
        return self._files.read(file, offset, length)

    @uninterrupted
    def upload(self, file: str, data: bytes, last: bool) -> str:
        return self._uploads().add(file, data, last)

    @uninterrupted
    def import_table(
        self, table: TableEntry, tablets: Sequence[TabletEntry], changes: Sequence[TableChange]
    ) -> TableEntry:
        with self._admin.lock:
            self._admin.refuse_if_taken(table.name)
            uploads = self._uploads()
            pins = uploads.claim(table, tablets)
            created = self._admin.create_like(
                table.name, table, uploads.on_our_time(tablets), changes
            )
            del pins  # Not before the catalog refers to the files.
            return created

    def replace_table(
        self,
        old: TableEntry,
        model: TableEntry,
        tablets: Sequence[TabletEntry],
        changes: Sequence[TableChange | SetReplication],
    ) -> None:
        """Like `import_table`, in place of a table whose rows are then gone for good."""
        with self._admin.lock:
            uploads = self._uploads()
            pins = uploads.claim(model, tablets)
            self._admin.replace_table(old, model, uploads.on_our_time(tablets), changes)
            del pins

    def _take(
        self,
        table: TableEntry,
        source: int,
        created: int,
        name: str,
        expires: int,
        attributes: Mapping[str, bytes],
    ) -> Snapshot:
        if self._live_snapshot(name) is not None:
            raise AlreadyExists(f"backup {name!r} already exists")
        if expired := self._catalog.get(Snapshot, name):
            self._admin.remove_snapshot(expired)
        id = self._admin.world.new_id()
        tablets = copies(self._catalog.tablets(source), id)
        size = sum(tablet.size for tablet in tablets)
        snapshot = Snapshot(name, id, table, created, expires, size, dict(attributes))
        self._admin.store(snapshot, tablets, ())
        return snapshot

    def _live_snapshot(self, name: str) -> Snapshot | None:
        snapshot = self._catalog.get(Snapshot, name)
        return snapshot if snapshot and snapshot.expires > self._admin.world.micros() else None
