"""Splits a plan into what each tablet's owner can do, and what one node must then finish."""

from msgspec.structs import replace

from ostraca.sql import plan as p
from ostraca.sql.planning.optimizer import live_columns


def split(plan: p.QueryPlan) -> tuple[p.QueryPlan, p.QueryPlan] | None:
    """None unless the owners would send fewer rows than they read."""
    if plan.scan is None:
        return None
    count = next(
        (i for i, s in enumerate(plan.steps) if not isinstance(s, p.ROW_STEPS)), len(plan.steps)
    )
    pushed, rest = plan.steps[:count], plan.steps[count:]
    live = live_columns(plan)[count]
    known = [e for e in p.expressions_of((plan.scan, pushed)) if isinstance(e, p.ColumnRef)]
    sent = [column for column in dict.fromkeys(known) if column.id in live]
    match rest:
        case (p.GroupStep() as group, *later):
            sent = [each[0] for each in (*group.keys, *group.aggregations)]
            pushed = (*pushed, replace(group, phase="partial"))
            rest = (replace(group, phase="final"), *later)
        case (p.SortStep() as sort, *_) if sort.limit:
            pushed = (*pushed, sort)
        case _ if not any(isinstance(step, p.WhereStep) for step in pushed):
            return None
    return (
        p.QueryPlan(plan.scan, pushed, tuple(("", column) for column in sent)),
        p.QueryPlan(None, rest, plan.outputs, tuple(sent)),
    )
