# Compiled by mypyc.
"""Splits a filter into the part that a `Selection` can do, and the steps that remain."""

from itertools import count
from typing import Final, final

from mypy_extensions import i64

from ostraca.model import filters as f
from ostraca.storage.filter.checking import check_filter
from ostraca.storage.filter.columns import all_columns, chosen_columns, common_columns, size_of
from ostraca.storage.filter.planning import RANGE_BYTES, Planning
from ostraca.storage.filter.predicates import InTime, RowTest, cell_test
from ostraca.storage.filter.selection import UNLIMITED, Selection, Span
from ostraca.storage.filter.steps import ChainStep, Step, to_step

_OF_ROWS: Final = (f.KeyRegex, f.KeyPrefix, f.Sample)
_BARRIERS: Final = (f.SkipCells, f.FirstCells, f.Interleave, f.Condition, f.Sink)
_SEVERAL: Final = (f.Chain, f.Interleave)
_PLAN_BYTES: Final = 1024
_ids: Final = count()


@final
class Plan:
    """A checked filter, prepared for one layout. Threads may share it.

    The plan of a `predicate` gives some cell if the filter would give any, and stops there.
    """

    def __init__(self, filter: f.Filter, planning: Planning, predicate: bool = False) -> None:
        check_filter(filter, planning)
        self.id: i64 = next(_ids)
        self.layout = layout = planning.layout
        self.row_tests: list[RowTest] = []
        # Choices of rows and columns can be made first, up to a filter that counts across
        # columns or might do anything.
        common = all_columns(layout)
        others: list[f.Filter] = []
        movable = True
        for member in _flatten(filter) + (_flatten(f.KEYS_ONLY) if predicate else []):
            columns = chosen_columns(member, planning) if movable else None
            if columns is not None:
                common = common_columns(common, columns, planning)
            elif movable and isinstance(member, _OF_ROWS):
                self.row_tests.append(RowTest(member, planning))
            else:
                others.append(member)
                movable &= type(member) not in _BARRIERS
        planning.allocate(_PLAN_BYTES + RANGE_BYTES * len(layout.families) + size_of(common))
        spans: list[Span] = []
        for family in layout.families:
            planning.options.spend(RANGE_BYTES * len(common.get(family.id, [])))
            spans += [Span(family, span) for span in common.get(family.id, [])]
        self.selection = Selection(spans, layout.groups)
        narrowed = 0
        while narrowed < len(others) and _narrow(self.selection, others[narrowed], planning):
            narrowed += 1
        del others[:narrowed]
        steps = [to_step(member, planning) for member in others]
        self.rest: Step | None = ChainStep(steps) if steps else None
        # If there are any, the result is that of the first which gives a cell, without `rest`.
        self.choices: list[Selection] = [] if steps else [self.selection]
        if type(filter) is f.Condition and filter.predicate == filter.then and not predicate:
            branches = [Plan(filter.then, planning), Plan(filter.otherwise, planning)]
            if all(each.rest is None and not each.row_tests for each in branches):
                self.choices = [each.selection for each in branches]
        # Once `rest` has made this many cells of the start of a row, it would make no more.
        self.enough = _enough(others)
        # Whether a row that yields nothing will go on doing so until it is written.
        self.repeatable = not steps and all(test.probability >= 1 for test in self.row_tests)


def _flatten(filter: f.Filter) -> list[f.Filter]:
    if type(filter) is not f.Chain:
        return [filter]
    return [leaf for member in filter.filters for leaf in _flatten(member)]


def _enough(chain: list[f.Filter]) -> i64:
    if not all(map(_looks_only_back, chain)):
        return UNLIMITED
    for member in reversed(chain):
        if type(member) is f.FirstCells:
            return min(member.count, UNLIMITED)
        if type(member) is not f.StripValue and type(member) is not f.Label:
            break
    return UNLIMITED


def _looks_only_back(filter: f.Filter) -> bool:
    """Whether it always makes of a row's start the start of what it makes of the whole row."""
    if isinstance(filter, _SEVERAL):
        return all(map(_looks_only_back, filter.filters))
    return type(filter) not in (f.Condition, f.Sink, f.Sample)


def _narrow(selection: Selection, filter: f.Filter, planning: Planning) -> bool:
    """Make `selection` do the work of a filter that follows it, if it can."""
    if type(filter) is f.StripValue:
        selection.strip = True
    elif type(filter) is f.SkipCells:
        selection.first = min(selection.first + min(filter.count, UNLIMITED), selection.last)
    elif type(filter) is f.FirstCells:
        selection.last = min(selection.first + min(filter.count, UNLIMITED), selection.last)
    elif selection.first > 0 or selection.last < UNLIMITED or selection.strip:
        return False
    elif type(filter) is f.Latest:
        if selection.late_tests:
            return False
        selection.versions = min(selection.versions, min(filter.count, UNLIMITED))
    else:
        test = cell_test(filter, planning)
        if test is None:
            return False
        if selection.versions < UNLIMITED:
            selection.late_tests.append(test)
        elif isinstance(test, InTime):
            selection.oldest = max(selection.oldest, test.oldest)
            selection.newest = min(selection.newest, test.newest)
        else:
            selection.early_tests.append(test)
    return True
