# Compiled by mypyc.
"""Cuts CSV text into lists of fields."""

import csv
import re
from collections.abc import Iterator
from typing import Final, final

from mypy_extensions import i64

from ostraca.integrations.files.records import FilePosition
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MAX_VALUE_BYTES

_DELIMITERS: Final = ",;\t|"
_QUOTED: Final = re.compile(r'"[^"]*"')
_EXCEL_HINT: Final = re.compile(r"sep=(.)\s*", re.IGNORECASE)


@final
class _Source:
    """Counts lines, and can take one back."""

    def __init__(self, lines: Iterator[str], skipped: i64) -> None:
        self._lines = lines
        self.count = skipped
        self.held = ""

    def __iter__(self) -> "_Source":
        return self

    def __next__(self) -> str:
        line = self.take()
        if not line:
            raise StopIteration
        return line

    def take(self) -> str:
        """Empty at the end."""
        line = self.held
        if line:
            self.held = ""
            return line
        self.count += 1
        return next(self._lines, "")


@final
class CsvLines:
    """Without a `delimiter`, the header shows which it is."""

    def __init__(self, lines: Iterator[str], place: FilePosition, delimiter: str) -> None:
        csv.field_size_limit(4 * MAX_VALUE_BYTES)  # A byte's escape has four characters.
        self._place = place
        self._source = source = _Source(lines, place.number)
        header = source.take()
        if hint := _EXCEL_HINT.fullmatch(header):
            delimiter, header = delimiter or hint[1], source.take()
        while header.isspace():
            header = source.take()
        place.number = source.count
        source.held = header
        bare = _QUOTED.sub("x", header)
        self._delimiter = delimiter = delimiter or _commonest(bare)
        # Spaces are part of the values, unless the header has one after every delimiter.
        self._spaced = bare.count(delimiter) == bare.count(delimiter + " ") > 0
        self._reader = csv.reader(
            source, delimiter=delimiter, skipinitialspace=self._spaced, strict=True
        )

    def next(self) -> list[str] | None:
        """The fields of the next line that is not blank, or None at the end."""
        source = self._source
        while line := source.take():
            self._place.number = source.count
            if self._spaced or '"' in line:
                source.held = line
                try:
                    fields: list[str] = next(self._reader)
                except csv.Error as error:
                    raise InvalidArgument(
                        f"a quote is unclosed, or should be doubled ({error})"
                    ) from None
            else:
                fields = line.rstrip("\r\n").split(self._delimiter)  # Far faster than `csv`.
            for field in fields:
                if field and not field.isspace():
                    return fields
        return None


def _commonest(header: str) -> str:
    most = max([header.count(delimiter) for delimiter in _DELIMITERS])
    found = [delimiter for delimiter in _DELIMITERS if header.count(delimiter) == most]
    if most and len(found) > 1:
        raise InvalidArgument(
            f"columns could be separated by {found[0]!r} or {found[1]!r}: choose with --delimiter"
        )
    return found[0]
