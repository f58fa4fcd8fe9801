"""Commands that move rows between tables and files."""

import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import IO, Annotated, Any

import typer

from ostraca.api.arguments import to_cell_time
from ostraca.cli.printing import counted, print_json
from ostraca.cli.selection import Cells, Rows, with_cells, with_rows
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import confirm, progress
from ostraca.cli.words import AllowExpired, Json, TableName, Yes, parse_list, parse_time
from ostraca.integrations.files.exporting import export_rows, replacing
from ostraca.integrations.files.fields import Rules
from ostraca.integrations.files.formats import Format, format_of, through_codec
from ostraca.integrations.files.importing import Import, Imported
from ostraca.integrations.files.records import NANOSECONDS
from ostraca.integrations.files.sources import Dialect, Source
from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import NOW
from ostraca.model.names import check_id
from ostraca.node.pager import NO_LIMIT

_STANDARD = "-"

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="A .csv or .jsonl file, which may end in .gz, .zst, .bz2 or .xz; "
        "a .parquet file; or - for a pipe.",
    ),
]
ChosenFormat = Annotated[Format | None, typer.Option(help="If the file's name does not tell.")]


def _option(metavar: str, help: str, **settings: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False, **settings)


@with_target
def import_(
    target: Target,
    table: TableName,
    file: File,
    key: Annotated[
        str, _option("NAME,...", "The key's column, if not the first. Several are joined by #.")
    ] = "",
    column_family: Annotated[str, _option("FAMILY", "The family for all columns.")] = "",
    timestamp: Annotated[
        str, _option("TIME", "For all cells; or value-encoded, if values end in @MICROSECONDS.")
    ] = "now",
    timestamp_column: Annotated[str, _option("NAME", "The column with each line's time.")] = "",
    timestamp_unit: Annotated[
        str, _option("UNIT", "What the file's times count since 1970: s, ms, us or ns.")
    ] = "",
    allow_repeats: Annotated[
        bool, typer.Option("--allow-repeats", help="Let a later line with the same key win.")
    ] = False,
    allow_expired: AllowExpired = False,
    format: ChosenFormat = None,
    delimiter: Annotated[str, _option("CHAR", "If the CSV's header does not tell.")] = "",
    encoding: Annotated[str, _option("NAME", "If the text is not UTF-8.")] = "utf-8",
    skip_lines: Annotated[int, _option("N", "Lines above the header.", min=0)] = 0,
    from_line: Annotated[int, _option("N", "Go on with an import that stopped.", min=0)] = 0,
    json: Json = False,
) -> None:
    """Write a file's rows into a table, which is created if it is missing.

    Values are stored as they are written: 007 stays 007.

    Examples:
      ostraca import people people.csv
      ostraca import people people.csv key=email column-family=profile
    """
    check_id("table", table)
    fixed = timestamp not in ("now", "value-encoded")
    if timestamp_column and timestamp != "now":
        raise InvalidArgument("give either --timestamp or --timestamp-column")
    if timestamp_unit and (fixed or timestamp_unit not in NANOSECONDS):
        raise InvalidArgument(
            "--timestamp-unit is s, ms, us or ns, and is for the file's own times"
        )
    rules = Rules(
        key=tuple(parse_list(key)),
        family=column_family and check_id("family", column_family, 64),
        timestamp=to_cell_time(parse_time(timestamp)) if fixed else NOW,
        timestamp_field=timestamp_column,
        timestamp_unit=timestamp_unit,
        value_encoded=timestamp == "value-encoded",
    )
    dialect = Dialect(format, encoding, delimiter.replace(r"\t", "\t"), min(skip_lines, NO_LIMIT))
    with ExitStack() as stack:
        stream = (
            sys.stdin.buffer if file == _STANDARD else stack.enter_context(Path(file).open("rb"))
        )
        source = Source(file, stream, dialect, rules)
        size = Path(file).stat().st_size if file != _STANDARD and stream.seekable() else None
        run = Import(
            stack.enter_context(target.open(create=True)),
            table,
            source,
            allow_repeats=allow_repeats,
            allow_expired=allow_expired,
            from_line=min(from_line, NO_LIMIT),
        )
        with progress(f"Importing {table}", "bytes" if size else f"{source.place.unit}s") as show:
            done = run.run(lambda: show(stream.tell() if size else source.place.number, size))
    if json:
        print_json(asdict(done))
    else:
        _summarize(done, table, source.place.unit)


def _summarize(done: Imported, table: str, unit: str) -> None:
    which = "the new table " if done.new_table else ""
    print(
        f"Imported {counted(done.rows, 'row')} ({counted(done.cells, 'cell')}) "
        f"into {which}{table!r}."
    )
    if done.new_families:
        print(f"New families: {', '.join(done.new_families)}.")
    if not done.rows:
        print("warning: the file has no values", file=sys.stderr)
    for count, first, what in [
        (done.repeats, done.first_repeat, "repeated an earlier key"),
        (done.empty, done.first_empty, "had a key and no value, so made no row"),
    ]:
        if count:
            print(f"warning: {counted(count, unit)} {what}, first {unit} {first}", file=sys.stderr)


@with_target
@with_cells
@with_rows
def export(
    target: Target,
    rows: Rows,
    cells: Cells,
    table: TableName,
    file: File,
    wide: Annotated[
        bool, typer.Option("--wide", help="One line for each row, with only the newest values.")
    ] = False,
    raw_formulas: Annotated[
        bool, typer.Option("--raw-formulas", help="In wide CSV, put no ' before =, +, - and @.")
    ] = False,
    text: Annotated[
        bool, typer.Option("--text", help="In Parquet, write strings rather than bytes.")
    ] = False,
    format: ChosenFormat = None,
    yes: Yes = False,
) -> None:
    """Write a table's rows into a file, with every version and byte.

    Examples:
      ostraca export users users.jsonl.gz
      ostraca export users users.csv --wide prefix=a columns=profile
    """
    chosen = format_of(file, format)
    if wide and cells.cells_per_column not in (None, "1"):
        raise InvalidArgument("--wide has room for only one version of each column")
    if ".tsv" in Path(file.lower()).suffixes and format is None:
        raise InvalidArgument("exported columns are separated by commas: name the file .csv")
    if file == _STANDARD and chosen == "parquet" and sys.stdout.isatty():
        raise InvalidArgument("Parquet is binary: send it to a file or a pipe")
    with ExitStack() as stack:
        source = stack.enter_context(target.open()).table(table)
        where = cells.arguments(source, rows, versions="all")
        out: IO[bytes] = sys.stdout.buffer
        if file != _STANDARD:
            if Path(file).is_file():
                confirm(f"This replaces the file {file}.", yes)
            plain = stack.enter_context(replacing(Path(file)))
            out = through_codec(file, plain, "wb")
            if out is not plain:
                stack.enter_context(out)
        show = stack.enter_context(progress(f"Exporting {table}", "rows", shown=not out.isatty()))
        count = export_rows(
            source,
            where,
            out,
            chosen,
            wide=wide,
            guard_formulas=not raw_formulas,
            text=text,
            advance=lambda done: show(done, None),
        )
    if file != _STANDARD:
        print(f"Exported {counted(count, 'row')} of {table!r} to {file}.", file=sys.stderr)
