"""Recognizes plans that fetch one row by its key, and give its bytes as they are stored."""

from ostraca.sql import plan as p
from ostraca.sql.types import BYTES


def as_lookup(plan: p.QueryPlan) -> tuple[str, list[p.ScanColumn]] | None:
    """The name of the parameter that is the key, and what each output is."""
    scan = plan.scan
    if scan is None or scan.history or scan.arguments or not all(map(_is_plain, scan.columns)):
        return None
    stored: dict[p.Expression, p.ScanColumn] = {each.column: each for each in scan.columns}
    conditions = []
    for step in plan.steps:
        if isinstance(step, p.WhereStep):
            conditions.append(step.condition)
        elif isinstance(step, p.ComputeStep) and all(v in stored for _, v in step.assignments):
            stored |= {column: stored[value] for column, value in step.assignments}
        else:
            return None
    match conditions:
        case [p.Application(name="$=", arguments=(key, p.ParameterRef(name=name)))]:
            if key in stored and stored[key].kind == "key":
                return name, [stored[column] for _, column in plan.outputs]
    return None


def _is_plain(column: p.ScanColumn) -> bool:
    if column.kind == "cell":
        named = isinstance(column.qualifier, p.Constant) and column.qualifier.value is not None
        return named and column.column.type == BYTES
    return column.kind == "key" or (column.kind == "family" and column.column.type.element == BYTES)
