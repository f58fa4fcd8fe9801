"""Commands that read rows."""

import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from ostraca.api.json_rows import key_line, row_line
from ostraca.api.row import Row
from ostraca.api.table import Table
from ostraca.cli.arguments import Json, RowKey, TableName, parse_bytes
from ostraca.cli.cbt_output import ValueFormats
from ostraca.cli.parameters import Option
from ostraca.cli.printing import RowPrinter, print_json, show_key
from ostraca.cli.read_options import Cells, Rows, with_cells, with_rows
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import progress
from ostraca.model.errors import InvalidArgument, NotFound
from ostraca.model.filters import KEYS_ONLY, chain
from ostraca.model.schema import COUNTERS
from ostraca.model.value_formats import ColumnFormats

KeysOnly = Annotated[bool, Option("--keys-only", help="Print only the rows' keys.")]
ShowAs = Annotated[
    str,
    Option(metavar="LIST", help="Show values as text, hex or integer: stats:hits=integer."),
]
FormatFile = Annotated[
    Path | None, Option(metavar="FILE", help="Print as cbt does, by one of its format files.")
]
IncludeStats = Annotated[
    str, Option(metavar="full", help="Then print how much was read.", show_default=False)
]


@with_target
@with_cells
def lookup(
    target: Target,
    cells: Cells,
    table: TableName,
    row: RowKey,
    keys_only: KeysOnly = False,
    show_as: ShowAs = "",
    format_file: FormatFile = None,
    include_stats: IncludeStats = "",
    json: Json = False,
) -> None:
    r"""Print one row, with the newest version of each column.

    Examples:
      ostraca lookup users ada
      ostraca lookup users ada show-as=profile:city=hex
      ostraca lookup users ada columns=profile:city cells-per-column=all
      ostraca lookup users 'id\x00\x2a' at=2027-01-02T15:00:00Z
    """
    key = parse_bytes(row)
    with target.open() as db:
        source = db.table(table)
        show = row_printer(source, keys_only, json, show_as, format_file)
        where = cells.arguments(source, Rows()) | {"keys": [key]}
        if not print_rows(_scan(source, where, keys_only), show, include_stats):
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
        int | None, Option(metavar="N", min=0, help="Stop after this many rows.")
    ] = None,
    reverse: Annotated[bool, Option("--reversed", help="Last row first.")] = False,
    keys_only: KeysOnly = False,
    show_as: ShowAs = "",
    format_file: FormatFile = None,
    include_stats: IncludeStats = "",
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
        show = row_printer(source, keys_only, json, show_as, format_file)
        # As in cbt, a count of 0 is no limit.
        where = cells.arguments(source, rows) | {"limit": count or None, "reverse": reverse}
        print_rows(_scan(source, where, keys_only), show, include_stats)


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


def print_rows(rows: Iterable[Row], show: Callable[[Row], object], stats: str) -> bool:
    """Says whether there were any."""
    if stats not in ("", "full"):
        raise InvalidArgument(f"include-stats= takes only full, not {stats!r}")
    began, count, cells = time.monotonic(), 0, 0
    for row in rows:
        show(row)
        count += 1
        cells += len(row.cells) if stats else 0
    if stats:
        sys.stdout.flush()
        print("Summary Stats", "=" * 20, sep="\n")
        print(f"rows_returned_count: {count}\ncells_returned_count: {cells}")
        print(f"frontend_server_latency: {(time.monotonic() - began) * 1000:.0f}ms\n")
    return count > 0


def _scan(table: Table, where: dict[str, Any], keys_only: bool) -> Iterable[Row]:
    if keys_only:
        where = where | {"filter": chain(where["filter"], KEYS_ONLY)}
    return table.scan(**where)


def row_printer(
    table: Table, keys_only: bool, json: bool, show_as: str, format_file: Path | None
) -> Callable[[Row], object]:
    write = sys.stdout.buffer.write
    if show_as and (json or format_file):
        raise InvalidArgument("show-as does not go with --json or a format file")
    if keys_only and json:
        return lambda row: write(key_line(row.key))
    if keys_only:
        return lambda row: print(show_key(row.key))
    if format_file and not json:
        formats = ValueFormats.load(format_file)
        return lambda row: print(formats.show_row(row))
    aggregates = {name for name, family in table.families.items() if family.aggregate in COUNTERS}
    if json:
        return lambda row: write(row_line(row.key, row.cells, aggregates))
    printer = RowPrinter(ColumnFormats(table.schema, show_as))
    return lambda row: print(printer.show(row))
