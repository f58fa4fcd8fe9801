# Compiled by mypyc.
"""Recognises filters that only choose columns, so that reads can seek to those."""

from itertools import pairwise
from typing import Final, TypeAlias

from ostraca.model import filters as f
from ostraca.model.layout import Layout
from ostraca.model.ranges import EVERYTHING, KeyRange, before_end, intersect, single_key
from ostraca.storage.filter.patterns import literal, matcher

# By family id: ranges of qualifiers, sorted and disjoint.
Columns: TypeAlias = dict[int, list[KeyRange]]

_SEVERAL: Final = (f.Chain, f.Interleave)


def all_columns(layout: Layout) -> Columns:
    return {family.id: [EVERYTHING] for family in layout.families}


def chosen_columns(filter: f.Filter, layout: Layout) -> Columns | None:
    """None unless `filter` passes some columns whole, once each, and nothing else."""
    if type(filter) is f.ColumnRange:
        id: int = layout.family(filter.family).id
        return {} if filter.start == filter.end else {id: [(filter.start, filter.end or b"")]}
    if type(filter) is f.FamilyRegex:
        if name := literal(filter.pattern.encode()):
            return {layout.family(name.decode(errors="replace")).id: [EVERYTHING]}
        match = matcher(filter.pattern.encode())
        return {one.id: [EVERYTHING] for one in layout.families if match(one.name.encode())}
    if type(filter) is f.QualifierRegex and (text := literal(filter.pattern)) is not None:
        return {family.id: [single_key(text)] for family in layout.families}
    if isinstance(filter, _SEVERAL):
        parts: list[Columns] = []
        for member in filter.filters:
            if (part := chosen_columns(member, layout)) is None:
                return None
            parts.append(part)
        return common_columns(parts) if type(filter) is f.Chain else _disjoint_union(parts)
    if type(filter) is f.PassAll:
        return all_columns(layout)
    return {} if type(filter) is f.BlockAll else None


def common_columns(parts: list[Columns]) -> Columns:
    common = parts[0]
    for part in parts[1:]:
        common = {id: both for id in common if (both := _overlap(common[id], part.get(id, [])))}
    return common


def _overlap(left: list[KeyRange], right: list[KeyRange]) -> list[KeyRange]:
    both = []
    i = j = 0
    while i < len(left) and j < len(right):
        if span := intersect(left[i], right[j]):
            both.append(span)
        if left[i][1] and before_end(left[i][1], right[j][1]):
            i += 1
        else:
            j += 1
    return both


def _disjoint_union(parts: list[Columns]) -> Columns | None:
    union: Columns = {}
    for part in parts:
        for id, spans in part.items():
            union.setdefault(id, []).extend(spans)
    for spans in union.values():
        spans.sort()
        if any(before_end(after[0], before[1]) for before, after in pairwise(spans)):
            return None
    return union
