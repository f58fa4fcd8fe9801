"""The records of a file in any format."""

import codecs
import io
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO

from ostraca.integrations.files.csv_lines import CsvLines
from ostraca.integrations.files.csv_reader import NextLine, read_csv, read_headless
from ostraca.integrations.files.fields import Mapper
from ostraca.integrations.files.formats import Format, format_of, through_codec, unreadable
from ostraca.integrations.files.inputs import Input, seekable
from ostraca.integrations.files.json_reader import array_items, read_json
from ostraca.integrations.files.records import FilePosition, ImportedRow
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MIB

# The names that HBase's ImportTsv gives to two of its columns.
HBASE_KEY, HBASE_TIME = "HBASE_ROW_KEY", "HBASE_TS_KEY"


@dataclass(frozen=True)
class Dialect:
    """How a file is written, where its name and header do not tell."""

    format: Format | None = None
    encoding: str = "utf-8"
    delimiter: str = ""
    skip_lines: int = 0
    columns: tuple[str, ...] = ()  # Of a file that has no header.
    header: bool = False  # The first line is the header, even if it looks like data.
    sheet: str = ""

    def __post_init__(self) -> None:
        if len(self.delimiter) > 1 or self.delimiter in ('"', "\r", "\n"):
            raise InvalidArgument(f"{self.delimiter!r} cannot separate columns")
        if self.columns and (self.header or len(self.columns) < 2):
            raise InvalidArgument(
                "--columns names a key and at least one value, for a file with no header. "
                "To replace a header, add --skip-lines 1"
            )
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InvalidArgument(f"{self.encoding!r} is not a text encoding") from None


class Source:
    """One file. It is open from the call of `records` until `close`."""

    def __init__(self, file: Input, dialect: Dialect) -> None:
        self.name = file.name
        self.size = file.size
        self._input = file
        self._dialect = dialect
        self._format = format_of(file.name, dialect.format)
        self._open = ExitStack()
        self._file: IO[bytes] | None = None
        self.place = FilePosition("line" if self._format in ("csv", "jsonl") else "row")
        if dialect.columns and self._format not in ("csv", "xlsx"):
            raise InvalidArgument(f"{self.name} names its own columns: leave out --columns")

    def records(self, mapper: Mapper) -> Iterator[ImportedRow]:
        self._file = self._open.enter_context(self._input.open())
        file, place, dialect = through_codec(self.name, self._file, "rb"), self.place, self._dialect
        if self._format == "parquet":
            from ostraca.integrations.files.parquet_reader import read_parquet

            return read_parquet(self._open.enter_context(seekable(file)), place, mapper)
        if self._format == "avro":
            from ostraca.integrations.files.avro import read_avro

            return read_avro(file, place, mapper)
        if self._format == "sequencefile":
            from ostraca.integrations.files.sequence_file import read_sequence_file

            return read_sequence_file(file, place, mapper.rules)
        if self._format == "jsonl":
            return read_json(self._objects(self._lines(file)), place, mapper)
        next_line: NextLine
        if self._format == "xlsx":
            from ostraca.integrations.files.xlsx_reader import sheet_lines

            file = self._open.enter_context(seekable(file))
            rows = sheet_lines(file, place, dialect.sheet, dialect.skip_lines)
            next_line = partial(next, rows, None)
        elif HBASE_KEY in dialect.columns:
            next_line = partial(next, self._import_tsv(self._lines(file)), None)
        else:
            next_line = CsvLines(self._lines(file), place, dialect.delimiter).next
        if dialect.columns:
            return read_headless(next_line, place, mapper, list(dialect.columns))
        return read_csv(next_line, place, mapper, dialect.header)

    def bytes_read(self) -> int:
        return self._file.tell() if self._file and self.size and not self._file.closed else 0

    def close(self) -> None:
        self._open.close()

    def _lines(self, file: IO[bytes]) -> Iterator[str]:
        """Bad bytes become surrogates, so that they fail later, when their line is known."""
        encoding = codecs.lookup(self._dialect.encoding).name
        # The wrapper closes the file when it is dropped, so it lives as long as the source.
        text = io.TextIOWrapper(
            file, "utf-8-sig" if encoding == "utf-8" else encoding, "surrogateescape", newline=""
        )
        self._open.callback(text.detach)

        def some_lines() -> list[str]:
            with unreadable():
                return text.readlines(MIB // 4)

        self.place.number = self._dialect.skip_lines
        return islice(chain.from_iterable(iter(some_lines, [])), self._dialect.skip_lines, None)

    def _objects(self, lines: Iterator[str]) -> Iterator[str]:
        """The lines of JSON Lines, or the items of an array."""
        first = next(lines, "")
        while first.isspace():
            self.place.number += 1
            first = next(lines, "")
        lines = chain([first] if first else [], lines)
        if not first.lstrip().startswith("["):
            return lines
        self.place.unit, self.place.number = "item", 0
        return array_items(lines)

    def _import_tsv(self, lines: Iterator[str]) -> Iterator[list[str]]:
        """For HBase's ImportTsv, a quote is just a character, and a line may stop short."""
        for line in lines:
            self.place.number += 1
            if not line.isspace():
                fields = line.rstrip("\r\n").split(self._dialect.delimiter or "\t")
                yield fields + [""] * (len(self._dialect.columns) - len(fields)) * bool(fields[1:])
