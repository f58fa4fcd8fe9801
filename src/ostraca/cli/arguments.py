"""The arguments that commands have in common, and how their text is read."""

import csv
import os
import re
import time
from typing import Annotated

from ostraca.api.arguments import mistaken_unit
from ostraca.api.micros import Micros
from ostraca.cli.parameters import Argument, Option
from ostraca.integrations.files.times import TimeReader
from ostraca.model.errors import InvalidArgument
from ostraca.model.escapes import unescape
from ostraca.model.gc import parse_duration

TableName = Annotated[str, Argument(metavar="TABLE", help="The table's name.")]
FamilyName = Annotated[str, Argument(metavar="FAMILY", help="The column family's name.")]
RowKey = Annotated[str, Argument(metavar="ROW", help=r"The row's key. \xNN is any byte.")]
Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
AllowExpired = Annotated[
    bool,
    Option("--allow-expired", help="Accept cells that are past their family's age limit."),
]

TIME_FORMS = "2027-01-02T15:04:05Z, 90m (that long ago), or microseconds since 1970"


def parse_bytes(word: str) -> bytes:
    return unescape(os.fsencode(word))


def parse_list(word: str) -> list[str]:
    """Items between commas. An item in double quotes may hold commas."""
    try:
        return [item for item in next(csv.reader([word], strict=True), []) if item]
    except csv.Error as error:
        raise InvalidArgument(f"{word!r} is not a list of items between commas: {error}") from None


def parse_time(word: str) -> Micros:
    if re.fullmatch(r"[0-9]{1,19}", word):
        if unit := mistaken_unit(int(word)):
            raise InvalidArgument(f"the time {word} looks like {unit}: write it like {TIME_FORMS}")
        return Micros(word)
    if re.fullmatch(r"[0-9]{1,9}[a-z]+", word):  # A longer number is a date with its unit.
        return Micros(max(0, time.time_ns() // 1000 - parse_duration(word)))
    if not word:
        raise InvalidArgument(f"the time is empty: write it like {TIME_FORMS}")
    return Micros(TimeReader(offered=False).text(word))
