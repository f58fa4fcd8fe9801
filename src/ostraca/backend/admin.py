"""Managing tables and their tablets."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from ostraca.backend.placement import Placement
from ostraca.catalog.tables import Snapshot, TableChange, TableEntry
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import Schema


class TabletStatus(Struct, frozen=True):
    start: bytes
    end: bytes
    size: int  # In SSTables and memtables.
    files: int
    owner: str = ""  # An address, in a cluster.
    fixed_start: bool = False  # A user chose `start`, so it tells nothing of the rows.


class Admin(Protocol):
    """Tables are named by their full paths, and keys are in stored form. Thread-safe.

    Every method but `cached_table` may wait.
    """

    # Tables.

    def cached_table(self, name: str) -> TableEntry | None:
        """From memory, so it may lag behind changes that others make, or not know the table."""

    def describe(self, name: str) -> TableEntry:
        """Never stale."""

    def tables(self, prefix: str = "") -> list[TableEntry]:
        """Without those that belong to materialized views, which `describe` does find."""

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

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        """Delete every row within `bounds`, in a time that does not depend on their number."""

    def split(self, table: TableEntry, key: bytes) -> None:
        """Make a tablet start at `key`."""

    def flush(self, table: TableEntry) -> None:
        """Put every write acknowledged so far into SSTables."""

    def compact(self, table: TableEntry) -> None:
        """Rewrite the table without its deleted and collected cells."""

    def placement(self) -> Placement:
        """The load on tablets, and the means to move them."""
