"""Commands that read rows."""

import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from ostraca.api.row import Row
from ostraca.api.table import Table
from ostraca.cli.printing import RowPrinter, print_json, show_key
from ostraca.cli.selection import Cells, Rows, with_cells, with_rows
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import progress
from ostraca.cli.words import Json, RowKey, TableName, parse_bytes
from ostraca.integrations.files.json_rows import key_line, row_line
from ostraca.model.errors import NotFound
from ostraca.model.filters import KEYS_ONLY, chain

KeysOnly = Annotated[bool, typer.Option("--keys-only", help="Print only the rows' keys.")]


@with_target
@with_cells
def lookup(
    target: Target,
    cells: Cells,
    table: TableName,
    row: RowKey,
    keys_only: KeysOnly = False,
    json: Json = False,
) -> None:
    r"""Print one row, with the newest version of each column.

    Examples:
      ostraca lookup users ada
      ostraca lookup users ada columns=profile:city cells-per-column=all
      ostraca lookup users 'id\x00\x2a' at=2027-01-02T15:00:00Z
    """
    key = parse_bytes(row)
    with target.open() as db:
        source = db.table(table)
        where = cells.arguments(source, Rows()) | {"keys": [key]}
        if not _print_rows(source, where, keys_only, json):
            chosen = "" if cells == Cells() else " with such cells"
            raise NotFound(f"table {table!r} has no row {show_key(key)}{chosen}")


@with_target
@with_cells
@with_rows
def read(
    target: Target,
    rows: Rows,
    cells: Cells,
    table: TableName,
    count: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Stop after this many rows.")
    ] = None,
    reverse: Annotated[bool, typer.Option("--reversed", help="Last row first.")] = False,
    keys_only: KeysOnly = False,
    json: Json = False,
) -> None:
    """Print rows in the table's order, with the newest version of each column.

    Examples:
      ostraca read users prefix=a count=10
      ostraca read users start=a end=m columns=profile reversed=true
      ostraca read users at=1h --json
    """
    with target.open() as db:
        source = db.table(table)
        # As in cbt, a count of 0 is no limit.
        where = cells.arguments(source, rows) | {"limit": count or None, "reverse": reverse}
        _print_rows(source, where, keys_only, json)


@with_target
@with_cells
@with_rows
def count(target: Target, rows: Rows, cells: Cells, table: TableName, json: Json = False) -> None:
    """Count rows.

    Examples:
      ostraca count users
      ostraca count users prefix=a since=24h
    """
    with target.open() as db, progress(f"Counting {table}"):
        source = db.table(table)
        total = source.count(**cells.arguments(source, rows))
    print_json({"rows": total} if json else total)


def _print_rows(table: Table, where: dict[str, Any], keys_only: bool, json: bool) -> bool:
    """Says whether there were any."""
    if keys_only:
        where = where | {"filter": chain(where["filter"], KEYS_ONLY)}
    show = _printer(table, keys_only, json)
    found = False
    for row in table.scan(**where):
        show(row)
        found = True
    return found


def _printer(table: Table, keys_only: bool, json: bool) -> Callable[[Row], object]:
    write = sys.stdout.buffer.write
    if keys_only and json:
        return lambda row: write(key_line(row.key))
    if keys_only:
        return lambda row: print(show_key(row.key))
    aggregates = {name for name, family in table.families.items() if family.aggregate}
    if json:
        return lambda row: write(row_line(row, aggregates))
    printer = RowPrinter(aggregates)
    return lambda row: print(printer.show(row))
