# Compiled by mypyc.
"""Rows, as reads return them."""

from collections.abc import Iterable, Iterator
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.api.arguments import Text, to_column
from ostraca.api.cell import Cell, to_counter
from ostraca.model.packed_row import NEW_COLUMN, NEW_FAMILY, PackedRowReader


@final
@mypyc_attr(acyclic=True)
class _Name:
    def __init__(self, family: str, qualifier: bytes) -> None:
        self.family = family
        self.qualifier = qualifier
        self.whole = family.encode() + b":" + qualifier


# By place in the row. Most rows have the columns of the one before, and so can share its names.
_recent_names: Final = [_Name("", b"")] * 32


@final
@mypyc_attr(acyclic=True)
class Row:
    """A key and its cells. `row["family:qualifier"]` is that column's newest value."""

    def __init__(self, key: bytes, packed: bytes, families: dict[int, str]) -> None:
        self.key = key
        self._packed = packed
        self._families = families
        self._cells: list[Cell] | None = None
        self._newest: dict[tuple[str, bytes], bytes] | None = None

    @property
    def cells(self) -> list[Cell]:
        """By family in creation order, then by qualifier, then newest first."""
        if self._cells is None:
            cells: list[Cell] = []
            entry = PackedRowReader(self._packed)
            family = ""
            while entry.next():
                if entry.flags & NEW_FAMILY:
                    family = self._families[entry.family]
                cells.append(
                    Cell(family, entry.qualifier, entry.timestamp, entry.value(), entry.label)
                )
            self._cells = cells
        return self._cells

    def get(self, column: Text, default: bytes | None = None) -> bytes | None:
        """The column's newest value, or `default`."""
        family, qualifier = to_column(column)
        if self._newest is None:
            # A short row is searched faster than it is indexed.
            entry = PackedRowReader(self._packed)
            searched: i64 = 0
            while searched < 32:
                if not entry.next():
                    return default
                if entry.qualifier == qualifier and self._families[entry.family] == family:
                    return entry.value()
                searched += 1
            self._newest = {(c.family, c.qualifier): c.value for c in reversed(self.cells)}
        return self._newest.get((family, qualifier), default)

    def get_counter(self, column: Text) -> int:
        """The number that `increment` or `add` left in the column's newest cell, or else 0."""
        return to_counter(self.get(column), column)

    def to_dict(self) -> dict[bytes, bytes]:
        """The newest value of each column, by `b"family:qualifier"`."""
        values: dict[bytes, bytes] = {}
        entry = PackedRowReader(self._packed)
        family = ""
        place: i64 = 0
        while entry.next():
            if entry.flags & NEW_FAMILY:
                family = self._families[entry.family]
            if entry.flags & NEW_COLUMN:
                name = _recent_names[place & 31]
                if name.qualifier != entry.qualifier or name.family != family:
                    name = _recent_names[place & 31] = _Name(family, entry.qualifier)
                values[name.whole] = entry.value()
                place += 1
        return values

    def to_json(self, *, counters: str | Iterable[str] = (), cells: bool = False) -> str:
        """An object with the key and each column's newest value, as text.

        Values in the families `counters` are numbers. With `cells`, it has every version and byte.
        """
        from ostraca.api.json_rows import flat_line, row_line

        families = {counters} if isinstance(counters, str) else set(counters)
        return (row_line if cells else flat_line)(self.key, self.cells, families)[:-1].decode()

    def _repr_html_(self) -> str:
        from ostraca.api.previews import as_html

        return as_html([(self.key, self.cells)])

    def __getitem__(self, column: Text) -> bytes:
        value = self.get(column)
        if value is None:
            raise KeyError(column)
        return value

    def __contains__(self, column: Text) -> bool:
        return self.get(column) is not None

    def __iter__(self) -> Iterator[Cell]:
        return iter(self.cells)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Row) and self.key == other.key and self.cells == other.cells

    def __reduce__(self) -> tuple[object, ...]:
        return (Row, (self.key, self._packed, self._families))

    def __repr__(self) -> str:
        return f"Row({self.key!r}, {self.cells!r})"
