# Compiled by mypyc.
"""Scanners. Between calls, one holds only its place: no rows, lock or file."""

import secrets
from functools import partial
from threading import Lock
from time import monotonic
from typing import Final, final

from ostraca.backend.data import NO_LIMIT
from ostraca.backend.pager import Pager
from ostraca.catalog.tables import TableEntry
from ostraca.frontends.thrift.calls import ThriftCall, ended
from ostraca.frontends.thrift.filter_language import parse_filter
from ostraca.frontends.thrift.filters import ScanFilter
from ostraca.frontends.thrift.messages import ThriftStruct
from ostraca.frontends.thrift.protocols import I32
from ostraca.frontends.thrift.reads import NEWEST, RowList, selected
from ostraca.frontends.thrift.results import KeyValue, key_values
from ostraca.model.errors import FailedPrecondition, InvalidArgument, Overloaded, TableNotFound
from ostraca.model.filters import Filter, chain
from ostraca.model.limits import KIB, MIB
from ostraca.model.ranges import KeyRange, before_end, intersect, with_prefix
from ostraca.service.calls import Reply

IDLE_SECONDS: Final = 120.0
MAX_SCANNERS: Final = 10_000
MAX_REQUEST_BYTES: Final = 64 * KIB  # Of a call that opens one.

_MAX_HELD_BYTES: Final = 2 * MIB  # Of all those calls together. Parsed, they are far larger.


@final
class _Scanner:
    def __init__(
        self, call: ThriftCall, table: TableEntry, bounds: KeyRange | None, selection: Filter
    ) -> None:
        self.table = table.name
        self.table_id = table.id
        self.owner: str = call.caller.name
        self.size = len(call.request)
        self.used = monotonic()
        self.lock = Lock()
        self.bounds = bounds  # What is left to read.
        self.selection = selection
        self.filter: ScanFilter | None = None
        self.reverse = False
        self.as_lists = False
        self.part_cells = 0  # If rows are cut into parts.
        self.sent: tuple[bytes, bytes, bytes] | None = None  # The last cell of a row's last part.

    def read(self, call: ThriftCall, table: TableEntry, count: int) -> bytes:
        """Gives fewer than `count` rows only at the end. If it fails, the scanner is spoilt."""
        rows, context = RowList(call, self.as_lists), call.waiting()
        selection = self.selection if self.filter else chain(self.selection, NEWEST)
        while self.bounds is not None and rows.count < count:
            limit = NO_LIMIT if self.filter else count - rows.count
            pager = Pager(call.backend.data, table, [self.bounds], selection, self.reverse, limit)
            seen = 0
            while not pager.done():
                call.check()
                page = pager.fetch(context).result()
                seen += len(page.keys)
                for index in range(len(page.keys)):
                    cells = key_values(page.rows[index], page.families)
                    if not self._add(rows, page.keys[index], cells, count):
                        return rows.reply()
            if seen < limit:
                self.bounds = None
        return rows.reply()

    def _add(self, rows: RowList, key: bytes, cells: list[KeyValue], count: int) -> bool:
        """Returns whether the answer can take another row."""
        filter, sent, self.sent = self.filter, self.sent, None
        resumed = sent is not None and sent[0] == key
        if filter is not None:
            cells = filter.select(key, cells, resumed)
        if sent is not None and resumed:
            cells = [cell for cell in cells if (key, cell.family, cell.qualifier) > sent]
        step = self.part_cells or len(cells) or 1
        for start in range(0, len(cells), step):
            if rows.count >= count:
                self.sent = key, cells[start - 1].family, cells[start - 1].qualifier
                break
            rows.add(key, cells[start : start + step] if self.part_cells else cells)
        assert self.bounds is not None
        # The row stays in the range until all of it has been sent.
        edge = key + b"\0" if (self.sent is None) != self.reverse else key
        first, end = (self.bounds[0], edge) if self.reverse else (edge, self.bounds[1])
        stopped = self.sent is None and filter is not None and filter.done()
        self.bounds = None if stopped or not before_end(first, end) else (first, end)
        return rows.count < count and self.bounds is not None


