"""The names that an expression can see, and what the whole analysis keeps count of."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from ostraca.runtime.context import Context
from ostraca.sql.limits import MAX_QUERY_DEPTH, MAX_QUERY_TOKENS
from ostraca.sql.plan import ColumnRef, Expression
from ostraca.sql.syntax.lexer import QueryRefused
from ostraca.sql.types import SqlType


class NamedColumn(Struct, frozen=True):
    name: str  # May be empty.
    column: ColumnRef
    hidden: bool = False  # From `*`.


class Names:
    """Expressions by name, in any letter case."""

    def __init__(self, named: Iterable[tuple[str, Expression]]) -> None:
        self._found: dict[str, dict[tuple[str, Expression], None]] = {}
        for entry in named:
            self._found.setdefault(entry[0].lower(), {})[entry] = None

    def find(self, name: str, at: int) -> Expression | None:
        """Two families may differ only in case, and then the exact spelling decides."""
        entries = self._found.get(name.lower(), {})
        found = {expression for _, expression in entries}
        if len(found) > 1:
            found = {expression for spelling, expression in entries if spelling == name}
            if len(found) != 1:
                raise QueryRefused(f"Column name {name} is ambiguous", at)
        return found.pop() if found else None


class Scope:
    """`ranges` has the aliases of FROM, in lower case: of a table, or of an array's element."""

    def __init__(
        self,
        columns: Iterable[NamedColumn] = (),
        ranges: Mapping[str, "Scope | ColumnRef"] | None = None,
    ) -> None:
        self.columns = list(columns)
        self.ranges = dict(ranges or {})
        self.names = Names((each.name, each.column) for each in self.columns)

    def visible(self) -> list[NamedColumn]:
        return [each for each in self.columns if not each.hidden]


class AnalysisState:
    """Shared by a query and the views that it reads."""

    def __init__(self, parameters: Mapping[str, Expression], context: Context) -> None:
        self.parameters = parameters
        self._context = context
        self.views: list[str] = []  # Those being expanded, outermost first.
        self._serial = 0
        self._terms = 0
        self._depth = 0

    def serial(self) -> int:
        self._serial += 1
        return self._serial

    def column(self, type: SqlType) -> ColumnRef:
        return ColumnRef(type, self.serial())

    def count(self, terms: int, at: int) -> None:
        self._context.check()
        self._terms += terms
        if self._terms > MAX_QUERY_TOKENS:
            raise QueryRefused(f"A query expands to at most {MAX_QUERY_TOKENS} terms", at)

    def descend(self, at: int) -> None:
        self.count(1, at)
        self._depth += 1
        if self._depth > MAX_QUERY_DEPTH:
            raise QueryRefused(f"A query is nested at most {MAX_QUERY_DEPTH} deep", at)

    def ascend(self) -> None:
        self._depth -= 1
