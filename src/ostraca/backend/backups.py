"""Snapshots of tables, and copying them out and in."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import Snapshot, TableChange, TableEntry


class Backups(Protocol):
    """Thread-safe. Every method may wait."""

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

    def note_backup(self, table: str, taken: int) -> None:
        """For monitoring: a copy of the table as it was at this time has been stored whole."""

    def note_restore(self, table: str, taken: int, rows: int) -> None:
        """For the audit log: rows from a copy of this time are about to be written to the table."""

    def upload(self, file: str, data: bytes, last: bool) -> str:
        """Add to an SSTable, or with an empty `file` begin one. Returns its name."""

    def import_table(
        self, table: TableEntry, tablets: Sequence[TabletEntry], changes: Sequence[TableChange]
    ) -> TableEntry:
        """Create a table like `table`, of tablets whose files have been uploaded."""
