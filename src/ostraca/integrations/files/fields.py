# Compiled by mypyc.
"""Files with one record for each row: which field is the key, and where the others go."""

import re
from dataclasses import dataclass, field
from typing import Final, final

from mypy_extensions import i64

from ostraca.api.key_parts import KeyParts, NumberWatch
from ostraca.integrations.files.records import ImportedRow
from ostraca.integrations.files.times import TimeReader
from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import NOW, SET, Mutation

DEFAULT_FAMILY: Final = "data"

_WITH_FAMILY: Final = re.compile(r"([_a-zA-Z0-9][-_.a-zA-Z0-9]{0,63}):(?!//| )(.*)", re.DOTALL)
_WITH_TIME: Final = re.compile(rb"(.*)@([0-9]{1,19})", re.DOTALL)


@dataclass(frozen=True)
class Rules:
    """The user's choices about such a file."""

    key: KeyParts | None = None  # By default, the first field.
    family: str = ""  # For all fields. By default, a name may start with `family:`.
    timestamp: int = NOW
    timestamp_field: str = ""
    times: TimeReader = field(default_factory=TimeReader)  # For the times that the file has.
    value_encoded: bool = False  # A value may end in `@MICROSECONDS`, as for `cbt import`.
    nulls: frozenset[bytes] = frozenset()  # Values that make no cell.

    def refuse_for_cells(self) -> None:
        if self.family or self.timestamp_field or self.value_encoded or self.nulls:
            raise InvalidArgument(
                "this file gives each cell's family, time and value, so options cannot. "
                "To read its fields as ordinary columns, add --key"
            )


@final
class Mapper:
    """The rules, applied to one table. It lasts for all the files of an import."""

    def __init__(self, rules: Rules, families: list[str], table_key: KeyParts | None) -> None:
        self.rules = rules
        self.families = families  # Those that the table has.
        self._table_key = table_key
        self.key = rules.key and rules.key.following(table_key)
        self.numbers = self.key and NumberWatch(self.key)
        self.older_versions = 0  # That were left out, since the file does not give their times.

    def fields(self, names: list[str], default_key: list[str]) -> "FieldMapper":
        """Unless the user chose a key, the first call does: the table's parts, or the default."""
        if self.key is None:
            parts = self._table_key
            if parts is None or not set(parts.names) <= set(names):
                parts = KeyParts(default_key).following(parts) if all(default_key) else None
            self.key, self.numbers = parts, parts and NumberWatch(parts)
        return FieldMapper(names, self)


@final
class FieldMapper:
    """Turns the values of the fields `names` into records. A field with no name is not stored."""

    def __init__(self, names: list[str], mapper: Mapper) -> None:
        rules = self._rules = mapper.rules
        if not (rules.times.is_default or rules.timestamp_field or rules.value_encoded):
            raise InvalidArgument(
                "--timestamp-unit is for the times in a --timestamp-column, as are zone and format"
            )
        self._names = names
        self._numbers = mapper.numbers
        self._key = [_find(names, name) for name in mapper.key.names] if mapper.key else [0]
        self._parts = None if mapper.key is None or mapper.key.is_plain() else mapper.key
        self._time: i64 = _find(names, rules.timestamp_field) if rules.timestamp_field else -1
        self._columns: list[tuple[i64, str, bytes]] = []
        taken: set[tuple[str, bytes]] = set()
        for index, name in enumerate(names):
            if name and index not in self._key and index != self._time:
                family, qualifier = _column(name, rules, mapper.families)
                if (family, qualifier) in taken:
                    raise InvalidArgument(f"two columns are named {name!r}")
                taken.add((family, qualifier))
                self._columns.append((index, family, qualifier))
        # Cells that come in the order of a row are the quickest to write. New families go last.
        order = dict.fromkeys(mapper.families + [column[1] for column in self._columns])
        rank = {family: at for at, family in enumerate(order)}
        self._columns.sort(key=lambda column: (rank[column[1]], column[2]))

    def unused(self) -> list[int]:
        return [at for at, name in enumerate(self._names) if not name and at not in self._key]

    def record(self, values: list[bytes | None]) -> ImportedRow:
        rules = self._rules
        if rules.nulls:
            values = [None if value in rules.nulls else value for value in values]
        parts = [self._needed(values, index, "key") for index in self._key]
        key = parts[0] if self._parts is None else self._parts.join(parts)
        if self._numbers is not None:
            self._numbers.see(parts)
        timestamp: i64 = rules.timestamp
        identity: i64 = hash(key)
        if self._time >= 0:
            text = self._needed(values, self._time, "timestamp").decode("utf-8", "replace")
            timestamp = rules.times.in_column(text)
            identity = hash((key, timestamp))
        cells: list[Mutation] = []
        for at, family, qualifier in self._columns:
            value = values[at]
            if value is not None:
                cells.append(Mutation(SET, family, qualifier, timestamp, value))
        if rules.value_encoded:
            for cell in cells:
                if match := _WITH_TIME.fullmatch(cell.value):
                    cell.value = match[1]
                    cell.timestamp = rules.times.number(int(match[2]))
        return ImportedRow(key, cells, identity, False)

    def _needed(self, values: list[bytes | None], index: i64, what: str) -> bytes:
        value = values[index]
        if not value:
            name = repr(self._names[index]) if self._names[index] else "the first column"
            raise InvalidArgument(f"the {what}, {name}, has no value")
        return value


def _find(names: list[str], name: str) -> int:
    alike = [other for other in names if other.casefold() == name.casefold()]
    if len(alike) == 1:
        name = alike[0]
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
