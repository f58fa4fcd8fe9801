# Compiled by mypyc.
"""The writes that share one log record and one sync."""

import logging
from concurrent.futures import Future
from typing import Final, final

from mypy_extensions import i64

from ostraca.catalog.records import TableEntry
from ostraca.model.errors import Error, InvalidArgument
from ostraca.model.gil import give_way
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.run import RunWriter
from ostraca.node.clock import Clock
from ostraca.node.promise import Promise
from ostraca.node.roster import Roster, Rules
from ostraca.node.tablet import Tablet
from ostraca.storage.drafting import Draft, plain_change
from ostraca.storage.edits import Edit
from ostraca.storage.stacking import Held, stack

_logger: Final = logging.getLogger(__name__)


@final
class Request:
    def __init__(self, table: TableEntry, rows: list[RowWrite]) -> None:
        self.table = table
        self.rows = rows
        self.future: Future[Written] = Promise()
        self.answer: Written | Exception | None = None


@final
class Group:
    """Use it only while holding the roster's lock."""

    def __init__(self, roster: Roster, clock: Clock) -> None:
        self.edits: list[Edit] = []
        self.size: i64 = 0
        self._tablets: list[Tablet] = []  # Of each edit.
        self._roster = roster
        self._clock = clock
        self._out = RunWriter()
        # The first `_indexed` edits, by row. Only writes that read need them.
        self._pending: dict[tuple[int, bytes], Held] = {}
        self._indexed: i64 = 0

    def add(self, request: Request) -> None:
        """Work out the request's edits, and the answer that it gets once they are durable."""
        try:
            served = self._roster.served(request.table)
        except Error as error:
            request.answer = error
            return
        written = request.answer = Written(served.rules.layout.names)
        now = self._clock.reserve(len(request.rows))
        for index, row in enumerate(request.rows):
            try:
                tablet = served.map.at(row.key)
                if tablet is None:
                    raise self._roster.missing(request.table)
                change = self._change(row, served.rules, tablet, now + index, written)
                if change:
                    self.edits.append(Edit(tablet.table, row.key, change))
                    self._tablets.append(tablet)
                    self.size += len(row.key) + len(change)
            except Error as error:
                written.failures[index] = error
            except TypeError as error:  # From a predicate that is not a filter.
                written.failures[index] = InvalidArgument(str(error))
            except Exception as error:  # Nothing of the row is applied, and the others can go on.
                _logger.exception("preparing a write failed")
                written.failures[index] = Error(f"preparing the write failed: {error!r}")
            if index & 15 == 15:
                give_way()

    def apply(self, position: i64, nanos: i64) -> None:
        """Let reads see the edits, which are durable at `position` and took `nanos` to prepare."""
        for index in range(len(self.edits)):
            edit, tablet = self.edits[index], self._tablets[index]
            self._roster.unflushed += tablet.put(edit.key, edit.change, position)
            tablet.load.record(edit.key, len(edit.change), nanos // len(self.edits), True)
            if index & 31 == 31:
                give_way()

    def _change(
        self, row: RowWrite, rules: Rules, tablet: Tablet, now: i64, written: Written
    ) -> bytes:
        layout = rules.layout
        if not row.shape_checked:
            layout.check_shape(row)
        written.matched, written.changed = False, b""
        change = plain_change(row, layout, now, self._out)
        if change is not None:
            return change
        draft = Draft(row, layout, tablet.view, self._pending_for(tablet, row.key), now)
        mutations = row.mutations
        if row.predicate is not None:
            written.matched = draft.matches(rules.plan(row.predicate))
            if not written.matched:
                mutations = row.otherwise or []
        change = draft.apply(mutations)
        written.changed = draft.modified()
        return change

    def _pending_for(self, tablet: Tablet, key: bytes) -> Held | None:
        while self._indexed < len(self.edits):
            edit = self.edits[self._indexed]
            row = (int(edit.table), edit.key)
            self._pending[row] = stack(edit.change, self._pending.get(row))
            self._indexed += 1
        return self._pending.get((tablet.table, key))
