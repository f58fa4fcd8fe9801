# Compiled by mypyc.
"""The rules that a filter must keep, whatever the table holds.

No subclass passes them. So here and in planning, a filter is told by its `type`, which is several
times quicker than `isinstance` on a struct.
"""

import re
from typing import Any, Final, get_args, get_type_hints

from ostraca.model import filters as f
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MAX_FILTER_DEPTH, MAX_FILTER_TERMS
from ostraca.storage.filter.planning import Planning

_TERM_BYTES: Final = 384  # For a term, and its step or test.
_LABEL: Final = re.compile(r"[a-z0-9-]{1,15}")
_SEVERAL: Final = (f.Chain, f.Interleave)
_RANGES: Final = (f.ColumnRange, f.ValueRange)
_COUNTS: Final = (f.FirstCells, f.Latest)


def _field_types(kind: type) -> list[tuple[str, Any]]:
    if kind in _SEVERAL or kind is f.Condition:
        return []
    hints = get_type_hints(kind)
    return [(name, int | float if hint is float else hint) for name, hint in hints.items()]


_FIELD_TYPES: Final = {kind: _field_types(kind) for kind in get_args(f.Filter)}


def check_filter(filter: f.Filter, planning: Planning | None = None) -> None:
    """`planning` is charged for each term."""
    _Checker(planning).visit(filter, 0, False)


def too_deep() -> InvalidArgument:
    return InvalidArgument(f"a filter may nest at most {MAX_FILTER_DEPTH} deep")


class _Checker:
    def __init__(self, planning: Planning | None) -> None:
        self.terms = 0
        self._planning = planning

    def visit(self, filter: object, depth: int, in_condition: bool) -> bool:
        """Returns whether the filter contains a label."""
        self.terms += 1
        if self.terms > MAX_FILTER_TERMS:
            raise InvalidArgument(f"a filter may have at most {MAX_FILTER_TERMS} terms")
        if depth > MAX_FILTER_DEPTH:
            raise too_deep()
        size = _check_types(filter)
        if self._planning is not None:
            self._planning.allocate(_TERM_BYTES + 2 * size)
        if isinstance(filter, _SEVERAL):
            members = filter.filters
            if len(members) < 2:
                raise _bad(filter, "it needs at least two members")
        elif type(filter) is f.Condition:
            members = (filter.predicate, filter.then, filter.otherwise)
            in_condition = True
        else:
            if problem := _problem(filter):
                raise _bad(filter, problem)
            if in_condition and type(filter) is f.Sink:
                raise InvalidArgument("a sink cannot be used inside a condition")
            return type(filter) is f.Label
        labelled = 0
        for member in members:
            labelled += self.visit(member, depth + 1, in_condition)
        if labelled > 1 and type(filter) is f.Chain:
            raise InvalidArgument("only one member of a chain may apply a label")
        return labelled > 0


def _bad(filter: object, problem: str) -> InvalidArgument:
    return InvalidArgument(f"bad {type(filter).__name__} filter: {problem}")


def _check_types(filter: object) -> int:
    """Returns the length of its patterns and bounds."""
    fields = _FIELD_TYPES.get(type(filter))
    if fields is None:
        raise TypeError(f"expected a filter from ostraca.filters, not {filter!r}")
    size = 0
    for name, kind in fields:
        value = getattr(filter, name)
        size += len(value) if isinstance(value, bytes | str) else 0
        if not isinstance(value, kind):
            wanted = getattr(kind, "__name__", kind)
            raise TypeError(f"{type(filter).__name__}'s {name} must be {wanted}: {filter!r}")
    return size


def _problem(filter: object) -> str:
    if isinstance(filter, _COUNTS) and filter.count < 1:
        return "the count must be at least 1"
    if type(filter) is f.ColumnRange and not filter.family:
        return "it must name a family"
    if isinstance(filter, _RANGES) and filter.end is not None and filter.end < filter.start:
        return "the range ends before it starts"
    if type(filter) is f.TimeRange:
        if filter.start < 0 or (filter.end is not None and filter.end < filter.start):
            return "the range must start at or after 0, and not end before it starts"
    elif type(filter) is f.KeyRegex and not filter.pattern:
        return "the pattern is empty"
    elif type(filter) is f.FamilyRegex and ":" in filter.pattern:
        return "the pattern must not contain ':'"
    elif type(filter) is f.Sample and not 0 < filter.probability < 1:
        return "the probability must be between 0 and 1"
    elif type(filter) is f.SkipCells and filter.count < 0:
        return "the count must not be negative"
    elif type(filter) is f.Label and not _LABEL.fullmatch(filter.label):
        return "a label has 1 to 15 lower-case letters, digits and '-'"
    return ""
