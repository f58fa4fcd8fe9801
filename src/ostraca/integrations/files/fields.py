# Compiled by mypyc.
"""Files with one record for each row: which field is the key, and where the others go."""

import re
from dataclasses import dataclass, replace
from typing import Final, final

from mypy_extensions import i64

from ostraca.integrations.files.records import Record, number_timestamp, parse_timestamp
from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import NOW, SET, Mutation

DEFAULT_FAMILY: Final = "data"

_WITH_FAMILY: Final = re.compile(r"([_a-zA-Z0-9][-_.a-zA-Z0-9]{0,63}):(?!//| )(.*)", re.DOTALL)
_WITH_TIME: Final = re.compile(rb"(.*)@([0-9]{1,19})", re.DOTALL)


@dataclass(frozen=True)
class Rules:
    """The user's choices about such a file."""

    key: tuple[str, ...] = ()  # Fields to join with "#". By default, the first field.
    family: str = ""  # For all fields. By default, a name may start with `family:`.
    timestamp: int = NOW
    timestamp_field: str = ""
    timestamp_unit: str = ""  # Of the times that the file has as numbers: one of NANOSECONDS.
    value_encoded: bool = False  # A value may end in `@MICROSECONDS`, as for `cbt import`.

    def with_default_key(self, names: list[str]) -> "Rules":
        return replace(self, key=self.key or tuple(names))

    def refuse_for_cells(self) -> None:
        if self.family or self.timestamp_field or self.value_encoded:
            raise InvalidArgument(
                "this file gives each cell's family and time, so options cannot. "
                "To read its fields as ordinary columns, add --key"
            )


@final
class Fields:
    """Turns the values of the fields `names` into records. A field without a name is not stored.

    `families` are those that the table has.
    """

    def __init__(self, names: list[str], rules: Rules, families: list[str]) -> None:
        if rules.timestamp_unit and not (rules.timestamp_field or rules.value_encoded):
            raise InvalidArgument("--timestamp-unit is for the times in a --timestamp-column")
        self._rules = rules
        self._names = names
        self._key = [_find(names, name) for name in rules.key] or [0]
        self._time: i64 = _find(names, rules.timestamp_field) if rules.timestamp_field else -1
        self._columns: list[tuple[i64, str, bytes]] = []
        taken: set[tuple[str, bytes]] = set()
        for index, name in enumerate(names):
            if name and index not in self._key and index != self._time:
                family, qualifier = _column(name, rules, families)
                if (family, qualifier) in taken:
                    raise InvalidArgument(f"two columns are named {name!r}")
                taken.add((family, qualifier))
                self._columns.append((index, family, qualifier))
        # Cells that come in the order of a row are the quickest to write. New families go last.
        order = dict.fromkeys(families + [column[1] for column in self._columns])
        rank = {family: at for at, family in enumerate(order)}
        self._columns.sort(key=lambda column: (rank[column[1]], column[2]))

    def unused(self) -> list[int]:
        return [at for at, name in enumerate(self._names) if not name and at not in self._key]

    def record(self, values: list[bytes | None]) -> Record:
        if len(self._key) == 1:
            key = self._needed(values, self._key[0], "key")
        else:
            key = b"#".join([self._needed(values, index, "key") for index in self._key])
        timestamp: i64 = self._rules.timestamp
        identity: i64 = hash(key)
        if self._time >= 0:
            text = self._needed(values, self._time, "timestamp").decode("utf-8", "replace")
            timestamp = parse_timestamp(text, self._rules.timestamp_unit)
            identity = hash((key, timestamp))
        cells: list[Mutation] = []
        for at, family, qualifier in self._columns:
            value = values[at]
            if value is not None:
                cells.append(Mutation(SET, family, qualifier, timestamp, value))
        if self._rules.value_encoded:
            for cell in cells:
                if match := _WITH_TIME.fullmatch(cell.value):
                    cell.value = match[1]
                    cell.timestamp = number_timestamp(int(match[2]), self._rules.timestamp_unit)
        return Record(key, cells, identity, False)

    def _needed(self, values: list[bytes | None], index: i64, what: str) -> bytes:
        value = values[index]
        if not value:
            name = repr(self._names[index]) if self._names[index] else "the first column"
            raise InvalidArgument(f"the {what}, {name}, has no value")
        return value


def _find(names: list[str], name: str) -> int:
    if name not in names:
        found = ", ".join([repr(other) for other in names[:20]])
        raise InvalidArgument(f"there is no {name!r} among {found}")
    if names.count(name) > 1:
        raise InvalidArgument(f"two columns are named {name!r}")
    return names.index(name)


def _column(name: str, rules: Rules, families: list[str]) -> tuple[str, bytes]:
    if rules.family:
        return rules.family, name.encode()
    if match := _WITH_FAMILY.fullmatch(name):
        return match[1], match[2].encode()
    if len(families) == 1:
        return families[0], name.encode()
    if not families or DEFAULT_FAMILY in families:
        return DEFAULT_FAMILY, name.encode()
    raise InvalidArgument(
        f"{name!r} could go in any of the families {', '.join(families)}: "
        f"choose one with --column-family, or name it like '{families[0]}:{name}'"
    )
