"""Checks that a query can be kept up to date row by row, and works out how."""

from dataclasses import dataclass

from msgspec.structs import replace

from ostraca.catalog.tables import ROW_KEY_SCHEMA, TableEntry
from ostraca.model.errors import InvalidArgument
from ostraca.model.names import check_family_id
from ostraca.model.view_definition import DEFAULT_FAMILY, KEY, TIMESTAMP, ViewColumn
from ostraca.sql import plan as p
from ostraca.sql import types as t
from ostraca.sql.analysis.analyzer import Finder, analyze
from ostraca.sql.planning.optimizer import optimize
from ostraca.sql.syntax.lexer import QueryRefused
from ostraca.sql.syntax.parser import parse

# Their states are small, and the order in which those are merged does not matter.
_AGGREGATES = """COUNT COUNTIF SUM AVG MIN MAX BIT_AND BIT_OR BIT_XOR LOGICAL_AND LOGICAL_OR
    APPROX_COUNT_DISTINCT HLL_COUNT.INIT HLL_COUNT.MERGE HLL_COUNT.MERGE_PARTIAL"""
_CELLS = t.map_of(t.BYTES, t.BYTES)


@dataclass(frozen=True)
class ViewPlan:
    source: TableEntry
    plan: p.QueryPlan  # Without its ORDER BY.
    grouped: bool
    columns: tuple[ViewColumn, ...]
    key: tuple[int, ...]  # As in `ViewDefinition`.
    time: int | None  # The place of the output `_timestamp`.
    versioned: bool  # Whether that is in the clause, so that a row key has a version for each.

    @property
    def cells(self) -> list[int]:
        """The places of the outputs that are stored as cells."""
        plain = [self.columns[place].name for place in self.key] == [KEY]
        in_key = self.key if self.grouped or plain else ()
        return [n for n in range(len(self.columns)) if n not in in_key and n != self.time]

    @property
    def families(self) -> list[str]:
        named = [self.columns[place].cell[0] for place in self.cells]
        return list(dict.fromkeys([DEFAULT_FAMILY, *named]))

    @property
    def needs(self) -> tuple[str, ...]:
        assert self.plan.scan is not None
        read = [each for each in self.plan.scan.columns if each.kind != "key"]
        return tuple(sorted({ROW_KEY_SCHEMA if c.kind == "field" else c.name for c in read}))


def plan_view(name: str, query: str, find: Finder) -> ViewPlan:
    sources: list[TableEntry] = []

    def find_table(table: str, by_view: bool) -> TableEntry:
        found = find(table, by_view)
        if not isinstance(found, TableEntry) or found.writer:
            raise QueryRefused(f"A materialized view reads a table, and {table} is a view", 0)
        sources.append(found)
        return found

    try:
        tree = parse(query)
        plan = analyze(tree, {}, find_table, name)
    except QueryRefused as fault:
        raise fault.located(query) from None
    if plan.scan is None or tree.explain:
        raise _refusal("must select from a table")
    _check_functions(plan)
    step = _only_clause(plan)
    outputs = [column for _, column in plan.outputs]
    clause = _grouping(step) if isinstance(step, p.GroupStep) else _ordering(step, plan.scan)
    if not all(each in outputs for each in clause):
        raise _refusal("must select every column of its GROUP BY or ORDER BY")
    columns = _columns(plan)
    names = [column.name for column in columns]
    special = {
        outputs[names.index(each)]: names.index(each) for each in {KEY, TIMESTAMP} & {*names}
    }
    places = [special.get(each, outputs.index(each)) for each in dict.fromkeys(clause)]
    time = names.index(TIMESTAMP) if TIMESTAMP in names else None
    steps = tuple(each for each in plan.steps if not isinstance(each, p.SortStep))
    view = ViewPlan(
        sources[0],
        optimize(replace(plan, steps=steps), False),
        isinstance(step, p.GroupStep),
        columns,
        tuple(place for place in places if place != time),
        time,
        time in places,
    )
    _check_layout(view)
    return view


