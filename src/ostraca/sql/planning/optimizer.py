"""Pushes work down into the scan. Every condition is still checked after it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ostraca.sql import plan as p
from ostraca.sql.functions.registry import BY_SIGNATURE


def optimize(plan: p.QueryPlan, bytewise: bool) -> p.QueryPlan:
    """`bytewise` is whether the table keeps its rows in the order of `_key`."""
    if plan.scan is not None:
        plan = _read_cells(plan, plan.scan)
    if plan.scan is not None and bytewise:
        plan = _drop_sort_by_key(plan, plan.scan)
    plan = _push_limits(_prune(plan))
    return plan if plan.scan is None else _push_conditions(plan, plan.scan)


def _read_cells(plan: p.QueryPlan, scan: p.TableScan) -> p.QueryPlan:
    """`family['qualifier']` becomes a column of the scan, so that no map need be built."""
    families = {each.column: each.name for each in scan.columns if each.kind == "family"}
    cells: dict[p.Expression, p.ScanColumn] = {}

    def as_cell(part: p.Expression) -> p.Expression | None:
        match part:
            case p.Application(name="$[]" | "$[SAFE_KEY]", arguments=(p.ColumnRef() as map, key)):
                if map in families and isinstance(key, p.Constant | p.ParameterRef):
                    column = p.ColumnRef(part.type, -1 - len(cells))
                    cell = p.ScanColumn(column, "cell", families[map], key)
                    return cells.setdefault(part, cell).column
        return None

    steps = p.rewritten(plan.steps, lambda expression: p.substitute(expression, as_cell))
    return replace(plan, scan=replace(scan, columns=(*scan.columns, *cells.values())), steps=steps)


def _drop_sort_by_key(plan: p.QueryPlan, scan: p.TableScan) -> p.QueryPlan:
    key = next(each.column for each in scan.columns if each.kind == "key")
    unique = True
    for index, step in enumerate(plan.steps):
        keys = step.keys if isinstance(step, p.SortStep) else ()
        if keys and keys[0].expression == key and (unique or len(keys) == 1):
            steps = plan.steps[:index] + plan.steps[index + 1 :]
            return replace(plan, scan=replace(scan, reverse=keys[0].descending), steps=steps)
        if not isinstance(step, p.ROW_STEPS):
            break
        unique &= isinstance(step, p.ComputeStep | p.WhereStep)
    return plan


def columns_of(part: object) -> set[int]:
    return {id for each in p.expressions_of(part) for id in p.columns_in(each)}


def live_columns(plan: p.QueryPlan) -> list[set[int]]:
    """For each step, and then for the output: the columns that it or a later step mentions."""
    live = [{column.id for _, column in plan.outputs}]
    for step in reversed(plan.steps):
        live.append(columns_of(step) | (set() if isinstance(step, p.GroupStep) else live[-1]))
    return live[::-1]


def _prune(plan: p.QueryPlan) -> p.QueryPlan:
    """Drop the columns that nothing uses."""
    live = {column.id for _, column in plan.outputs}
    steps: list[p.PlanStep] = []
    for step in reversed(plan.steps):
        if isinstance(step, p.ComputeStep):
            step = p.ComputeStep(tuple(each for each in step.assignments if each[0].id in live))
            if not step.assignments:
                continue
        elif isinstance(step, p.GroupStep | p.WindowStep):
            step = replace(
                step, aggregations=tuple(a for a in step.aggregations if a[0].id in live)
            )
        live |= columns_of(step)
        steps.append(step)
    scan = plan.scan and replace(
        plan.scan, columns=tuple(each for each in plan.scan.columns if each.column.id in live)
    )
    return replace(plan, scan=scan, steps=tuple(reversed(steps)))


def _push_limits(plan: p.QueryPlan) -> p.QueryPlan:
    steps = list(plan.steps)
    limit: tuple[p.Expression, ...] = ()
    for index, step in reversed(list(enumerate(steps))):
        if isinstance(step, p.SortStep):
            steps[index] = replace(step, limit=limit)
        if not isinstance(step, p.ComputeStep):
            limit = (step.count, step.offset) if isinstance(step, p.LimitStep) else ()
    return replace(plan, scan=plan.scan and replace(plan.scan, limit=limit), steps=tuple(steps))


def conjuncts(condition: p.Expression) -> Iterator[p.Expression]:
    if isinstance(condition, p.Application) and condition.name == "$AND":
        for each in condition.arguments:
            yield from conjuncts(each)
    else:
        yield condition


def _push_conditions(plan: p.QueryPlan, scan: p.TableScan) -> p.QueryPlan:
    keys = {each.column.id for each in scan.columns if each.kind in ("key", "field")}
    # Columns that are NULL in a row that has none of the selected cells.
    absent = {each.column.id for each in scan.columns if each.kind == "cell"}
    views: dict[p.Expression, p.Expression] = {}  # Columns that are a cast of a key.
    conditions: list[p.Expression] = []
    skip_bare_rows = False
    for step in plan.steps:
        if isinstance(step, p.ComputeStep):
            for column, value in step.assignments:
                absent |= {column.id} if _is_null(value, absent) else set()
                if isinstance(value, p.Application) and value.name == "$CAST":
                    source = value.arguments[0]
                    if isinstance(source, p.ColumnRef) and source.id in keys:
                        views[column] = value
        elif isinstance(step, p.WhereStep):
            skip_bare_rows |= _never_true(step.condition, absent)
            restated = conjuncts(p.substitute(step.condition, views.get))
            conditions += [each for each in restated if p.columns_in(each) & keys]
        elif not isinstance(step, p.ROW_STEPS) and not (
            isinstance(step, p.SortStep) and not step.limit
        ):
            break
    scan = replace(scan, conditions=tuple(conditions), skip_bare_rows=skip_bare_rows)
    return replace(plan, scan=scan)


def _is_null(expression: p.Expression, absent: set[int]) -> bool:
    if isinstance(expression, p.ColumnRef):
        return expression.id in absent
    return (
        isinstance(expression, p.Application)
        and BY_SIGNATURE[expression.signature].strict
        and any(_is_null(each, absent) for each in expression.arguments)
    )


def _never_true(condition: p.Expression, absent: set[int]) -> bool:
    parts: Sequence[p.Expression]
    match condition:
        case p.Application(name="$AND", arguments=parts):
            return any(_never_true(each, absent) for each in parts)
        case p.Application(name="$OR", arguments=parts):
            return all(_never_true(each, absent) for each in parts)
        case p.Application(name="$BETWEEN" | "$IN UNNEST" | "$IS TRUE", arguments=parts):
            return _is_null(parts[0], absent)
        case p.Application(name="$NOT", arguments=(p.Application(name="$IS NULL") as test,)):
            return _is_null(test.arguments[0], absent)
    return _is_null(condition, absent)
