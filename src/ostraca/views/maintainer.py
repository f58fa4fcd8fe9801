"""Keeps one materialized view up to date, a step at a time."""

from contextlib import suppress

from msgspec.structs import replace

from ostraca.backend.data import WriteRequest
from ostraca.backend.pager import Pager
from ostraca.backend.streams import ChangesRequest
from ostraca.catalog.tables import TableEntry
from ostraca.host.host import Host
from ostraca.model.changes import LATEST, TIME_BYTES, ChangePage, touches
from ostraca.model.errors import FailedPrecondition, TableNotFound
from ostraca.model.filters import KEYS_ONLY
from ostraca.model.limits import KIB, MIB
from ostraca.model.mutations import DELETE_CELLS, SET, Mutation, RowWrite, Written
from ostraca.model.ranges import EVERYTHING, with_prefix
from ostraca.model.view_definition import DEFAULT_FAMILY
from ostraca.runtime.context import BLOCKING
from ostraca.runtime.future import Future
from ostraca.views import state as s
from ostraca.views.evaluator import ViewEvaluator
from ostraca.views.planning import plan_view
from ostraca.views.refresh import Refresh, in_requests, state_rows, view_rows

_STREAM_BYTES = 256 * KIB
_STEP_ROWS = 4000
_REDO_BYTES = 32 * MIB

# A scan's place is one of these and a key. It first visits the rows that the view knows of, since
# they may be gone, and then those of the table.
_KNOWN_ROWS = b"\0"
_TABLE_ROWS = b"\1"
_SCANNED = b"\2"


