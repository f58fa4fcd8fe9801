# Compiled by mypyc.
"""Counts and times every call, and logs the slow ones."""

import logging
import math
import time
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from time import perf_counter
from typing import Any, Final

from google.rpc.code_pb2 import Code

from ostraca.client.status import code_of
from ostraca.model.errors import Error
from ostraca.service.calls import Call

# The upper bounds of the latency buckets, in seconds.
BOUNDS: Final = [float(f"{step}e{power}") for power in range(-5, 1) for step in (2.5, 5, 10)]

_LINES_PER_SECOND: Final = 10

_log: Final = logging.getLogger("ostraca.slow")


class MethodStats:
    def __init__(self) -> None:
        self.buckets = [0] * (len(BOUNDS) + 1)
        self.seconds = 0.0
        self.errors: Counter[str] = Counter()  # By gRPC's name for the status.

    def quantile(self, share: float) -> float:
        """The bound of the first bucket that covers this share of the calls."""
        left = share * sum(self.buckets)
        for bound, count in zip(BOUNDS, self.buckets, strict=False):
            left -= count
            if left <= 0:
                return bound
        return math.inf


class RequestStats:
    """The outermost interceptor, so that it sees the calls that others refuse.

    It takes no lock: the GIL is not released within an addition.
    """

    def __init__(self, slow_seconds: float = 1.0) -> None:
        self.started = time.time()
        self.methods: defaultdict[str, MethodStats] = defaultdict(MethodStats)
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
        bucket: int = bisect_left(BOUNDS, seconds)
        stats.buckets[bucket] += 1
        stats.seconds += seconds
        if error is not None:
            stats.errors[_code(error)] += 1
        if seconds >= self.slow_seconds:
            self._slow(call, seconds, error)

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
            "code": _code(error),
            "request_bytes": len(call.request),
            "caller": call.caller.name if call.caller else "",
            "peer": call.peer,
        }
        self.slow_calls.append({"time": time.time(), **fields})
        _log.warning("slow request", extra=fields)


def method_name(path: str) -> str:
    """Such as `Bigtable/ReadRows`."""
    return path.rpartition(".")[2]


def _code(error: Error | None) -> str:
    return "OK" if error is None else str(Code.Name(code_of(error)))
