"""Turns a query's clauses into the steps of a plan."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final, TypeAlias

from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import InvalidArgument, NotFound
from ostraca.model.schema import COUNTERS
from ostraca.runtime.context import BLOCKING, Context
from ostraca.sql import plan as p
from ostraca.sql import types as t
from ostraca.sql.analysis.resolver import Resolver, field_of
from ostraca.sql.analysis.scope import AnalysisState, NamedColumn, Names, Scope
from ostraca.sql.key_schema import key_schema
from ostraca.sql.limits import MAX_COLUMNS, MAX_QUERY_STEPS, MAX_VIEW_DEPTH
from ostraca.sql.stored_view import reading_query
from ostraca.sql.syntax import tree as s
from ostraca.sql.syntax.lexer import QueryRefused
from ostraca.sql.syntax.parser import parse

# Finds a table, or a view's query, by its name and by whether a view names it. Raises `NotFound`.
Finder: TypeAlias = Callable[[str, bool], TableEntry | str]
_Item: TypeAlias = tuple[str, p.Expression, int]  # A name, a value and a place in the text.

_VERSION_ARGUMENTS: Final = dict.fromkeys(
    ("as_of", "after", "after_or_equal", "before", "before_or_equal"), t.TIMESTAMP
) | {"latest_n": t.INT64}


def analyze(
    query: s.QueryTree,
    parameters: Mapping[str, p.Expression],
    find: Finder,
    view: str = "",
    context: Context = BLOCKING,
) -> p.QueryPlan:
    """`view` is the name of the view that the query is to define, if any."""
    state = AnalysisState(parameters, context)
    state.views += [view] if view else []
    analyzer = _Analyzer(state, find)
    columns = analyzer.query(query).visible()
    outputs = [(each.name or f"$col{n}", each.column) for n, each in enumerate(columns, 1)]
    return p.QueryPlan(analyzer.scan, tuple(analyzer.steps), tuple(outputs))


class _Analyzer:
    def __init__(self, state: AnalysisState, find: Finder) -> None:
        self._state = state
        self._find = find
        self._unpacking = 0
        self._stored: TableEntry | None = None  # The materialized view that is being read.
        self.scan: p.TableScan | None = None
        self.steps: list[p.PlanStep] = []

    def query(self, query: s.QueryTree) -> Scope:
        scope = Scope()
        if query.source is not None:
            self._state.descend(query.source.at)
            if isinstance(query.source, s.TableSource):
                scope = self._relation(query.source)
            else:
                scope = self._unpack(query.source)
            self._state.ascend()
        for clause in query.clauses:
            scope = self._clause(clause, scope)
            self._state.count(len(scope.columns) + 1, clause.at)
            if len(scope.columns) > MAX_COLUMNS:
                raise QueryRefused(f"A query has at most {MAX_COLUMNS} columns", clause.at)
            if len(self.steps) > MAX_QUERY_STEPS:
                raise QueryRefused(f"A query has at most {MAX_QUERY_STEPS} steps", clause.at)
        return scope

    def _clause(self, clause: s.QueryClause, scope: Scope) -> Scope:
        match clause:
            case s.AliasClause():
                ranges = {clause.name.lower(): Scope(scope.columns)} if clause.name else {}
                return Scope(scope.columns, ranges)
            case s.WhereClause():
                resolver = Resolver(self._state, scope, "WHERE")
                self.steps.append(p.WhereStep(resolver.typed(clause.condition, t.BOOL, "WHERE")))
            case s.LimitClause():
                resolver = Resolver(self._state, Scope(), "LIMIT")
                offset = clause.offset or s.LiteralTerm(clause.at, t.INT64, 0)
                count = resolver.count(clause.count, "LIMIT")
                self.steps.append(p.LimitStep(count, resolver.count(offset, "OFFSET")))
            case s.UnnestClause():
                return self._unnest(clause, scope)
            case s.SelectClause():
                return self._select(clause, scope)
        return scope

    def _computed(self, values: Iterable[p.Expression]) -> dict[p.Expression, p.ColumnRef]:
        """A column for each value. One that is a column already stays the same one."""
        columns = {
            v: v if isinstance(v, p.ColumnRef) else self._state.column(v.type) for v in values
        }
        if assignments := tuple((c, value) for value, c in columns.items() if c is not value):
            self.steps.append(p.ComputeStep(assignments))
        return columns

    # Sources.

    def _relation(self, source: s.TableSource) -> Scope:
        if self._stored is not None:
            return self._table(source, self._stored)
        try:
            found = self._find(source.name, bool(self._state.views))
        except (NotFound, InvalidArgument):
            raise QueryRefused(f"Table not found: {source.name}", source.at) from None
        if isinstance(found, TableEntry) and found.view is None:
            return self._table(source, found)
        views = self._state.views
        if source.arguments:
            raise QueryRefused(f"The view {source.name} takes no arguments", source.at)
        if isinstance(found, TableEntry):
            assert found.view is not None
            if not source.allow_incomplete:
                found.view.refuse_unless_filled(source.name)
            self._stored = found
            return Scope(self.query(parse(reading_query(found.view))).visible())
        if source.name in views or len(views) >= MAX_VIEW_DEPTH:
            message = f"Views may not read themselves, or be nested over {MAX_VIEW_DEPTH} deep"
            raise QueryRefused(message, source.at)
        views.append(source.name)
        try:
            scope = self.query(parse(found))
        except QueryRefused as fault:
            message = f"In view {source.name}: {fault.located(found)}"
            raise QueryRefused(message, source.at) from None
        views.pop()
        return Scope(scope.visible())

    def _table(self, source: s.TableSource, table: TableEntry) -> Scope:
        history, arguments = self._version_arguments(source)
        schema = key_schema(table)
        column = self._state.column
        fields = schema.fields if schema else ()
        columns = [p.ScanColumn(column(each.type), "field", each.name) for each in fields]
        columns.append(p.ScanColumn(column(t.BYTES), "key", "_key"))
        for family in sorted(table.schema.families, key=lambda family: family.name):
            value = t.INT64 if family.aggregate in COUNTERS else t.BYTES
            type = t.map_of(t.BYTES, t.history_of(value) if history else value)
            columns.append(p.ScanColumn(column(type), "family", family.name))
        self.scan = p.TableScan(table.name, tuple(columns), history, arguments)
        return Scope(
            NamedColumn(c.name, c.column, bool(fields) and c.kind == "key") for c in columns
        )

    def _version_arguments(
        self, source: s.TableSource
    ) -> tuple[bool, tuple[tuple[str, p.Expression], ...]]:
        given = dict(source.arguments or {})
        flag = given.pop("with_history", s.LiteralTerm(source.at, t.BOOL, False))
        if not isinstance(flag, s.LiteralTerm) or flag.type != t.BOOL:
            raise QueryRefused("with_history must be TRUE or FALSE", flag.at)
        resolver = Resolver(self._state, Scope(), "a table's arguments")
        arguments = []
        for name, term in given.items():
            if name not in _VERSION_ARGUMENTS:
                known = ", ".join(_VERSION_ARGUMENTS)
                raise QueryRefused(f"A table takes with_history, {known}; not {name}", term.at)
            if flag.value == (name == "as_of"):
                needed = "cannot go with" if flag.value else "needs"
                raise QueryRefused(f"{name} {needed} with_history => TRUE", term.at)
            arguments.append((name, resolver.constant(term, _VERSION_ARGUMENTS[name], name)))
        return flag.value, tuple(arguments)

    def _unpack(self, source: s.UnpackSource) -> Scope:
        columns, histories = [], []
        self._unpacking += 1
        packed = self.query(source.query)
        self._unpacking -= 1
        for each in packed.visible():
            type, column = each.column.type, each.column
            if t.is_history(type):
                column = self._state.column(type.element.element)
            elif type.kind == "MAP" and t.is_history(type.element):
                column = self._state.column(t.map_of(type.parts[0], type.element.element.element))
            columns.append(NamedColumn(each.name, column))
            if column is not each.column:
                histories.append((column, each.column))
        if not histories:
            raise QueryRefused("UNPACK needs a column read with_history => TRUE", source.at)
        timestamp = self._state.column(t.TIMESTAMP)
        self.steps.append(p.UnpackStep(tuple(histories), timestamp))
        return Scope([*columns, NamedColumn("_timestamp", timestamp)])

    def _unnest(self, clause: s.UnnestClause, scope: Scope) -> Scope:
        array = Resolver(self._state, scope, "UNNEST").value(clause.array)
        if array.type.kind != "ARRAY":
            hint = "; use MAP_ENTRIES" if array.type.kind == "MAP" else ""
            raise QueryRefused(f"UNNEST takes an array, not {array.type}{hint}", clause.array.at)
        if clause.alias.lower() in scope.ranges:
            raise QueryRefused(f"Duplicate table alias {clause.alias} in FROM", clause.at)
        element, offset = self._state.column(array.type.element), self._state.column(t.INT64)
        # The fields of a struct take its place among the columns.
        names = element.type.names
        fields = {
            self._state.column(type): field_of(element, index)
            for index, type in enumerate(element.type.parts[: len(names)])
        }
        added = list(map(NamedColumn, names, fields)) or [NamedColumn(clause.alias, element)]
        if clause.offset_alias is not None:
            added.append(NamedColumn(clause.offset_alias, offset))
        ranges = {clause.alias.lower(): element} if clause.alias else {}
        scope = Scope(scope.columns + added, {**scope.ranges, **ranges})
        condition = None
        if clause.condition is not None:
            condition = p.substitute(
                Resolver(self._state, scope, "ON").typed(clause.condition, t.BOOL, "ON"),
                lambda part: fields.get(part) if isinstance(part, p.ColumnRef) else None,
            )
        self.steps.append(p.UnnestStep(array, element, offset, clause.outer, condition))
        if fields:
            self.steps.append(p.ComputeStep(tuple(fields.items())))
        return scope

    # SELECT, and the pipe operators that it can stand for.

    def _select(self, clause: s.SelectClause, scope: Scope) -> Scope:
        resolver = Resolver(self._state, scope, clause.pipe or "SELECT")
        resolver.named_windows = clause.windows
        resolver.allowed = allowed = {"": ("aggregate", "window"), "AGGREGATE": ("aggregate",)}.get(
            clause.pipe, ("window",)
        )
        items = [each for item in clause.items for each in self._items(item, resolver, scope)]
        aliases = Names((name, value) for name, value, _ in items)

        resolver.allowed, resolver.clause = (), "GROUP BY"
        keys = [_group_key(term, items, aliases, resolver) for term in clause.group or ()]
        if clause.group_all:
            keys = [v for _, v, _ in items if not resolver.is_made(v) and not p.is_constant(v)]
        resolver.aliases = aliases
        resolver.allowed, resolver.clause = ("aggregate",), "HAVING"
        having = clause.having and resolver.typed(clause.having, t.BOOL, "HAVING")
        grouped = clause.group is not None or bool(resolver.aggregations)
        if clause.having and not grouped:
            raise QueryRefused("HAVING needs GROUP BY or an aggregate", clause.having.at)
        resolver.allowed, resolver.clause = allowed if grouped else ("window",), "QUALIFY"
        qualify = clause.qualify and resolver.typed(clause.qualify, t.BOOL, "QUALIFY")
        if clause.qualify and not resolver.windows:
            raise QueryRefused("QUALIFY needs a window function", clause.qualify.at)
        resolver.clause = "ORDER BY"
        order = [resolver.sort_key(o, _by_position(o.term, items, resolver)) for o in clause.order]

        regroup = _Regrouping(scope)
        if grouped:
            regroup = self._group(keys, resolver.aggregations, scope, clause.at)
            regroup.available |= {column.id for column in resolver.windows.values()}
        if clause.having and having:
            self.steps.append(p.WhereStep(regroup(having, clause.having.at)))
        self._windows(resolver, regroup, clause.at)
        if clause.qualify and qualify:
            self.steps.append(p.WhereStep(regroup(qualify, clause.qualify.at)))
        values = [regroup(value, at) for _, value, at in items]
        order = [regroup(key, item.at) for key, item in zip(order, clause.order, strict=True)]
        computed = self._computed(values)
        columns = [computed[value] for value in values]
        order = [p.rewritten(key, lambda e: p.substitute(e, computed.get)) for key in order]
        if clause.distinct:
            regroup = self._group([*columns], {}, scope, clause.at)
            regroup.complaint = "is not visible after SELECT DISTINCT"
            columns = [regroup(column, clause.at) for column in columns]
            order = [regroup(key, item.at) for key, item in zip(order, clause.order, strict=True)]
        if order:
            self.steps.append(p.SortStep(tuple(order)))

        named = [NamedColumn(item[0], column) for item, column in zip(items, columns, strict=True)]
        if clause.pipe in ("", "SELECT", "AGGREGATE", "DISTINCT"):
            return Scope(named)
        names = {each.name.lower() for each in named}
        ranges = {n: r for n, r in scope.ranges.items() if isinstance(r, Scope) or n not in names}
        if not isinstance(star := clause.items[0], s.SelectItem):
            for gone in (*star.excepted, *(old for old, _ in star.renamed)):
                ranges.pop(gone.name.lower(), None)
        return Scope([*named, *(each for each in scope.columns if each.hidden)], ranges)

    def _items(
        self, item: s.SelectItem | s.StarItem, resolver: Resolver, scope: Scope
    ) -> list[_Item]:
        if isinstance(item, s.SelectItem):
            return [(item.name, resolver.value(item.term), item.at)]
        if self._state.views and not self._unpacking and resolver.clause == "SELECT":
            raise QueryRefused("A view cannot use SELECT *: name its columns", item.at)
        table = scope if item.base is None else resolver.table_named(item.base)
        named: list[tuple[str, p.Expression]] = []
        if table is not None:
            named += [(each.name, each.column) for each in table.visible()]
        elif item.base is not None:
            struct = resolver.value(item.base)
            for index, name in enumerate(struct.type.names):
                resolver.check_made(struct, item.at)
                named.append((name, field_of(struct, index)))
        self._state.count(len(named), item.at)
        present = [name.lower() for name, _ in named]
        mentions: list[s.NameTerm | s.SelectItem] = [*item.excepted, *item.replaced]
        seen = set()
        for each in mentions + [old for old, _ in item.renamed]:
            if each.name.lower() not in present:
                raise QueryRefused(f"Column {each.name} does not exist", each.at)
            if each.name.lower() in seen:
                raise QueryRefused(f"Column {each.name} is named twice", each.at)
            seen.add(each.name.lower())
        excepted = {each.name.lower() for each in item.excepted}
        replaced = {each.name.lower(): resolver.value(each.term) for each in item.replaced}
        renamed = {old.name.lower(): new for old, new in item.renamed}
        items = [
            (renamed.get(lower, name), replaced.get(lower, value), item.at)
            for lower, (name, value) in zip(present, named, strict=True)
            if lower not in excepted
        ]
        if not items:
            raise QueryRefused("* expands to no columns here", item.at)
        return items

    def _group(
        self,
        keys: list[p.Expression],
        aggregations: dict[p.Aggregation, p.ColumnRef],
        scope: Scope,
        at: int,
    ) -> "_Regrouping":
        for key in keys:
            if not key.type.has_equality:
                raise QueryRefused(f"Grouping by values of type {key.type} is not allowed", at)
        columns = {key: self._state.column(key.type) for key in keys}
        self.steps.append(
            p.GroupStep(
                tuple((column, key) for key, column in columns.items()),
                tuple((column, call) for call, column in aggregations.items()),
            )
        )
        regroup = _Regrouping(scope)
        regroup.keys = {key: column for key, column in columns.items() if not p.is_constant(key)}
        regroup.available = {column.id for column in (*columns.values(), *aggregations.values())}
        return regroup

    def _windows(self, resolver: Resolver, regroup: "_Regrouping", at: int) -> None:
        """Calls that sort the same way share a step."""
        shared: dict[Any, list[tuple[p.ColumnRef, p.Aggregation, p.WindowFrame]]] = {}
        for call, column in resolver.windows.items():
            calls = shared.setdefault((call.partition, call.order), [])
            calls.append((column, call.aggregation, call.frame))
        for (partition, order), calls in shared.items():
            self.steps.append(regroup(p.WindowStep(partition, order, tuple(calls)), at))


class _Regrouping:
    """Restates expressions in terms of the columns that a grouping leaves, if there was one."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.keys: dict[p.Expression, p.ColumnRef] | None = None
        self.available: set[int] = set()
        self.complaint = "is neither grouped nor aggregated"

    def __call__(self, part: Any, at: int) -> Any:
        return part if self.keys is None else p.rewritten(part, lambda e: self._restated(e, at))

    def _restated(self, expression: p.Expression, at: int) -> p.Expression:
        expression = p.substitute(expression, (self.keys or {}).get)
        if missing := p.columns_in(expression) - self.available:
            names = [each.name for each in self._scope.columns if each.column.id in missing]
            what = f"column {names[0]}" if names else "a value"
            raise QueryRefused(f"The expression references {what}, which {self.complaint}", at)
        return expression


def _by_position(term: s.Term, items: list[_Item], resolver: Resolver) -> p.Expression | None:
    if not isinstance(term, s.LiteralTerm):
        return None
    if term.type != t.INT64 or not 1 <= term.value <= len(items):
        message = f"A literal in {resolver.clause} must be a column number from 1 to {len(items)}"
        raise QueryRefused(message, term.at)
    value: p.Expression = items[term.value - 1][1]
    resolver.check_made(value, term.at)
    return value


def _group_key(
    term: s.Term, items: list[_Item], aliases: Names, resolver: Resolver
) -> p.Expression:
    if isinstance(term, s.NameTerm) and (value := aliases.find(term.name, term.at)) is not None:
        resolver.check_made(value, term.at)
        return value
    return _by_position(term, items, resolver) or resolver.value(term)