class Maintainer:
    """One term of work on a view. After any error it is of no more use: make another.

    A term begins with a new `writer` in the entries of the view and its state table. Tablet servers
    then refuse every write of an earlier term, whether its node is slow, cut off or this one.

    A step's writes are first stored as one redo record, then applied, and then the checkpoint takes
    the record's place. The next term applies a record that it finds, so each step happens whole.
    """

    def __init__(self, host: Host, view: TableEntry) -> None:
        assert view.view is not None
        self._host = host
        admin, writer = host.admin, host.world.new_id()
        with admin.lock:  # Which also waits until every node obeys the source's last change.
            if admin.describe(view.name).id != view.id:
                raise TableNotFound(f"materialized view {view.short_name!r} has been deleted")
            self._view = admin.change_table(view.name, lambda t: replace(t, writer=writer))
            self._state = admin.change_table(view.view.state, lambda t: replace(t, writer=writer))
            self._source = source = admin.describe(view.view.source)
        self._token = writer.to_bytes(8)
        plan = plan_view(view.name, view.view.query, lambda name, by_view: source)
        self._evaluator = ViewEvaluator(plan)
        cells = [(DEFAULT_FAMILY, ""), *(plan.columns[place].cell for place in plan.cells)]
        self._columns = [(family, qualifier.encode()) for family, qualifier in cells]
        self._checkpoint = self._recover()

    def is_current(self) -> bool:
        """Whether the table is still as this term knows it."""
        now, then, name = self._host.table(self._source.name), self._source, self._view.name
        if now.version <= then.version:
            return True
        return now.schema == then.schema and now.dependents.get(name) == then.dependents[name]

    def is_deposed(self) -> bool:
        """Whether a later term is known to have begun."""
        known = self._host.admin.cached_table(self._view.name)
        return bool(
            known and known.version > self._view.version and known.writer != self._view.writer
        )

    def step(self) -> bool:
        """Returns whether there may be more to do at once."""
        page = self._next_changes()
        old, families = self._checkpoint, self._evaluator.families
        keys = {
            position[TIME_BYTES:]
            for position, change in zip(page.positions, page.changes, strict=True)
            if families is None or touches(change, families)
        }
        due = s.read_range(self._host.data, self._state, s.timers_before(page.head), _STEP_ROWS)
        scan, scanned = self._scan(old.scan)
        busy = bool(page.positions or due) or old.scan is not None
        # A checkpoint must not stay in the middle of one commit time, which may expire.
        if busy or len(old.position) > TIME_BYTES:
            self._refresh(sorted(keys.union(due.values(), scanned)), page, scan, list(due))
        else:
            self._checkpoint = replace(old, position=page.reached)
        return busy

    def wait(self) -> Future[None]:
        """Done once a step may find a change, or soon in any case."""
        return self._host.streams.wait(changes_from(self._source, self._checkpoint), BLOCKING)

    def _recover(self) -> s.ViewCheckpoint:
        data, revision = self._host.data, self._source.dependents[self._view.name].revision
        if redo := s.read_checkpoint(data, self._state, s.REDO):
            self._apply(s.decode_redo(redo))
        stored = s.read_checkpoint(data, self._state)
        checkpoint = (
            s.decode_checkpoint(stored) if stored else s.ViewCheckpoint(0, b"", -1, None, 0)
        )
        return checkpoint if checkpoint.revision == revision else self._starting_over(checkpoint)

    def _starting_over(self, old: s.ViewCheckpoint) -> s.ViewCheckpoint:
        """Follow the stream from now on, and look at every row."""
        request = ChangesRequest(self._source, [EVERYTHING], LATEST)
        page = self._host.streams.read(request, BLOCKING).result()
        revision = self._source.dependents[self._view.name].revision
        return s.ViewCheckpoint(
            page.stream, page.reached, revision, _KNOWN_ROWS, page.head, old.left_out, old.reason
        )

    def _next_changes(self) -> ChangePage:
        def read() -> ChangePage:
            request = changes_from(self._source, self._checkpoint, _STREAM_BYTES)
            return self._host.streams.read(request, BLOCKING).result()

        with suppress(FailedPrecondition):  # The changes have expired.
            return read()
        self._checkpoint = self._starting_over(self._checkpoint)
        return read()

    def _scan(self, place: bytes | None) -> tuple[bytes | None, list[bytes]]:
        """Where the scan goes on, and the next keys that it has found."""
        if place is None:
            return None, []
        part, start, data = place[:1], place[1:], self._host.data
        if part == _KNOWN_ROWS:
            bounds = (start or s.SOURCE_ROWS, with_prefix(s.SOURCE_ROWS)[1])
            if rows := s.read_range(data, self._state, bounds, _STEP_ROWS):
                keys = [s.decode_source_row(row).key or key[1:] for key, row in rows.items()]
                return part + max(rows) + b"\0", keys
            part, start = _TABLE_ROWS, b""
        if part == _TABLE_ROWS:
            pager, keys = Pager(data, self._source, [(start, b"")], KEYS_ONLY, limit=_STEP_ROWS), []
            while not pager.done():
                keys += pager.next().keys
            return (part + keys[-1] + b"\0" if len(keys) == _STEP_ROWS else _SCANNED), keys
        if self._view.view and not self._view.view.filled:
            self._view = self._host.admin.change_table(self._view.name, self._filled)
        return None, []

    def _filled(self, view: TableEntry) -> TableEntry:
        if view.id != self._view.id or view.view is None:
            raise TableNotFound(f"materialized view {view.short_name!r} has been deleted")
        return replace(view, view=replace(view.view, filled=True))

    def _refresh(
        self, keys: list[bytes], page: ChangePage, scan: bytes | None, fired: list[bytes]
    ) -> None:
        """Large rows take several records. Only the last moves the checkpoint on."""
        most = len(keys)
        while True:
            refresh = Refresh(self._host.data, self._state, self._evaluator, page.head)
            count = refresh.rows(self._source, keys[:most])
            if count == len(keys):
                reached = replace(self._checkpoint, position=page.reached, scan=scan)
                record = refresh.record(reached, fired)
            else:
                record = refresh.record(self._checkpoint, [])
            if record.view or record.state:
                redo = s.encode(record)
                if len(redo) > _REDO_BYTES and count > 1:
                    most = count // 2
                    continue
                self._write(
                    self._state, [_checkpoint_row(Mutation(SET, s.FAMILY, s.REDO, 0, redo))]
                )
            self._apply(record)
            self._checkpoint = record.checkpoint
            if not (keys := keys[count:]):
                return

    def _apply(self, record: s.RedoRecord) -> None:
        writes = [
            *self._send(self._view, view_rows(record.view, self._columns)),
            *self._send(self._state, state_rows(record.state)),
        ]
        for write in writes:
            write.result().raise_first()
        done = _checkpoint_row(
            Mutation(SET, s.FAMILY, b"", 0, s.encode(record.checkpoint)),
            Mutation(DELETE_CELLS, s.FAMILY, s.REDO),
        )
        self._write(self._state, [*state_rows(dict.fromkeys(record.fired, b"")), done])

    def _write(self, table: TableEntry, rows: list[RowWrite]) -> None:
        for write in self._send(table, rows):
            write.result().raise_first()

    def _send(self, table: TableEntry, rows: list[RowWrite]) -> list[Future[Written]]:
        """The writes of one step are to different places, so their order does not matter."""
        parts = in_requests(rows, self._token)
        return [self._host.data.write(WriteRequest(table, part), BLOCKING) for part in parts]


def changes_from(
    source: TableEntry, checkpoint: s.ViewCheckpoint, budget: int = 1
) -> ChangesRequest:
    return ChangesRequest(source, [EVERYTHING], checkpoint.position, checkpoint.stream, 0, budget)


def _checkpoint_row(*mutations: Mutation) -> RowWrite:
    return RowWrite(s.CHECKPOINT, list(mutations))