def _check_functions(plan: p.QueryPlan) -> None:
    for expression in p.expressions_of(plan):
        for part in p.walk(expression):
            by_chance = isinstance(part, p.Application) and part.name == "RAND"
            if by_chance or isinstance(part, p.ParameterRef):
                raise _refusal("cannot use RAND, the current time or parameters")


def _only_clause(plan: p.QueryPlan) -> p.GroupStep | p.SortStep:
    whole = [step for step in plan.steps if not isinstance(step, p.ROW_STEPS)]
    if len(whole) != 1 or not isinstance(whole[0], p.GroupStep | p.SortStep):
        raise _refusal("needs exactly one GROUP BY or ORDER BY, and no LIMIT or window")
    later = plan.steps[plan.steps.index(whole[0]) :]
    if any(isinstance(step, p.UnnestStep | p.UnpackStep) for step in later):
        raise _refusal("cannot UNNEST or UNPACK after its GROUP BY or ORDER BY")
    return whole[0]


def _grouping(step: p.GroupStep) -> list[p.ColumnRef]:
    for _, each in step.aggregations:
        if each.distinct or each.call.name not in _AGGREGATES.split():
            what = "DISTINCT" if each.distinct else each.call.name
            raise _refusal(f"cannot use {what}. It can use {', '.join(_AGGREGATES.split())}")
    return [column for column, _ in step.keys]


def _ordering(step: p.SortStep, scan: p.TableScan) -> list[p.ColumnRef]:
    if any(key.descending or not key.nulls_first for key in step.keys):
        raise _refusal("is in ascending order, NULLs first: read it in reverse for the other")
    clause = [key.expression for key in step.keys if isinstance(key.expression, p.ColumnRef)]
    if len(clause) < len(step.keys):
        raise _refusal("must select every column of its ORDER BY")
    if not any(each.kind == "key" and each.column in clause for each in scan.columns):
        raise _refusal("must have the table's _key, unchanged, in its ORDER BY")
    return clause


def _columns(plan: p.QueryPlan) -> tuple[ViewColumn, ...]:
    names = [name.lower() for name, _ in plan.outputs]
    if any(name.startswith("$") for name in names) or len(set(names)) < len(names):
        raise _refusal("needs a name of its own for every column: add AS")
    columns = []
    for name, column in plan.outputs:
        wanted = {KEY: t.BYTES, TIMESTAMP: t.TIMESTAMP}.get(name.lower())
        if wanted and column.type != wanted:
            raise _refusal(f"needs {name} to be {wanted}, not {column.type}")
        if column.type.kind not in t.SCALARS and column.type != _CELLS:
            raise _refusal(f"cannot hold {name}, which is {column.type}")
        columns.append(ViewColumn(name.lower() if wanted else name, column.type.kind))
    return tuple(columns)


def _check_layout(view: ViewPlan) -> None:
    key = [view.columns[place] for place in view.key]
    if not key or any(column.kind == "MAP" for column in key):
        raise _refusal("needs a column other than _timestamp or a map in its GROUP BY or ORDER BY")
    names = [column.name for column in key]
    if view.grouped and names != [KEY] and any(column.name == KEY for column in view.columns):
        raise _refusal("that selects _key must group by only that, and perhaps by _timestamp")
    stored = [view.columns[place] for place in view.cells]
    maps = [column.name for column in stored if column.kind == "MAP"]
    cells = [(DEFAULT_FAMILY, ""), *(column.cell for column in stored if column.kind != "MAP")]
    families = [check_family_id(name).lower() for name in view.families]
    if (
        len(set(cells)) < len(cells)
        or len(set(families)) < len(families)
        or {family for family, _ in cells} & {*maps}
    ):
        raise _refusal("would store two of its columns in one place: rename one")
    if maps and view.versioned:
        raise _refusal("cannot both hold a map and have _timestamp in its clause")


def _refusal(rule: str) -> InvalidArgument:
    return InvalidArgument(f"a materialized view {rule}")
