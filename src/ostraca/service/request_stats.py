# Compiled by mypyc.
"""Counts and times every call, keeps the latest failures, and logs slow calls."""

import logging
import time
from collections import Counter, defaultdict, deque
from time import perf_counter
from typing import Any, Final

from google.rpc.code_pb2 import Code
from mypy_extensions import i64

from ostraca.client.methods import SERVICE
from ostraca.client.status import code_of
from ostraca.model.errors import Error, NotServing, PermissionDenied, TableNotFound, Unauthenticated
from ostraca.service.access.caller import NODE
from ostraca.service.calls import Call, Interceptor

# The upper bounds of the latency buckets, in seconds.
BOUNDS: Final = [float(f"{step}e{power}") for power in range(-5, 1) for step in (2.5, 5, 10)]

_LINES_PER_SECOND: Final = 10
_FAILURES_KEPT: Final = 50
_MOST_TABLES: Final = 10_000

_log: Final = logging.getLogger("ostraca.slow")


class MethodStats:
    def __init__(self) -> None:
        self.buckets = [0] * (len(BOUNDS) + 1)
        self.seconds = 0.0
        self.longest = 0.0
        self.from_nodes: i64 = 0
        # By gRPC's name for the status.
        self.errors: Counter[str] = Counter()
        self.failed_rows: Counter[str] = Counter()

    def quantile(self, share: float) -> float:
        """A time within which this share of the calls ended."""
        left = share * sum(self.buckets)
        for bound, count in zip(BOUNDS, self.buckets, strict=False):
            left -= count
            if left <= 0:
                return min(bound, self.longest)
        return self.longest


class TableStats:
    """Of the data calls that clients made to this node, wherever the rows are served."""

    def __init__(self) -> None:
        self.calls = 0
        self.seconds = 0.0
        self.errors = 0
        self.rows_written = 0
        self.rows_failed = 0


class Failure:
    """Calls of one caller that failed in the same way, and the last of them."""

    def __init__(self, call: Call, code: str) -> None:
        self.method = method_name(call.method.path)
        self.table = call.table[:400]
        self.caller: str = call.caller.name if call.caller else ""
        self.code = code
        self.calls: i64 = 0
        self.rows: i64 = 0
        self.time = 0.0
        self.peer = self.message = ""


class RequestStats(Interceptor):
    """The outermost interceptor, so that it sees the calls that others refuse.

    It takes no lock: the GIL is not released within an addition.
    """

    def __init__(self, slow_seconds: float = 1.0) -> None:
        self.started = time.time()
        self.methods: defaultdict[str, MethodStats] = defaultdict(MethodStats)
        self.tables: dict[str, TableStats] = {}
        self.failures: dict[tuple[str, str, str, str], Failure] = {}  # The latest last.
        self.in_flight = 0
        self.slow_seconds = slow_seconds
        self.slow_count = 0
        self.slow_calls: deque[dict[str, Any]] = deque(maxlen=20)  # The latest that were logged.
        self._logged: deque[float] = deque(maxlen=_LINES_PER_SECOND)

    def begin(self, call: Call) -> None:
        self.in_flight += 1
        call.began = perf_counter()

    def end(self, call: Call, error: Error | None) -> None:
        seconds = perf_counter() - call.began
        self.in_flight -= 1
        stats = self.methods[call.method.path]
        bucket: i64 = 0
        while bucket < len(BOUNDS) and BOUNDS[bucket] < seconds:
            bucket += 1
        stats.buckets[bucket] += 1
        stats.seconds += seconds
        if seconds > stats.longest:
            stats.longest = seconds
        if call.caller is NODE:
            stats.from_nodes += 1
        if not _is_redirection(call, error):
            self._count_outcome(call, stats, seconds, error)
        if seconds >= self.slow_seconds:
            self._slow(call, seconds, error)

    def _count_outcome(
        self, call: Call, stats: MethodStats, seconds: float, error: Error | None
    ) -> None:
        failed: i64 = 0
        cause = error
        if error is not None:
            failed = call.rows
            if failed:
                stats.failed_rows[code_name(error)] += failed
        elif call.failures:
            failed, cause = len(call.failures), call.failure()
            for kind, count in Counter(call.failures.values()).items():
                stats.failed_rows[code_name(kind)] += count
            if failed == call.rows:
                error = cause
        if error is not None:
            stats.errors[code_name(error)] += 1
        if call.caller is not NODE:
            if call.table:
                self._count_for_table(call, seconds, error, failed)
            if cause is not None:
                self._keep_failure(call, cause, failed)

    def _count_for_table(
        self, call: Call, seconds: float, error: Error | None, failed: i64
    ) -> None:
        """Callers choose the names, so only one that has passed for a table's gets a count."""
        stats = self.tables.get(call.table)
        if stats is None:
            unknown = isinstance(error, TableNotFound | Unauthenticated | PermissionDenied)
            if unknown or len(call.table) > 400 or len(self.tables) >= _MOST_TABLES:
                return
            stats = self.tables[call.table] = TableStats()
        stats.calls += 1
        stats.seconds += seconds
        stats.errors += error is not None
        stats.rows_written += call.rows - failed
        stats.rows_failed += failed

    def _keep_failure(self, call: Call, cause: Error, rows: i64) -> None:
        """Repeats share an entry, so that a flood of one failure hides no other."""
        new = Failure(call, code_name(cause))
        key = (new.method, new.table, new.caller, new.code)
        failure = self.failures[key] = self.failures.pop(key, new)
        failure.calls += 1
        failure.rows += rows
        failure.time, failure.peer, failure.message = time.time(), call.peer, str(cause)[:300]
        for oldest in list(self.failures)[:-_FAILURES_KEPT]:
            self.failures.pop(oldest, None)

    def _slow(self, call: Call, seconds: float, error: Error | None) -> None:
        """Row keys and values stay out of the log, and an overload cannot flood it."""
        self.slow_count += 1
        now = perf_counter()
        if len(self._logged) == _LINES_PER_SECOND and now - self._logged[0] < 1:
            return
        self._logged.append(now)
        fields = {
            "method": method_name(call.method.path),
            "table": call.table[:400],
            "ms": round(seconds * 1000, 1),
            "code": code_name(error),
            "request_bytes": len(call.request),
            "caller": call.caller.name if call.caller else "",
            "peer": call.peer,
        }
        self.slow_calls.append({"time": time.time(), **fields})
        _log.warning("slow request", extra=fields)


def _is_redirection(call: Call, error: Error | None) -> bool:
    """Our own client, unlike Google's, goes on to ask the tablet's new node."""
    cause = error or call.failure()
    return cause is not None and isinstance(cause, NotServing) and SERVICE in call.method.path


def method_name(path: str) -> str:
    """Such as `Bigtable/ReadRows`."""
    return path.rpartition(".")[2].lstrip("/")


def code_name(error: Error | None) -> str:
    return "OK" if error is None else str(Code.Name(code_of(error)))
