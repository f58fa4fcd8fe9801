# Compiled by mypyc.
"""Recognises filters that only choose columns, so that reads can seek to those."""

from itertools import pairwise
from typing import Final, TypeAlias

from ostraca.model import filters as f
from ostraca.model.layout import Layout
from ostraca.model.ranges import EVERYTHING, KeyRange, before_end, overlap, single_key
from ostraca.storage.filter.patterns import literal
from ostraca.storage.filter.planning import RANGE_BYTES, Planning

# By family id: ranges of qualifiers, sorted and disjoint.
Columns: TypeAlias = dict[int, list[KeyRange]]

_SEVERAL: Final = (f.Chain, f.Interleave)


def all_columns(layout: Layout) -> Columns:
    return {family.id: [EVERYTHING] for family in layout.families}


def chosen_columns(filter: f.Filter, planning: Planning) -> Columns | None:
    """None unless `filter` passes some columns whole, once each, and nothing else."""
    layout, options = planning.layout, planning.options
    options.spend(RANGE_BYTES * (len(layout.families) + 1))
    if type(filter) is f.ColumnRange:
        id: int = layout.family(filter.family).id
        return {} if filter.start == filter.end else {id: [(filter.start, filter.end or b"")]}
    if type(filter) is f.FamilyRegex:
        if name := literal(filter.pattern.encode()):
            return {layout.family(name.decode(errors="replace")).id: [EVERYTHING]}
        regex = planning.regex(filter.pattern.encode())
        named = [one for one in layout.families if regex.matches(one.name.encode(), options)]
        return {one.id: [EVERYTHING] for one in named}
    if type(filter) is f.QualifierRegex and (text := literal(filter.pattern)) is not None:
        return {family.id: [single_key(text)] for family in layout.families}
    if isinstance(filter, _SEVERAL):
        return _combined(filter.filters, type(filter) is f.Chain, planning)
    if type(filter) is f.PassAll:
        return all_columns(layout)
    return {} if type(filter) is f.BlockAll else None


def common_columns(left: Columns, right: Columns, planning: Planning) -> Columns:
    planning.options.spend(size_of(left) + size_of(right))
    return {id: both for id in left if (both := overlap(left[id], right.get(id, [])))}


def size_of(columns: Columns) -> int:
    return RANGE_BYTES * sum([len(spans) + 1 for spans in columns.values()])


def _combined(members: tuple[f.Filter, ...], chained: bool, planning: Planning) -> Columns | None:
    options = planning.options
    combined = all_columns(planning.layout) if chained else {}
    size = 0
    for member in members:
        if (part := chosen_columns(member, planning)) is None:
            return None
        if chained:
            combined = common_columns(combined, part, planning)
            continue
        size += size_of(part)
        options.borrow(size)
        for id, spans in part.items():
            combined.setdefault(id, []).extend(spans)
    for spans in combined.values():
        options.spend(RANGE_BYTES * len(spans))
        spans.sort()
        if any(before_end(after[0], before[1]) for before, after in pairwise(spans)):
            return None
    return combined
