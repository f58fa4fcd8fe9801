"""Garbage-collection rules in plain words."""

from ostraca.cli.printing import counted
from ostraca.model.gc import Clause, GcRule, clauses, format_duration

_UNITS = {"d": "day", "h": "hour", "m": "minute", "s": "second"}
_UNITS |= {"ms": "millisecond", "us": "microsecond"}


def explain(rule: GcRule | None) -> str:
    """What follows "the family" in a sentence."""
    dropped = [_explain_clause(clause) for clause in clauses(rule)]
    return f"drops {', and also '.join(dropped)}" if dropped else "keeps every cell"


def _explain_clause(clause: Clause) -> str:
    versions, age = clause
    newest = "the newest version" if versions == 1 else f"the newest {versions:,} versions"
    if not age:
        return f"all but {newest} of each column"
    duration = format_duration(age)
    unit = duration.lstrip("0123456789")
    old = f"cells older than {counted(int(duration.removesuffix(unit)), _UNITS[unit])}"
    return f"{old}, except {newest} of each column" if versions else f"{old}, even a column's last"
