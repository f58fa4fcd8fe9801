"""EXPLAIN: a plan in words, in the order in which rows pass through it."""

from collections.abc import Iterable, Iterator
from itertools import count

from ostraca.model import filters as f
from ostraca.model.display import show_time
from ostraca.model.ranges import EVERYTHING, KeyRange, is_single_key, with_prefix
from ostraca.sql import plan as p
from ostraca.sql.execution.meter import Meter
from ostraca.sql.execution.reads import ALL_ROWS, ScanProgram
from ostraca.sql.functions.formatting import written
from ostraca.sql.planning.splitting import split
from ostraca.sql.statement import Statement
from ostraca.sql.types import BYTES, KEYWORD

_MOST_RANGES = 10
_LONGEST_VALUE = 60
_LONGEST_LINE = 1000


def describe_plan(
    statement: Statement, ranges: list[KeyRange], meter: Meter, spread: bool
) -> list[str]:
    """With `spread`, the plan as a cluster runs it."""
    plan, scan = statement.plan, statement.program.scan
    words = _Wording(plan)
    parts = split(plan) if spread else None
    lines: list[str] = []
    if plan.scan is not None and scan is not None:
        lines += _scan_lines(plan.scan, scan, ranges, meter)
    lines += filter(None, map(words.step, (parts[0] if parts else plan).steps))
    if parts:
        lines = ["On the owner of each tablet, in parallel:", *(f"  {line}" for line in lines)]
        lines += filter(None, map(words.step, parts[1].steps))
    lines.append(f"Return {', '.join(name for name, _ in plan.outputs)}")
    return [_cut(line, _LONGEST_LINE) for line in lines]


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def _scan_lines(
    scan: p.TableScan, program: ScanProgram, ranges: list[KeyRange], meter: Meter
) -> Iterator[str]:
    table = program.table
    yield f"Scan {table.short_name}{', in reverse' if scan.reverse else ''}"
    shown = [_range(each) for each in ranges[:_MOST_RANGES]]
    shown += [f"and {len(ranges) - len(shown)} more"] if ranges[_MOST_RANGES:] else []
    stored = "" if table.schema.key_order == "bytewise" or ranges == [EVERYTHING] else ", as stored"
    yield f"  keys{stored}: {'; '.join(shown) or 'none'}"
    names = {family.id: family.name for family in table.schema.families}
    cells = []
    for family in program.selection(meter)[2].families:
        qualifiers = [f"[{written(q, BYTES)}]" for q in dict.fromkeys(family.qualifiers)]
        cells += [names[family.id] + each for each in (qualifiers if family.whole < 0 else [""])]
    yield f"  cells: {', '.join(cells) or 'none'}"
    times, versions = program.versions(meter)
    text = f"the newest {versions.count}" if isinstance(versions, f.Latest) else "all"
    if isinstance(times, f.TimeRange):
        text += f" from {show_time(times.start)}" if times.start else ""
        text += f" before {show_time(times.end)}" if times.end else ""
    yield f"  versions: {'none' if isinstance(times, f.BlockAll) else text}"
    if (limit := program.limit(meter)) < ALL_ROWS:
        yield f"  rows: the first {limit}"
    elif scan.skip_bare_rows:
        yield "  rows: those that have one of these cells"


def _range(bounds: KeyRange) -> str:
    start, end = (_cut(written(each, BYTES), _LONGEST_VALUE) for each in bounds)
    if bounds == EVERYTHING:
        return "all"
    if is_single_key(*bounds):
        return start
    if bounds == with_prefix(bounds[0]):
        return f"starting with {start}"
    return " ".join([f"from {start}"] * bool(bounds[0]) + [f"before {end}"] * bool(bounds[1]))


