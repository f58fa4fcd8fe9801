# Compiled by mypyc.
"""The first half of the write path: latching a write's rows, and working out their changes.

Conditions, increments and aggregates are evaluated here, and the log gets their results. It
begins on the caller's thread, and goes on in a worker if there is anything to wait for.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Final, cast, final

from mypy_extensions import i64

from ostraca.backend.data import WriteRequest
from ostraca.model.changes import ChangeRecorder
from ostraca.model.errors import Error, InvalidArgument
from ostraca.model.layout import Layout
from ostraca.model.mutations import Mutation, RowWrite, Written
from ostraca.model.packed_row import PackedRowWriter
from ostraca.model.ranges import KeyRange
from ostraca.model.sites import MAX_SKEW_MICROS
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future
from ostraca.runtime.gil import give_way
from ostraca.runtime.interrupts import InterruptsDeferred, has_other_handlers
from ostraca.storage.read_options import Incomplete, ReadOptions
from ostraca.storage.row.arrival import Arrival
from ostraca.storage.row.evaluator import RowEvaluator, plain_change
from ostraca.storage.row.notes import note
from ostraca.storage.row_costs import LOOKUP_COST
from ostraca.tabletserver.clock import STEP_MICROS, Clock
from ostraca.tabletserver.committer import Committer, PendingWrite
from ostraca.tabletserver.journal.journal import Journal
from ostraca.tabletserver.latches import LatchedRow
from ostraca.tabletserver.load.meter import BATCHED_NANOS, REQUEST_NANOS
from ostraca.tabletserver.prefetch import PREFETCH_ROWS, Prefetcher
from ostraca.tabletserver.recent_timestamps import MILLISECOND
from ostraca.tabletserver.registry import ServedTable, TableRules, TabletRegistry
from ostraca.tabletserver.write_stall import WriteStall

_logger: Final = logging.getLogger(__name__)

_WORKERS: Final = 64
_TIMED_EVERY: Final = 31  # Asking for CPU time costs as much as a small write's evaluation.


@final
class Writer:
    """`check` is called once a write has its latches and its time, and raises to refuse it."""

    def __init__(
        self,
        registry: TabletRegistry,
        clock: Clock,
        committer: Committer,
        stall: WriteStall,
        check: Callable[[int], None] | None,
        prefetcher: Prefetcher | None,
    ) -> None:
        self._registry = registry
        self._clock = clock
        self._committer = committer
        self._stall = stall
        self._check = check
        self._prefetcher = prefetcher
        self._workers = ThreadPoolExecutor(_WORKERS, "ostraca-write")
        self._untimed: i64 = 0
        self._price = 0.0  # Nanoseconds for each unit of work, when it was last timed.

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        if not context.may_wait:
            return self._begin(request, context)
        with InterruptsDeferred():
            return self._begin(request, context)

    def pause(self, table: ServedTable, bounds: KeyRange) -> PendingWrite:
        """Hold back writes within `bounds`, until `resume`. Its future is done once all earlier
        ones have been applied."""
        request = WriteRequest(table.rules.entry, [])
        pause = PendingWrite(table, request, Context(), self._clock.latest, bounds)
        if table.latches.acquire(pause):
            self._committer.submit(pause)
        return pause

    def resume(self, pause: PendingWrite) -> None:
        for follower in self._release(pause):
            self._in_worker(follower)

    def close(self) -> None:
        self._workers.shutdown()

    def _begin(self, request: WriteRequest, context: Context) -> Future[Written]:
        write = PendingWrite(self._registry.served(request.table), request, context, 0)
        if self._stall.is_needed():
            self._stall.hold(partial(self._latch, write))
        else:
            # A handler may write, close or raise, which it must not do in the middle of a commit.
            self._latch(write, None, request.awaited and not has_other_handlers())
        return write.future

    def _latch(self, write: PendingWrite, refusal: Error | None, may_lead: bool = False) -> None:
        write.error, write.asked_at = refusal, self._clock.latest
        if write.table.latches.acquire(write):
            for follower in self._advance(write, True, may_lead):
                self._in_worker(follower)

    def _in_worker(self, write: PendingWrite) -> None:
        try:
            self._workers.submit(self._work, write)
        except RuntimeError:  # The process is ending, and starts no more threads.
            self._work(write)

    def _work(self, write: PendingWrite) -> None:
        while followers := self._advance(write, False, False):
            write = followers.pop()
            for follower in followers:
                self._in_worker(follower)

    def _advance(self, write: PendingWrite, quick: bool, may_lead: bool) -> list[PendingWrite]:
        """Take a write that has its latches to the committer. Returns those that get them next."""
        if write.bounds is not None:
            self._committer.submit(write)
            return []
        try:
            if write.error is None:
                self._evaluate(write, ReadOptions(write.context, quick))
        except Incomplete:
            return [write]
        except Exception as error:
            write.error = error
        leads = self._committer.submit(write, may_lead)
        followers = self._release(write)
        if leads:
            self._committer.lead(write)
        return followers

    def _release(self, write: PendingWrite) -> list[PendingWrite]:
        return cast(list[PendingWrite], write.table.latches.release(write))

    def _evaluate(self, write: PendingWrite, options: ReadOptions) -> None:
        """Goes on from where an earlier call was `Incomplete`."""
        if not options.quick:
            write.context.check()
        rows, rules = write.request.rows, write.table.rules
        self._untimed += len(rows)
        timed = self._untimed >= _TIMED_EVERY or not options.quick
        began: i64 = time.thread_time_ns() if timed else 0
        if write.time == 0:
            self._stamp(write, rules.layout.tick, options.quick)
            rules = write.table.rules  # So a write that is stamped after a change obeys it.
        rules.check_role(rows)
        if self._check is not None:
            self._check(rules.entry.id)
        write.answer.families = rules.layout.names
        out = PackedRowWriter()
        fetched = write.evaluated
        while write.evaluated < len(rows):
            if self._prefetcher is not None and not options.quick and write.evaluated == fetched:
                fetched += PREFETCH_ROWS
                ahead = rows[write.evaluated : fetched]
                self._prefetcher.for_write(write.table, ahead, write.context)
            self._evaluate_row(write, rules, out, options)
            write.evaluated += 1
            if write.evaluated & 15 == 0:
                give_way()
        nanos: i64 = time.thread_time_ns() - began if timed else -1
        if not self._clock.is_covered(True):
            if options.quick:
                raise Incomplete
            self._clock.cover()
        self._count_load(write, nanos)

    def _count_load(self, write: PendingWrite, nanos: i64) -> None:
        """Count every row as load, changed or not. A write that was not timed gives -1."""
        rows = write.rows
        work: i64 = write.size + len(rows) * LOOKUP_COST
        if nanos >= 0 and work > 0:
            self._untimed, self._price = 0, float(nanos) / float(work)
        charge = REQUEST_NANOS if len(rows) == 1 else BATCHED_NANOS
        for row in rows:
            tablet = write.table.map.at(row.key)
            if tablet is not None:
                size = len(row.change)
                cpu = int(self._price * float(size + LOOKUP_COST))
                tablet.load.writes.record(row.key, size, cpu, charge)

    def _stamp(self, write: PendingWrite, tick: i64, quick: bool) -> None:
        """Each row gets one microsecond more than the row before."""
        rows, table = write.request.rows, write.request.table.id
        if tick == MILLISECOND:
            now = self._clock.now()
            for row in rows:
                if self._committer.recent.would_replace(table, row, now):
                    if quick:
                        raise Incomplete
                    time.sleep(float(MILLISECOND - now % MILLISECOND) / 1e6)
                    break
        journal = write.journal = write.table.journal if rows else None
        if journal is None:
            first = self._clock.reserve(len(rows))
        else:
            if rows[0].is_arrival():
                self._pass_stamps(journal, rows)
            first, write.commit_time = journal.begin(self._clock, len(rows))
        write.time = first + len(rows) - 1

    def _pass_stamps(self, journal: Journal, arrivals: list[RowWrite]) -> None:
        """Whatever is written here after a change has arrived must count as later than it."""
        latest: i64 = max([row.mutations[0].timestamp for row in arrivals]) + 1
        journal.reach(latest)
        if latest < self._clock.now() + MAX_SKEW_MICROS:
            self._clock.reach(latest)

    def _evaluate_row(
        self, write: PendingWrite, rules: TableRules, out: PackedRowWriter, options: ReadOptions
    ) -> None:
        index = write.evaluated
        now = write.time - (len(write.rows) - 1 - index)
        row, latched, failures = write.request.rows[index], write.rows[index], write.answer.failures
        try:
            latched.change = self._change(write, row, latched, rules, now, out, options)
        except Incomplete:
            raise
        except Error as error:
            failures[index] = error
        except TypeError as error:  # From a predicate that is not a filter.
            failures[index] = InvalidArgument(str(error))
        except Exception as error:  # Nothing of the row is applied, and the others can go on.
            _logger.exception("evaluating a write failed")
            failures[index] = Error(f"evaluating the write failed: {error!r}")
        if latched.change:
            if (
                rules.origin
                and write.journal is not None
                and not (row.collects or row.is_arrival())
            ):
                latched.change += note(
                    latched.recorded, write.commit_time + index, rules.origin, out
                )
            write.size += len(row.key) + len(latched.change)

    def _change(
        self,
        write: PendingWrite,
        row: RowWrite,
        latched: LatchedRow,
        rules: TableRules,
        now: i64,
        out: PackedRowWriter,
        options: ReadOptions,
    ) -> bytes:
        layout, answer = rules.layout, write.answer
        tablet = write.table.map.at(row.key)
        if tablet is None:
            raise self._registry.missing(write.request.table, row.key)
        if len(rules.token) > 0 and row.token != rules.token:
            rules.entry.refuse_if_derived("write to")
        if not row.shape_checked:
            layout.check_shape(row)
        if layout.tick == 1:
            self._committer.recent.restore_order(tablet.table, row, now)
        answer.matched, answer.changed = False, b""
        # Cells that are dated after misdated ones lie a little further ahead still.
        misdated = tablet.clock + STEP_MICROS if tablet.clock > self._clock.latest else i64(0)
        change = None if misdated else plain_change(row, layout, now, out)
        if change is not None:
            latched.recorded = change
            return change
        failures = self._committer.failures
        unapplied = latched.unapplied()
        if unapplied is not None and write.failures_before < 0:
            write.failures_before = failures
        version = self._registry.tablet(write.request.table, row.key).version
        evaluator = RowEvaluator(row, layout, version, unapplied, now, misdated, options)
        if rules.origin:
            evaluator.settled = write.table.settled
            if row.is_arrival():
                return _arrive(write, row.mutations[0], latched, evaluator, layout)
        recorder = evaluator.recorder = None if write.journal is None else ChangeRecorder()
        mutations = row.mutations
        if row.predicate is not None:
            answer.matched = evaluator.matches(rules.plan(row.predicate, options, True))
            if not answer.matched:
                mutations = row.otherwise or []
        change = evaluator.apply(mutations)
        answer.changed = evaluator.modified()
        if recorder is not None:
            latched.recorded = recorder.take()
        return change


def _arrive(
    write: PendingWrite, sent: Mutation, row: LatchedRow, evaluator: RowEvaluator, layout: Layout
) -> bytes:
    """A row's arrivals follow one another in stamp order, so its notes are read once for all."""
    if sent.timestamp < evaluator.settled:  # It has arrived before, though its note may be gone.
        return b""
    later = write.later
    if later is None or later.key != row.key:
        later = write.later = evaluator.recent_changes(sent.timestamp)
    arrival = Arrival(sent, evaluator, later, layout)
    row.recorded = arrival.recorded
    return arrival.change
