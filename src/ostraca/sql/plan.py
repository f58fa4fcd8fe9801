"""A plan: a scan, and the steps that its rows pass through in turn.

The dialect has no joins or unions, so a plan is a list and not a tree. Every column has a number
that is its own in the whole plan. Plans are plain data, so part of one can go to another node.
"""

from collections.abc import Callable, Iterator
from typing import Any, Final, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from ostraca.sql.types import TIMESTAMP, SqlType


class _Typed(Struct, frozen=True, tag=True, tag_field="form", array_like=True):
    type: SqlType


class Constant(_Typed, frozen=True):
    value: Any
    literal: bool = False  # As written in the query, and so able to take another type.

    def __hash__(self) -> int:
        return hash(len(self.value) if isinstance(self.value, list) else self.value)


class ParameterRef(_Typed, frozen=True):
    name: str  # In lower case. A view's parameter keeps its case, behind a colon.
    literal: bool = False  # Whether it may take another type, as a literal of its value could.


class ColumnRef(_Typed, frozen=True):
    id: int


class Lambda(_Typed, frozen=True):
    element: int
    index: int
    body: "Expression"


class Application(_Typed, frozen=True, cache_hash=True):
    """A function or operator, applied to arguments of exactly the types that it takes."""

    signature: str
    arguments: "tuple[Expression, ...]"
    safe: bool = False

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]


Expression: TypeAlias = Constant | ParameterRef | ColumnRef | Lambda | Application
Assignment: TypeAlias = tuple[ColumnRef, Expression]

NOW: Final = ParameterRef(TIMESTAMP, "$now")  # When the query began.


def walk(expression: Expression) -> Iterator[Expression]:
    pending = [expression]
    while pending:
        yield (each := pending.pop())
        if isinstance(each, Application):
            pending += each.arguments
        elif isinstance(each, Lambda):
            pending.append(each.body)


def columns_in(expression: Expression) -> set[int]:
    """Without those that its own lambdas bind."""
    parts = list(walk(expression))
    bound = {id for each in parts if isinstance(each, Lambda) for id in (each.element, each.index)}
    return {each.id for each in parts if isinstance(each, ColumnRef)} - bound


def is_constant(expression: Expression) -> bool:
    """Whether it has one value for a whole run of the query."""
    if any(isinstance(each, Application) and each.name == "RAND" for each in walk(expression)):
        return False
    return not columns_in(expression)


def substitute(
    expression: Expression, substitute_for: Callable[[Expression], Expression | None]
) -> Expression:
    """Replace the outermost parts for which `substitute_for` has an answer."""
    if (found := substitute_for(expression)) is not None:
        return found
    if isinstance(expression, Lambda):
        return replace(expression, body=substitute(expression.body, substitute_for))
    if isinstance(expression, Application):
        arguments = tuple([substitute(each, substitute_for) for each in expression.arguments])
        return replace(expression, arguments=arguments)
    return expression


class _Part(Struct, frozen=True, tag=True, array_like=True):
    pass


class SortKey(_Part, frozen=True):
    expression: Expression
    descending: bool = False
    nulls_first: bool = True


class Aggregation(_Part, frozen=True):
    """A call of an aggregate or window function."""

    call: Application
    distinct: bool = False
    ignore_nulls: bool | None = None
    order: tuple[SortKey, ...] = ()
    limit: Expression | None = None


class WindowFrame(_Part, frozen=True):
    """Each edge is a side (-1, 0 or 1) and a distance, which is None if unbounded."""

    unit: str
    first: tuple[int, Expression | None]
    last: tuple[int, Expression | None]


class ScanColumn(_Part, frozen=True):
    column: ColumnRef
    kind: Literal["key", "field", "family", "cell"]
    name: str = ""  # Of the key's field, or of the family.
    qualifier: Expression | None = None


class TableScan(_Part, frozen=True):
    table: str
    columns: tuple[ScanColumn, ...]
    history: bool = False
    arguments: tuple[tuple[str, Expression], ...] = ()  # Those that choose versions.
    # The optimizer sets the rest.
    conditions: tuple[Expression, ...] = ()  # On keys. Rows that fail one may be skipped.
    skip_bare_rows: bool = False  # Whether rows that have none of `columns` may be, too.
    reverse: bool = False
    limit: tuple[Expression, ...] = ()  # No more rows are needed than the sum of these.


class ComputeStep(_Part, frozen=True):
    assignments: tuple[Assignment, ...]


class WhereStep(_Part, frozen=True):
    condition: Expression


class UnnestStep(_Part, frozen=True):
    array: Expression
    element: ColumnRef
    offset: ColumnRef
    outer: bool
    condition: Expression | None


class UnpackStep(_Part, frozen=True):
    histories: tuple[Assignment, ...]
    timestamp: ColumnRef


class GroupStep(_Part, frozen=True):
    """Only the columns that it makes go on.

    In a cluster, a "partial" step gives each aggregate's state, and a "final" one merges those.
    A "combine" step merges states, and gives states.
    """

    keys: tuple[Assignment, ...]
    aggregations: tuple[tuple[ColumnRef, Aggregation], ...]
    phase: Literal["whole", "partial", "combine", "final"] = "whole"


class WindowStep(_Part, frozen=True):
    partition: tuple[Expression, ...]
    order: tuple[SortKey, ...]
    aggregations: tuple[tuple[ColumnRef, Aggregation, WindowFrame], ...]


class SortStep(_Part, frozen=True):
    keys: tuple[SortKey, ...]
    limit: tuple[Expression, ...] = ()  # As for a scan.


class LimitStep(_Part, frozen=True):
    count: Expression
    offset: Expression


PlanStep: TypeAlias = (
    ComputeStep
    | WhereStep
    | UnnestStep
    | UnpackStep
    | GroupStep
    | WindowStep
    | SortStep
    | LimitStep
)
# These treat each row by itself.
ROW_STEPS = (ComputeStep, WhereStep, UnnestStep, UnpackStep)


class QueryPlan(_Part, frozen=True):
    scan: TableScan | None  # Without one, the steps start from one row with no columns.
    steps: tuple[PlanStep, ...]
    outputs: tuple[tuple[str, ColumnRef], ...]
    inputs: tuple[ColumnRef, ...] = ()  # Or from rows of these columns, which other nodes send.


def rewritten(part: Any, rewrite: Callable[[Expression], Expression]) -> Any:
    """A plan or any part of one, with `rewrite` applied to each whole expression in it."""
    if isinstance(part, Expression):
        return rewrite(part)
    if isinstance(part, tuple):
        return tuple([rewritten(each, rewrite) for each in part])
    if isinstance(part, _Part):
        return type(part)(*[rewritten(getattr(part, f), rewrite) for f in part.__struct_fields__])
    return part


def expressions_of(part: object) -> list[Expression]:
    """The whole expressions in a plan or a part of one, with the columns that it makes."""
    found: list[Expression] = []

    def note(expression: Expression) -> Expression:
        found.append(expression)
        return expression

    rewritten(part, note)
    return found
