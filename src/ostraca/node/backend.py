"""The one interface between those who use tables and those who keep them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Protocol

from msgspec import Struct

from ostraca.catalog.records import Snapshot, TableChange, TableEntry, TabletEntry
from ostraca.model.filters import Filter
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import Schema
from ostraca.node.placement import Placement


class TabletStatus(Struct, frozen=True):
    start: bytes
    end: bytes
    size: int  # In SSTables and memtables.
    files: int
    owner: str = ""  # An address, in a cluster.


class Backend(Protocol):
    """A folder, a connection to a server, or a cluster as one of its nodes sees it. Thread-safe.

    Tables are named by their full paths. Row keys are in stored form: the caller applies the
    table's key order.
    """

    # Data.

    def table(self, name: str) -> TableEntry:
        """Cheap enough to call for each request. May lag behind changes that others make."""

    def read(
        self,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool,
        limit: int,
        budget: int,
    ) -> Page:
        """The first rows of `ranges`, which are disjoint and in reading order.

        Stops at `limit` rows, after looking at about `budget` bytes, or at the end of a tablet.
        It keeps no state, so it may be repeated. `Pager` drives it through a whole scan.
        """

    def write(self, table: TableEntry, rows: list[RowWrite]) -> Future[Written]:
        """Apply each row atomically, and writes to one row in list order. Does not wait.

        The future fails only if no row can be reported on; it cannot be cancelled.
        """

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        """Delete every row within `bounds`, in a time that does not depend on their number."""

    # Tables.

    def describe(self, name: str) -> TableEntry:
        """Like `table`, but never stale."""

    def tables(self, prefix: str = "") -> list[TableEntry]: ...

    def create_table(
        self,
        name: str,
        schema: Schema,
        splits: Sequence[bytes] = (),
        changes: Sequence[TableChange] = (),
    ) -> TableEntry:
        """The table starts out with `changes` applied."""

    def alter_table(self, name: str, changes: Sequence[TableChange]) -> TableEntry:
        """Apply all `changes` or none, and return once every node obeys them."""

    def delete_table(self, name: str, purge: bool = False) -> None:
        """Unless it is purged, the table can be brought back for seven days."""

    def deleted_tables(self, prefix: str) -> list[Snapshot]:
        """Those that can be brought back, the last deleted first. Several may have one name."""

    def undelete_table(self, name: str, new_name: str) -> TableEntry:
        """Bring back, protected, the last deleted of the tables that had `name`."""

    def rename_table(self, name: str, new_name: str) -> TableEntry:
        """In one step. The table gets a new id, so calls that hold its old entry fail."""

    # Tablets.

    def tablets(self, table: TableEntry) -> list[TabletStatus]: ...

    def split(self, table: TableEntry, key: bytes) -> None:
        """Make a tablet start at `key`."""

    def flush(self, table: TableEntry) -> None:
        """Put every write acknowledged so far into SSTables."""

    def compact(self, table: TableEntry) -> None:
        """Rewrite the table without its deleted and collected cells."""

    def placement(self) -> Placement:
        """The load on tablets, and the means to move them."""

    # Snapshots.

    def create_snapshot(
        self, table: str, name: str, expires: int, attributes: Mapping[str, bytes]
    ) -> Snapshot: ...

    def snapshots(self, prefix: str) -> list[Snapshot]:
        """Those that have not expired."""

    def delete_snapshot(self, name: str) -> None: ...

    def restore_snapshot(self, name: str, table: str, changes: Sequence[TableChange]) -> TableEntry:
        """Create `table` from a snapshot, with `changes` applied before it serves."""

    # Copying a snapshot out, and a table in.

    def snapshot_tablets(self, name: str) -> list[TabletEntry]: ...

    def read_file(self, snapshot: str, file: str, offset: int, length: int) -> bytes:
        """Up to 16 MiB of one of a snapshot's SSTables."""

    def upload(self, file: str, data: bytes, last: bool) -> str:
        """Add to an SSTable, or with an empty `file` begin one. Returns its name."""

    def import_table(
        self, table: TableEntry, tablets: Sequence[TabletEntry], changes: Sequence[TableChange]
    ) -> TableEntry:
        """Create a table like `table`, of tablets whose files have been uploaded."""

    def close(self) -> None: ...
