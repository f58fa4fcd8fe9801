"""The syntax tree. A query is a source and a list of clauses, however it was written."""

from typing import TypeAlias

from msgspec import Struct

from ostraca.sql.types import SqlType, SqlValue


class Syntax(Struct):
    at: int  # An offset in the text.


class LiteralTerm(Syntax):
    type: SqlType
    value: SqlValue


class NameTerm(Syntax):
    name: str


class FieldTerm(Syntax):
    base: "Term"
    name: str


class ParameterTerm(Syntax):
    name: str


class CastTerm(Syntax):
    operand: "Term"
    type: SqlType
    safe: bool = False


class ArrayTerm(Syntax):
    items: "list[Term]"
    type: SqlType | None = None


class StructTerm(Syntax):
    items: "list[SelectItem]"
    type: SqlType | None = None


class LambdaTerm(Syntax):
    names: list[str]
    body: "Term"


class OrderItem(Syntax):
    term: "Term"
    descending: bool = False
    nulls_first: bool = True


class FrameEdge(Syntax):
    side: int  # -1 for PRECEDING, 0 for CURRENT ROW, 1 for FOLLOWING.
    distance: "Term | None" = None  # None if unbounded.


class WindowSpec(Syntax):
    base: str = ""  # The named window that this one adds to.
    partition: "list[Term]" = []
    order: list[OrderItem] = []
    frame: tuple[str, FrameEdge, FrameEdge] | None = None  # Of ROWS or of a RANGE.


class CallTerm(Syntax):
    """A function, or an operator. Names are in capitals, and those of operators start with $."""

    name: str
    arguments: "list[Term]"
    safe: bool = False
    distinct: bool = False
    ignore_nulls: bool | None = None
    order: list[OrderItem] = []
    limit: "Term | None" = None
    window: WindowSpec | None = None


Term: TypeAlias = (
    LiteralTerm
    | NameTerm
    | FieldTerm
    | ParameterTerm
    | CastTerm
    | ArrayTerm
    | StructTerm
    | LambdaTerm
    | CallTerm
)


class SelectItem(Syntax):
    term: Term
    alias: str = ""

    @property
    def name(self) -> str:
        return self.alias or (self.term.name if isinstance(self.term, NameTerm | FieldTerm) else "")


class StarItem(Syntax):
    base: Term | None = None
    excepted: list[NameTerm] = []
    replaced: list[SelectItem] = []
    renamed: list[tuple[NameTerm, str]] = []


class TableSource(Syntax):
    name: str
    arguments: dict[str, Term] | None
    allow_incomplete: bool = False


class UnpackSource(Syntax):
    query: "QueryTree"


class UnnestClause(Syntax):
    array: Term
    alias: str
    offset_alias: str | None
    outer: bool = False
    condition: Term | None = None


class AliasClause(Syntax):
    """Ends a subquery, or names a table."""

    name: str


class WhereClause(Syntax):
    condition: Term


class SelectClause(Syntax):
    items: list[SelectItem | StarItem]
    distinct: bool = False
    group: list[Term] | None = None
    group_all: bool = False
    having: Term | None = None
    qualify: Term | None = None
    windows: dict[str, WindowSpec] = {}
    order: list[OrderItem] = []
    pipe: str = ""  # The pipe operator that it stands for.


class LimitClause(Syntax):
    count: Term
    offset: Term | None


QueryClause: TypeAlias = UnnestClause | AliasClause | WhereClause | SelectClause | LimitClause


class QueryTree(Struct):
    source: TableSource | UnpackSource | None
    clauses: list[QueryClause]
    explain: bool = False