@final
class Scanners:
    """An id works on any connection to this node, for the caller who opened it."""

    def __init__(self) -> None:
        self._open: dict[int, _Scanner] = {}  # The longest unused comes first.
        self._held = 0
        self._lock = Lock()

    def table_of(self, id: int) -> str:
        return self._find(id, None).table

    def open_range(
        self, stop_id: int, columns_id: int, time_id: int, call: ThriftCall, table: TableEntry
    ) -> Reply:
        args = _opening(call, table)
        selection = selected(table, args.texts(columns_id), args, time_id)
        return self._add(
            call, _Scanner(call, table, _range(args.text(2), args.text(stop_id)), selection)
        )

    def open_prefix(self, call: ThriftCall, table: TableEntry) -> Reply:
        args = _opening(call, table)
        selection = selected(table, args.texts(3), args, 0)
        return self._add(call, _Scanner(call, table, with_prefix(args.text(2)), selection))

    def open_scan(self, call: ThriftCall, table: TableEntry) -> Reply:
        """In reverse too, the start row is included and the stop row is not."""
        scan = _opening(call, table).struct(2)
        start, stop, reverse = scan.text(1), scan.text(2), bool(scan.number(9))
        if reverse:
            start, stop = stop and stop + b"\0", start and start + b"\0"
        scanner = _Scanner(
            call, table, _range(start, stop), selected(table, scan.texts(4), scan, 3)
        )
        scanner.reverse, scanner.as_lists = reverse, bool(scan.number(8))
        scanner.part_cells = max(0, scan.number(7))
        if scan.text(6).strip():
            return call.defer(partial(self._add_filtered, call, scanner, scan.text(6)))
        return self._add(call, scanner)

    def next_rows(self, call: ThriftCall, table: TableEntry) -> Reply:
        args = call.arguments()
        return call.defer(partial(self._read, call, table, args.number(1), args.number(2, 1)))

    def close(self, call: ThriftCall) -> Reply:
        id = call.arguments().number(1)
        self._find(id, call)
        self._remove(id)
        return call.nothing()

    def _read(self, call: ThriftCall, table: TableEntry, id: int, count: int) -> bytes:
        scanner = self._find(id, call)
        if table.id != scanner.table_id:
            raise TableNotFound("the scanner's table was deleted")
        if not scanner.lock.acquire(False):
            raise InvalidArgument("the scanner is in use on another connection")
        try:
            return scanner.read(call, table, count)
        except BaseException:
            self._remove(id)  # Or the next call would go on after rows that nobody got.
            raise
        finally:
            scanner.used = monotonic()
            scanner.lock.release()

    def _add_filtered(self, call: ThriftCall, scanner: _Scanner, text: bytes) -> bytes:
        scanner.filter = parse_filter(text)
        bounds = scanner.filter.bounds(scanner.reverse)
        scanner.bounds = scanner.bounds and intersect(scanner.bounds, bounds)
        return self._add(call, scanner)

    def _add(self, call: ThriftCall, scanner: _Scanner) -> bytes:
        with self._lock:
            while self._open and _is_idle(self._open[oldest := next(iter(self._open))]):
                self._held -= self._open.pop(oldest).size
            if len(self._open) >= MAX_SCANNERS or self._held + scanner.size > _MAX_HELD_BYTES:
                raise Overloaded("too many scanners are open: close those that are not needed")
            while (id := secrets.randbits(31)) in self._open:
                pass
            self._open[id] = scanner
            self._held += scanner.size
        out = call.reply()
        out.integer_field(I32, 0, id)
        return ended(out)

    def _find(self, id: int, call: ThriftCall | None) -> _Scanner:
        with self._lock:
            scanner = self._open.get(id)
            if scanner is None or _is_idle(scanner) or (call and call.caller.name != scanner.owner):
                raise InvalidArgument("scanner ID is invalid")
            self._open[id] = self._open.pop(id)
            scanner.used = monotonic()
            return scanner

    def _remove(self, id: int) -> None:
        with self._lock:
            if (scanner := self._open.pop(id, None)) is not None:
                self._held -= scanner.size


def _is_idle(scanner: _Scanner) -> bool:
    return monotonic() - scanner.used > IDLE_SECONDS and not scanner.lock.locked()


def _opening(call: ThriftCall, table: TableEntry) -> ThriftStruct:
    if len(call.request) > MAX_REQUEST_BYTES:
        raise InvalidArgument(f"a scan's columns and filter have at most {MAX_REQUEST_BYTES} bytes")
    if table.schema.key_order != "bytewise":
        raise FailedPrecondition(
            f"HBase's clients cannot scan keys in {table.schema.key_order} order"
        )
    return call.arguments()


def _range(start: bytes, stop: bytes) -> KeyRange | None:
    return (start, stop) if before_end(start, stop) else None
