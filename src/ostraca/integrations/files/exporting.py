"""Writes a table's rows into a file."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from ostraca.api.cell import Cell
from ostraca.api.json_rows import flat_line, row_line
from ostraca.api.table import Table
from ostraca.integrations.files.csv_writer import cell_lines, wide_header, wide_line
from ostraca.integrations.files.dataflow import row_object
from ostraca.integrations.files.formats import Format
from ostraca.integrations.files.inputs import locate
from ostraca.integrations.files.records import CELL_COLUMNS
from ostraca.integrations.milliseconds import Milliseconds
from ostraca.model.errors import InvalidArgument
from ostraca.model.filters import StripValue
from ostraca.model.limits import MIB
from ostraca.model.schema import COUNTERS
from ostraca.storage.disk import RealDisk

MAX_WIDE_COLUMNS = 16_383  # With the key, as many as a spreadsheet has.


def export_rows(
    table: Table,
    where: dict[str, Any],
    out: IO[bytes],
    format: Format,
    *,
    wide: bool = False,
    guard_formulas: bool = True,
    text: bool = False,
    advance: Callable[[int], None] = lambda rows: None,
) -> int:
    """Write what `table.scan(**where)` gives, and return the number of rows.

    A `wide` file has a record for each row, with a field for each column's newest value.
    With `text`, Parquet has strings in place of bytes.
    """
    aggregates = {name for name, family in table.families.items() if family.aggregate in COUNTERS}
    if wide:
        where = where | {"versions": 1}
    if format == "parquet":
        from ostraca.integrations.files.parquet_writer import write_parquet

        return write_parquet(table.scan(**where), out, wide, text, advance)
    line: Callable[[bytes, list[Cell], set[str]], bytes]
    if format == "jsonl":
        line = flat_line if wide else row_line
    elif wide:
        places = {column: place for place, column in enumerate(_columns(table, where), 1)}
        out.write(wide_header(places, guard_formulas))
        line = partial(wide_line, places, guard_formulas)
    else:
        out.write(",".join(CELL_COLUMNS).encode() + b"\n")
        line = cell_lines
    count = 0
    for count, row in enumerate(table.scan(**where), 1):
        out.write(line(row.key, row.cells, aggregates))
        if not count % 256:
            advance(count)
    return count


def export_for_dataflow(
    table: Table,
    where: dict[str, Any],
    out: IO[bytes],
    format: Format,
    milliseconds: Milliseconds,
    advance: Callable[[int], None],
) -> int:
    """`export_rows` as Avro or Parquet that Google's templates import."""
    count = 0

    def rows() -> Iterator[dict[str, Any]]:
        nonlocal count
        for count, row in enumerate(table.scan(**where), 1):
            yield row_object(row.key, milliseconds.fit(row.key, row.cells))
            if not count % 256:
                advance(count)

    if format == "avro":
        from ostraca.integrations.files.avro import write_avro

        write_avro(rows(), out)
    else:
        from ostraca.integrations.files.parquet_writer import write_cell_lists

        write_cell_lists(rows(), out)
    return count


def _columns(table: Table, where: dict[str, Any]) -> list[tuple[str, bytes]]:
    """A header needs every column's name, which takes a pass over the rows."""
    names: set[bytes] = set()
    for row in table.scan(**where).where(StripValue()):
        names.update(row.to_dict())
        if len(names) > MAX_WIDE_COLUMNS:
            raise InvalidArgument(
                f"the rows have more than {MAX_WIDE_COLUMNS:,} columns: "
                "choose some with --columns, or leave out --wide"
            )
    rank = {family: index for index, family in enumerate(table.families)}
    columns = [(family.decode(), rest) for family, rest in (name.split(b":", 1) for name in names)]
    return sorted(columns, key=lambda column: (rank.get(column[0], 0), column))


def is_taken(name: str) -> bool:
    if "://" not in name:
        return Path(name).is_file()
    bucket, path = locate(name)
    return bucket.size(path) is not None


@contextmanager
def replacing(name: str) -> Iterator[IO[bytes]]:
    """A file or object that appears under `name`, durably, only if the block succeeds."""
    if "://" in name:
        bucket, place = locate(name)
        with tempfile.TemporaryFile() as whole:
            yield whole
            whole.seek(0)
            bucket.upload(place, whole)
        return
    path = Path(name)
    if path.exists() and not path.is_file():  # Such as a pipe.
        with path.open("wb", MIB) as file:
            yield file
        return
    path = path.resolve()
    path.parent.stat()  # So that an error names the folder, and not the draft.
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb", MIB) as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        RealDisk().sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)