class _Wording:
    def __init__(self, plan: p.QueryPlan) -> None:
        self._numbers = count(1)
        self._names = {column.id: name for name, column in plan.outputs}
        for each in plan.scan.columns if plan.scan else ():
            qualifier = f"[{self.text(each.qualifier)}]" if each.qualifier else ""
            self._names[each.column.id] = each.name + qualifier

    def _name(self, id: int) -> str:
        if id not in self._names:
            self._names[id] = f"${next(self._numbers)}"
        return self._names[id]

    def text(self, expression: p.Expression, nested: bool = False) -> str:
        match expression:
            case p.Constant(type=type, value=value):
                return _cut(written(value, type, type != KEYWORD), _LONGEST_VALUE)
            case p.ParameterRef(name=name):
                return f"@{name}"
            case p.ColumnRef(id=id):
                return self._name(id)
            case p.Lambda():
                return f"{self._name(expression.element)} -> {self.text(expression.body)}"
        name = expression.name.removeprefix("$")
        if name == "CAST":
            safe = "SAFE_" if expression.safe else ""
            return f"{safe}CAST({self.text(expression.arguments[0])} AS {expression.type})"
        if name == expression.name or name in ("ARRAY", "STRUCT", "FIELD", "CASE", "CASE OF"):
            return f"{'SAFE.' if expression.safe else ''}{name}({self._list(expression.arguments)})"
        first, *rest = (self.text(each, True) for each in expression.arguments)
        if name.startswith("["):
            return f"{first}[{f'{name[1:-1]} {rest[0]}'.strip()}]"
        if rest:
            text = f"{first} {name} " + f" {'AND' if name == 'BETWEEN' else name} ".join(rest)
        else:
            text = f"{first} {name}" if name.startswith("IS") else f"{name.split()[-1]} {first}"
        return f"({text})" if nested else text

    def _list(self, expressions: Iterable[p.Expression]) -> str:
        return ", ".join(map(self.text, expressions))

    def _assignments(self, pairs: Iterable[p.Assignment]) -> str:
        return ", ".join(f"{self.text(value)} AS {self.text(column)}" for column, value in pairs)

    def _order(self, keys: Iterable[p.SortKey]) -> str:
        return ", ".join(self.text(key.expression) + " DESC" * key.descending for key in keys)

    def _calls(self, step: p.GroupStep | p.WindowStep) -> str:
        calls = []
        for column, each, *_ in step.aggregations:
            call = self.text(each.call).replace("(", "(DISTINCT " if each.distinct else "(", 1)
            calls.append(f"{call} AS {self.text(column)}")
        return ", ".join(calls)

    def step(self, step: p.PlanStep) -> str:
        """Empty for a step that only renames."""
        match step:
            case p.ComputeStep():
                renamed = {c: v for c, v in step.assignments if isinstance(v, p.ColumnRef)}
                self._names |= {column.id: self.text(value) for column, value in renamed.items()}
                computed = self._assignments(a for a in step.assignments if a[0] not in renamed)
                return computed and f"Compute {computed}"
            case p.WhereStep():
                return f"Filter {self.text(step.condition)}"
            case p.UnnestStep():
                return f"Unnest {self._assignments([(step.element, step.array)])}"
            case p.UnpackStep():
                return f"Unpack {self._assignments(step.histories)}"
            case p.GroupStep(phase="final"):
                return "Merge the groups"
            case p.GroupStep():
                keys = f"Group by {self._assignments(step.keys)}" if step.keys else "Group all rows"
                return f"{keys}, with {self._calls(step)}" if step.aggregations else keys
            case p.WindowStep():
                partition = f" per {self._list(step.partition)}" if step.partition else ""
                order = f" in order of {self._order(step.order)}" if step.order else ""
                return f"Compute {self._calls(step)} over windows{partition}{order}"
            case p.SortStep():
                kept = f", keeping the first {self._sum(*step.limit)}" if step.limit else ""
                return f"Sort by {self._order(step.keys)}{kept}"
            case p.LimitStep():
                offset = self.text(step.offset)
                return f"Limit {self.text(step.count)}" + f" after {offset}" * (offset != "0")

    def _sum(self, *terms: p.Expression) -> str:
        return " + ".join(map(self.text, terms)).removesuffix(" + 0")
