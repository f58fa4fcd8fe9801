"""An Ostraca folder, server or cluster as a place to copy from or to."""

from collections.abc import Generator

from ostraca.api.database import Database
from ostraca.api.family import describe_family
from ostraca.integrations.copying.places import TableSpec
from ostraca.integrations.copying.rows import Batcher, RowCopy, add_to_batch, writes
from ostraca.model.errors import BatchError
from ostraca.model.layout import Layout
from ostraca.model.schema import Schema


class OstracaPlace:
    def __init__(self, db: Database) -> None:
        self._db = db

    def tables(self) -> list[str]:
        return self._db.tables()

    def describe(self, table: str) -> TableSpec:
        found = self._db.table(table)
        return TableSpec(found.schema, found.key_parts)

    def create(self, table: str, spec: TableSpec) -> None:
        schema = spec.schema
        created = self._db.create_table(
            table,
            {family.name: describe_family(schema, family) for family in schema.families},
            key_order=schema.key_order,
            granularity=schema.granularity,
            locality_groups=schema.groups,
        )
        if spec.key_parts:
            created.set_key_parts(spec.key_parts.words(), spec.key_parts.delimiter)

    def split_keys(self, table: str) -> list[bytes]:
        return [tablet.start for tablet in self._db.table(table).tablets() if tablet.start]

    def read(self, table: str, start: bytes, end: bytes) -> Generator[list[RowCopy]]:
        rows = iter(self._db.table(table).scan(start=start, end=end, versions="all"))
        while batch := Batcher().fill(rows):
            yield batch

    def write(self, table: str, rows: list[RowCopy], schema: Schema) -> None:
        aggregates = {family.name for family in schema.families if family.aggregate}
        try:
            with self._db.table(table).batch() as batch:
                for group in writes(rows):
                    add_to_batch(batch, group, aggregates, Layout(schema).tick)
        except BatchError as failed:
            key, error = failed.failures[0]
            error.add_note(f"That is in the row {key[:200]!r}.")
            raise error from None

    def close(self) -> None:
        self._db.close()
