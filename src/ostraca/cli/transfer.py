"""Commands that move rows between tables and files."""

import os
import sys
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated, Any, Literal

from ostraca.api.arguments import to_cell_time
from ostraca.api.key_parts import KeyParts
from ostraca.cli.arguments import AllowExpired, Json, TableName, Yes, parse_list, parse_time
from ostraca.cli.parameters import Argument, Option
from ostraca.cli.printing import counted, print_json
from ostraca.cli.read_options import Cells, Rows, with_cells, with_rows
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import confirm, progress
from ostraca.integrations.files.exporting import (
    export_for_dataflow,
    export_rows,
    is_taken,
    replacing,
)
from ostraca.integrations.files.fields import Rules
from ostraca.integrations.files.formats import Format, format_of, is_compressed, through_codec
from ostraca.integrations.files.importing import Import, Imported, ImportOptions
from ostraca.integrations.files.inputs import STANDARD, find_inputs
from ostraca.integrations.files.sources import HBASE_KEY, HBASE_TIME, Dialect, Source
from ostraca.integrations.files.times import TimeReader
from ostraca.integrations.milliseconds import Milliseconds, SameMillisecond
from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import NOW
from ostraca.model.names import check_id

_MOST_LINES = 1 << 60
_FORMAT_HELP = "If the file's name does not tell."
_KEYS, _TIMES, _FILE, _RUN = "Keys and values", "Times", "How the file is written", "The run"

SameMillisecondOption = Annotated[
    SameMillisecond,
    Option(help="For versions of a column that a millisecond table cannot tell apart."),
]


def _option(panel: str, metavar: str, help: str, **settings: Any) -> Any:
    return Option(metavar=metavar, help=help, show_default=False, panel=panel, **settings)


def _flag(panel: str, name: str, help: str) -> Any:
    return Option(name, help=help, panel=panel)


