"""Brings some rows of a backup back into a live table."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

import ostraca
from ostraca.api.table import Table
from ostraca.integrations.backups.manifests import BackupManifest
from ostraca.integrations.backups.media import Medium
from ostraca.integrations.backups.restoring import restore_table, without_age_limit
from ostraca.integrations.backups.stored_files import Advance
from ostraca.integrations.copying.rows import Batcher, add_to_batch, writes
from ostraca.model.errors import FailedPrecondition
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.layout import Layout
from ostraca.model.ranges import KeyRange, intersect
from ostraca.model.schema import Schema


@dataclass(frozen=True)
class WantedRows:
    """As `Table.scan` takes them."""

    prefix: bytes | None = None
    start: bytes | None = None
    end: bytes | None = None

    def bounds(self, key_order: str) -> KeyRange | None:
        order = KEY_ORDERS[key_order]
        span = (order.bound(self.start or b""), order.bound(self.end or b""))
        return intersect(span, order.cover(self.prefix or b""))


def narrowed(manifest: BackupManifest, rows: WantedRows) -> BackupManifest:
    """Without the files of tablets that hold none of the rows."""
    bounds = rows.bounds(manifest.table.schema.key_order)
    tablets = [
        tablet if bounds and intersect(tablet.bounds, bounds) else replace(tablet, files=())
        for tablet in manifest.tablets
    ]
    return replace(manifest, tablets=tablets)


def check_fit(schema: Schema, table: Table) -> None:
    """Raise unless the table can take every cell, so that no row is restored in part."""
    live = table.schema
    kinds = {family.name: family.aggregate for family in live.families}
    for family in schema.families:
        if family.name not in kinds or kinds[family.name] != family.aggregate:
            raise FailedPrecondition(
                f"nothing was restored: table {table.name!r} needs the backup's family "
                f"{family.name!r}, {f'with {family.aggregate}' if family.aggregate else 'of bytes'}"
            )
    if Layout(live).tick > Layout(schema).tick:
        raise FailedPrecondition(
            f"nothing was restored: the backup has microseconds, and {table.name!r} milliseconds"
        )


@contextmanager
def unpacked(medium: Medium, manifest: BackupManifest, advance: Advance) -> Iterator[Table]:
    """The copy as a table in a temporary folder. Every byte has been checked by then.

    It has no age limits: those of the table that takes the rows decide what is too old.
    """
    changes = [without_age_limit(family) for family in manifest.table.schema.families]
    with (
        tempfile.TemporaryDirectory(prefix="ostraca-restore-") as path,
        ostraca.open(path) as db,
    ):
        table = restore_table(db, medium, manifest, manifest.table.name, changes, advance)
        yield db.table_at(table.name)


def restore_rows(source: Table, table: Table, wanted: WantedRows, replacing: bool) -> int:
    """Write the rows' cells with their own timestamps, and count the rows. It can be repeated.

    With `replacing`, a row loses its other cells in the same write. Rows that the backup lacks
    always stay.
    """
    aggregates = {name for name, family in source.families.items() if family.aggregate}
    tick, count = Layout(table.schema).tick, 0
    found = iter(source.scan(**vars(wanted), versions="all"))
    with table.batch() as batch:
        while rows := Batcher().fill(found):
            count += len(rows)
            for row in rows:
                for number, part in enumerate(writes([row])):
                    add_to_batch(batch, part, aggregates, tick, replacing and number == 0)
    return count
