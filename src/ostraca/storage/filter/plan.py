# Compiled by mypyc.
"""Splits a filter into the part that a `Selection` can do, and the steps that remain."""

from typing import Final, final

from ostraca.model import filters as f
from ostraca.model.layout import Layout
from ostraca.storage.filter.checking import check_filter
from ostraca.storage.filter.columns import Columns, all_columns, chosen_columns, common_columns
from ostraca.storage.filter.predicates import InTime, RowTest, cell_test
from ostraca.storage.filter.selection import UNLIMITED, Selection, Span
from ostraca.storage.filter.steps import Sequence, Step, to_step

_OF_ROWS: Final = (f.KeyRegex, f.KeyPrefix, f.Sample)
_BARRIERS: Final = (f.SkipCells, f.FirstCells, f.Interleave, f.Condition, f.Sink)


@final
class Plan:
    """A checked filter, prepared for one layout. Threads may share it."""

    def __init__(self, filter: f.Filter, layout: Layout) -> None:
        self.terms = check_filter(filter)
        self.layout = layout
        self.row_tests: list[RowTest] = []
        # Choices of rows and columns can be made first, up to a filter that counts across
        # columns or might do anything.
        chosen: list[Columns] = []
        others: list[f.Filter] = []
        movable = True
        for member in _flatten(filter):
            columns = chosen_columns(member, layout) if movable else None
            if columns is not None:
                chosen.append(columns)
            elif movable and isinstance(member, _OF_ROWS):
                self.row_tests.append(RowTest(member, layout))
            else:
                others.append(member)
                movable &= type(member) not in _BARRIERS
        common = common_columns(chosen) if chosen else all_columns(layout)
        spans = [Span(one, span) for one in layout.families for span in common.get(one.id, [])]
        self.selection = Selection(spans, layout.groups)
        while others and _narrow(self.selection, others[0]):
            del others[0]
        steps = [to_step(member, layout) for member in others]
        self.rest: Step | None = Sequence(steps) if steps else None
        # Whether a row that yields nothing will go on doing so until it is written.
        self.repeatable = not steps and all(test.probability >= 1 for test in self.row_tests)


def _flatten(filter: f.Filter) -> list[f.Filter]:
    if type(filter) is not f.Chain:
        return [filter]
    return [leaf for member in filter.filters for leaf in _flatten(member)]


def _narrow(selection: Selection, filter: f.Filter) -> bool:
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
        test = cell_test(filter)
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