@with_target
def import_(
    target: Target,
    table: TableName,
    files: Annotated[
        list[str],
        Argument(
            metavar="FILE...",
            help="CSV, JSON, Parquet, Avro or .xlsx, perhaps compressed or in a .zip; "
            "a folder of them; s3://… or gs://…; or - for a pipe.",
        ),
    ],
    key: Annotated[
        str,
        _option(
            _KEYS,
            "NAME,...",
            "The key's column, if not the first; or several to join. month:2 pads a number.",
        ),
    ] = "",
    key_delimiter: Annotated[str, _option(_KEYS, "TEXT", "What joins them, if not #.")] = "#",
    column_family: Annotated[str, _option(_KEYS, "FAMILY", "The family for all columns.")] = "",
    null: Annotated[str, _option(_KEYS, "TEXT,...", "Values that make no cell, such as NA.")] = "",
    timestamp: Annotated[
        str,
        _option(_TIMES, "TIME", "For all cells; or value-encoded, if values end in @MICROSECONDS."),
    ] = "now",
    timestamp_column: Annotated[
        str, _option(_TIMES, "NAME", "The column with each line's time.")
    ] = "",
    timestamp_unit: Annotated[
        str, _option(_TIMES, "UNIT", "What the file's times count since 1970: s, ms, us or ns.")
    ] = "",
    timestamp_format: Annotated[
        str, _option(_TIMES, "FORMAT", "How they are written, such as '%d/%m/%Y %H:%M'.")
    ] = "",
    timestamp_zone: Annotated[
        str, _option(_TIMES, "ZONE", "For those with none: UTC, Europe/Paris or +05:30.")
    ] = "",
    allow_expired: AllowExpired = False,
    format: Annotated[Format | None, Option(help=_FORMAT_HELP, panel=_FILE)] = None,
    columns: Annotated[
        str, _option(_FILE, "NAME,...", "The columns' names, if the file has no header.")
    ] = "",
    header: Annotated[
        bool, _flag(_FILE, "--header", "It has a header, even if that looks like data.")
    ] = False,
    delimiter: Annotated[str, _option(_FILE, "CHAR", "If the CSV's header does not tell.")] = "",
    encoding: Annotated[str, _option(_FILE, "NAME", "If the text is not UTF-8.")] = "utf-8",
    skip_lines: Annotated[
        int, _option(_FILE, "N", "Lines above the header.", min=0, max=_MOST_LINES, clamp=True)
    ] = 0,
    sheet: Annotated[str, _option(_FILE, "NAME", "The sheet, if a workbook has several.")] = "",
    member: Annotated[str, _option(_FILE, "PATTERN", "The files to read in a .zip.")] = "",
    dry_run: Annotated[bool, _flag(_RUN, "--dry-run", "Check every line; write nothing.")] = False,
    replace_rows: Annotated[
        bool, _flag(_RUN, "--replace-rows", "Delete the other cells of each row in the file.")
    ] = False,
    allow_repeats: Annotated[
        bool, _flag(_RUN, "--allow-repeats", "Let a later line with the same key win.")
    ] = False,
    keep_partial: Annotated[
        bool, _flag(_RUN, "--keep-partial", "If it fails, keep a new table, to go on with later.")
    ] = False,
    from_file: Annotated[str, _option(_RUN, "FILE", "Go on with an import from this file.")] = "",
    from_line: Annotated[
        int, _option(_RUN, "N", "Go on from this line.", min=0, max=_MOST_LINES, clamp=True)
    ] = 0,
    # These tune cbt's own writes. Its scripts may pass them, and they have no effect.
    batch_size: Annotated[int, Option(hidden=True, min=1)] = 1,
    workers: Annotated[int, Option(hidden=True, min=1)] = 1,
    json: Json = False,
) -> None:
    """Write the rows of files into a table, which is created if it is missing.

    Values are stored as they are written: 007 stays 007.

    Examples:
      ostraca import people people.csv
      ostraca import people people.csv key=email column-family=profile
      ostraca import flights flights.csv.zip key=carrier,month:2,day:2,flight:4 null=NA
      ostraca import users 'gs://exports/users/*.avro'
    """
    check_id("table", table)
    names = parse_list(columns)
    if HBASE_TIME in names:
        timestamp_column, timestamp_unit = timestamp_column or HBASE_TIME, timestamp_unit or "ms"
    parts = parse_list(key) or [name for name in names if name == HBASE_KEY]
    fixed = timestamp not in ("now", "value-encoded")
    if timestamp_column and timestamp != "now":
        raise InvalidArgument("give either --timestamp or --timestamp-column")
    if fixed and (timestamp_unit or timestamp_format or timestamp_zone):
        raise InvalidArgument(
            "--timestamp-unit is for the file's own times, as are zone and format"
        )
    rules = Rules(
        key=KeyParts(parts, os.fsencode(key_delimiter)) if parts else None,
        family=column_family and check_id("family", column_family, 64),
        timestamp=to_cell_time(parse_time(timestamp)) if fixed else NOW,
        timestamp_field=timestamp_column,
        times=TimeReader(timestamp_unit, timestamp_format, timestamp_zone),
        value_encoded=timestamp == "value-encoded",
        nulls=frozenset(map(os.fsencode, parse_list(null))),
    )
    delimiter = delimiter.replace(r"\t", "\t")
    dialect = Dialect(format, encoding, delimiter, skip_lines, tuple(names), header, sheet)
    for name in files[1:]:
        if "=" in name and "://" not in name and not Path(name).exists():
            raise InvalidArgument(f"{name} is not a file, nor an option: see ostraca import --help")
    sources = [Source(file, dialect) for name in files for file in find_inputs(name, member)]
    options = ImportOptions(
        allow_repeats, allow_expired, replace_rows, dry_run, keep_partial, from_file, from_line
    )
    size = sum(source.size for source in sources)
    with ExitStack() as stack:
        place = target.resolved()
        if dry_run and isinstance(place, Path) and not place.exists():  # It stays that way.
            target = replace(target, data=Path(stack.enter_context(TemporaryDirectory())))
        db = stack.enter_context(target.open(create=True))
        run = Import(db, table, sources, rules, options)
        first = sources[0].place
        with progress(f"Importing {table}", "bytes" if size else f"{first.unit}s") as show:
            done = run.run(lambda read: show(read if size else first.number, size or None))
    if json:
        print_json(asdict(done))
    else:
        _summarize(done, table, first.unit, dry_run)


