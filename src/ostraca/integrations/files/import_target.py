"""The table that an import writes to. A new one appears whole, or not at all."""

import secrets
from collections.abc import Iterable
from contextlib import suppress

from ostraca.api.database import Database
from ostraca.api.key_parts import KeyParts
from ostraca.api.mutations import set_cell
from ostraca.api.table import Table
from ostraca.integrations.files.chunks import ChunkRow
from ostraca.model.errors import AlreadyExists, Error, NotFound, PermissionDenied
from ostraca.model.layout import Layout
from ostraca.model.schema import Schema


class ImportTarget:
    """A new table is filled under a draft's name, and then renamed, unless it is `in_place`."""

    def __init__(self, db: Database, name: str, in_place: bool, dry_run: bool) -> None:
        self._db = db
        self._name = name
        self._in_place = in_place
        self._dry_run = dry_run
        self._table: Table | None = None
        self._is_draft = False
        with suppress(NotFound):
            self._table = db.table(name)
        table = self._table
        self.is_new = table is None
        schema = table.schema if table else Schema()
        self.families = dict.fromkeys(family.name for family in schema.families)
        self.new_families: list[str] = []
        self.key_parts = table.key_parts if table else None
        self.layout = Layout(schema)
        self.sorts_as_text = schema.key_order != "natural"
        self.is_empty = table is None or _is_empty(table)

    def add_families(self, families: Iterable[str]) -> None:
        """Imports may run side by side, so another may get there first."""
        new = [family for family in families if family not in self.families]
        self.families |= dict.fromkeys(new)
        self.new_families += new
        if not self._dry_run:
            self._table = self._table or self._create(new)
            _add_families(self._table, new)

    def write(self, rows: list[ChunkRow], allow_expired: bool) -> None:
        if self._table and not self._dry_run:
            with self._table.batch() as batch:
                for row in rows:
                    batch.mutate(row.key, row.mutations, allow_expired=allow_expired)

    def finish(self, key: KeyParts | None) -> None:
        self.add_families([])  # A file without rows makes an empty table.
        if self._table is None or self._dry_run:
            return
        self._record(self._table, key)
        if self._is_draft and self._table.name != self._name:
            try:
                self._db.rename_table(self._table.name, self._name)
            except AlreadyExists:
                self._merge(self._table, self._db.table(self._name))

    def abandon(self, key: KeyParts | None) -> str:
        """Says what is left, or nothing if what was written stays."""
        if self._table is None or self._dry_run:
            return "Nothing was written."
        if not self._is_draft:
            with suppress(Error):
                self._record(self._table, key)
            return ""
        try:  # Under its own name, others may have written to it, so it can be undeleted.
            self._db.delete_table(self._table.name, purge=self._table.name != self._name)
        except Error as error:
            return f"The unfinished table {self._table.name!r} could not be deleted: {error}"
        return (
            "The new table was not kept. To keep what is written before a failure, "
            "and go on from there, add --keep-partial."
        )

    def _create(self, families: list[str]) -> Table:
        if not self._in_place:
            self._is_draft = True
            with suppress(PermissionDenied):  # The caller's rights may be to this one name.
                draft = f"{self._name[:30]}.importing-{secrets.token_hex(4)}"
                return self._db.create_table(draft, families)
        try:
            return self._db.create_table(self._name, families)
        except AlreadyExists:
            self._is_draft = False
            return self._db.table(self._name)

    def _record(self, table: Table, key: KeyParts | None) -> None:
        if key and not key.is_plain() and self.is_empty and not self.key_parts:
            with suppress(PermissionDenied):  # A right to write is enough for the rows.
                table.set_key_parts(key.words(), key.delimiter)

    def _merge(self, draft: Table, table: Table) -> None:
        """Another import made the table meanwhile. If this fails, the draft stays."""
        self._is_draft = False
        _add_families(table, draft.families)
        with table.batch() as batch:
            for row in draft.scan(versions="all"):
                for cell in row.cells:
                    batch.mutate(row.key, [set_cell(cell.column, cell.value, cell.time)])
        self._db.delete_table(draft.name, purge=True)


def _is_empty(table: Table) -> bool:
    with suppress(PermissionDenied):
        return not table.count(limit=1)
    return False


def _add_families(table: Table, families: Iterable[str]) -> None:
    for family in families:
        if family not in table.families:
            with suppress(AlreadyExists):
                table.create_family(family)