def _summarize(done: Imported, table: str, unit: str, dry_run: bool) -> None:
    which = "the new table " if done.new_table else ""
    amount = f"{counted(done.rows, 'row')} ({counted(done.cells, 'cell')})"
    print(f"{'Would import' if dry_run else 'Imported'} {amount} into {which}{table!r}.")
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
    if done.older_versions:
        older = counted(done.older_versions, "older version")
        advice = "Dataflow's JSON has no times. Its Avro and Parquet keep every version"
        print(f"warning: left out {older}, since {advice}", file=sys.stderr)
    if done.misordered:
        print(f"warning: {done.misordered}", file=sys.stderr)


def report_rounding(times: Milliseconds) -> None:
    for count, what in [
        (times.rounded, "rounded down to whole milliseconds"),
        (times.shifted, "moved to an earlier millisecond, to keep every version"),
        (times.dropped, "left out for a newer version in the same millisecond"),
    ]:
        if count:
            print(f"note: {counted(count, 'cell')} {what}", file=sys.stderr)


@with_target
@with_cells
@with_rows
def export(
    target: Target,
    rows: Rows,
    cells: Cells,
    table: TableName,
    file: Annotated[
        str,
        Argument(
            metavar="FILE",
            help="A .csv or .jsonl file, which may end in .gz, .zst, .bz2 or .xz; a .parquet or "
            ".avro file; s3://… or gs://…; or - for a pipe.",
        ),
    ],
    wide: Annotated[
        bool, Option("--wide", help="One line for each row, with only the newest values.")
    ] = False,
    raw_formulas: Annotated[
        bool, Option("--raw-formulas", help="In wide CSV, put no ' before =, +, - and @.")
    ] = False,
    text: Annotated[
        bool, Option("--text", help="In Parquet, write strings rather than bytes.")
    ] = False,
    dataflow: Annotated[
        bool, Option("--dataflow", help="Parquet that Google's Dataflow template imports.")
    ] = False,
    same_millisecond: SameMillisecondOption = "stop",
    format: Annotated[
        Literal["csv", "jsonl", "parquet", "avro"] | None, Option(help=_FORMAT_HELP)
    ] = None,
    yes: Yes = False,
) -> None:
    """Write a table's rows into a file, with every version and byte.

    Examples:
      ostraca export users users.jsonl.gz
      ostraca export users users.csv --wide prefix=a columns=profile
    """
    if file.lower().endswith((".xlsx", ".xlsm", ".seq", ".zip")) and format is None:
        raise InvalidArgument(
            "such files are only read: for a spreadsheet, export .csv with --wide"
        )
    chosen = format_of(file, format)
    dataflow = dataflow or chosen == "avro"
    binary = chosen in ("avro", "parquet")
    if dataflow and (wide or text or not binary):
        raise InvalidArgument("Dataflow's layout is for Avro or Parquet, without --wide or --text")
    if binary and is_compressed(file):
        raise InvalidArgument(f"it is compressed inside the file: leave out {Path(file).suffix}")
    if wide and cells.cells_per_column not in (None, "1"):
        raise InvalidArgument("--wide has room for only one version of each column")
    if ".tsv" in Path(file.lower()).suffixes and format is None:
        raise InvalidArgument("exported columns are separated by commas: name the file .csv")
    if file == STANDARD and binary and sys.stdout.isatty():
        raise InvalidArgument(f"{chosen.capitalize()} is binary: send it to a file or a pipe")
    with ExitStack() as stack:
        source = stack.enter_context(target.open()).table(table)
        where = cells.arguments(source, rows, versions="all")
        out: IO[bytes] = sys.stdout.buffer
        if file != STANDARD:
            if is_taken(file):
                confirm(f"This replaces the file {file}.", yes)
            plain = stack.enter_context(replacing(file))
            out = through_codec(file, plain, "wb")
            if out is not plain:
                stack.enter_context(out)
        show = stack.enter_context(progress(f"Exporting {table}", "rows", shown=not out.isatty()))

        def advance(done: int) -> None:
            show(done, None)

        times = Milliseconds(same_millisecond)
        if dataflow:
            count = export_for_dataflow(source, where, out, chosen, times, advance)
        else:
            guard = not raw_formulas
            count = export_rows(
                source,
                where,
                out,
                chosen,
                wide=wide,
                guard_formulas=guard,
                text=text,
                advance=advance,
            )
    report_rounding(times)
    if file != STANDARD:
        print(f"Exported {counted(count, 'row')} of {table!r} to {file}.", file=sys.stderr)
