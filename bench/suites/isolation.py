"""What one caller can do to the others.

Each case has a server of its own, with nothing configured. One caller does something heavy, three
times over, while another makes small calls, one after the other, on a connection of its own. A wait
is the longest of those calls in the median round. Memory is the server's highest resident size. The
slow store and the slow disk add 40 ms to each read, or to each sync, of a file.
"""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from statistics import median
from typing import Any

import grpc
from google.cloud.bigtable_v2 import types

import ostraca
from bench.figures import OSTRACA, Reading
from bench.plan import DEFAULT_MEMORY, MIB, Plan
from bench.process import Failure, Process, peak_memory
from bench.servers import await_address
from bench.slow_disk import DELAY

DEFAULT = False

ROUNDS = 3
LONGEST_WAIT = 0.02
MOST_MEMORY = DEFAULT_MEMORY / MIB + 150
NOISE = bytes(random.Random(1).choices(b"ab", k=MIB))
PASS = {"pass_all_filter": True}
SET = {"set_cell": {"family_name": "f", "column_qualifier": b"set", "value": b"1"}}
# A connection of its own, whose windows do not grow, so that a paused scan soon stops.
CHANNEL = [("grpc.use_local_subchannel_pool", 1), ("grpc.http2.bdp_probe", 0)]


class Trial:
    """A server, the heavy caller's table, and a bystander with a small table."""

    def __init__(self, process: Process, stack: ExitStack) -> None:
        self._process, self._stack = process, stack
        self._address = await_address(process)
        self.db = stack.enter_context(ostraca.connect(self._address))
        self.table = self.db.create_table(
            "heavy", {"f": None, "n": ostraca.Family(aggregate="sum")}
        )
        self._channel = self.channel()
        self.bystander = stack.enter_context(ostraca.connect(self._address, patience=0))
        self.other = self.bystander.create_table("other", ["f"])
        self.put()

    def channel(self) -> grpc.Channel:
        channel = grpc.insecure_channel(self._address, CHANNEL)
        self._stack.callback(channel.close)
        return channel

    def request(self, rpc: str, table: str = "", **fields: Any) -> Callable[..., Any]:
        """Starts the call, on a given channel or the usual one, and gives its raw answers."""
        fields["table_name"] = table or self.table.path
        message = getattr(types, f"{rpc}Request").serialize(fields)
        path = f"/google.bigtable.v2.Bigtable/{rpc}"
        return lambda channel=self._channel: channel.unary_stream(path)(message, timeout=60)

    def get(self) -> None:
        self.other.get("r", "f:")

    def put(self) -> None:
        self.other.put("r", {"f:": "v"})

    def wait(self, small: Callable[[], object], heavy: Callable[[int], object]) -> float:
        """`heavy` is given the number of the round."""
        longest = []
        with ThreadPoolExecutor(1) as pool:
            for round in range(ROUNDS):
                running = pool.submit(heavy, round)
                times = [timed(small)]
                while not running.done():
                    times.append(timed(small))
                running.result()
                longest.append(max(times))
        return median(longest)

    def memory(self) -> float:
        return peak_memory(self._process.pid) / MIB


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def drain(call: Callable[[], Any]) -> int:
    return sum(map(len, call()))


def at_once(call: Callable[[], Any], count: int) -> int:
    """How many were served. The others must have been told to try again."""

    def served(_: int) -> bool:
        try:
            drain(call)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
            return False
        return True

    with ThreadPoolExecutor(count) as pool:
        return sum(pool.map(served, range(count)))


def interleave(filters: Sequence[object]) -> object:
    return {"interleave": {"filters": filters}}


def wide_row(trial: Trial) -> Iterator[Reading]:
    for start in range(0, 480_000, 40_000):
        trial.table.put("wide", {f"f:{n:06}": "v" * 10 for n in range(start, start + 40_000)})
    trial.table.put("narrow", {"f:": "v"})
    trial.table.flush()
    quiet = trial.wait(trial.get, lambda _: time.sleep(0.5))
    yield Reading("The longest read in a quiet spell of 0.5 s takes", quiet, "s")
    absent = interleave([{"value_regex_filter": b"w.*"}, {"value_regex_filter": b"x.*"}])
    twice = interleave([{"strip_value_transformer": True}, {"value_regex_filter": b"v+"}])
    check = partial(trial.request, "CheckAndMutateRow", true_mutations=[SET])
    for doing, call in {
        "is read with a filter": trial.request("ReadRows", filter=twice),
        "has a condition run on it": check(row_key=b"wide", predicate_filter=absent),
    }.items():
        wait = trial.wait(trial.get, lambda _: drain(call))  # noqa: B023
        yield Reading(f"A row of 480,000 cells {doing}: others wait", wait, "s", LONGEST_WAIT)
    wide, narrow = (
        median(timed(partial(drain, check(row_key=key))) for _ in range(50))
        for key in (b"wide", b"narrow")
    )
    yield Reading(
        "Asking whether that row exists, against a row of one cell", wide / narrow, "x", 2
    )


def slow_regex(trial: Trial) -> Iterator[Reading]:
    trial.table.put("r", {"f:": NOISE})
    call = trial.request("ReadRows", filter={"value_regex_filter": b".*a.{999}"})

    def refused(_: int = 0) -> None:
        with suppress(grpc.RpcError):
            drain(call)

    claim = "`.*a.{999}` is applied to 1 MiB"
    yield Reading(f"{claim}: others wait", trial.wait(trial.get, refused), "s", LONGEST_WAIT)
    yield Reading(f"{claim}: it is refused after", timed(refused), "s", 1)


def slow_store(trial: Trial) -> Iterator[Reading]:
    with trial.table.batch() as batch:
        for n in range(100 * ROUNDS):
            batch.mutate(f"{n:03}", [ostraca.mutations.add_to_cell("n:", 1)])
            batch.put(f"{n:03}", {"f:": random.Random(n).randbytes(9000)})
    trial.table.flush()

    def add(round: int) -> None:
        with trial.table.batch() as batch:
            for n in range(100 * round, 100 * round + 100):
                batch.mutate(f"{n:03}", [ostraca.mutations.add_to_cell("n:", 1)])

    claim = "100 uncached rows are added to, on a slow store: a put to another table"
    usual = trial.wait(trial.put, lambda _: time.sleep(100 * DELAY))
    yield Reading("The longest put in a quiet spell of 4 s takes", usual, "s")
    yield Reading(f"{claim} waits", trial.wait(trial.put, add), "s", usual + LONGEST_WAIT)


def slow_disk(trial: Trial) -> Iterator[Reading]:
    def delete(round: int) -> None:
        trial.table.put("kept", {"f:": "v"})  # So that there is something to flush.
        trial.table.put(f"{round}", {"f:": "v"})
        trial.table.delete_prefix(f"{round}")

    usual = median(timed(trial.put) for _ in range(10))
    claim = "`delete_prefix` runs on a slow disk: a put to another table"
    yield Reading(f"{claim} usually takes", usual, "s")
    # It may just miss a sync of the log, and wait for that one as well as its own.
    yield Reading(f"{claim} waits", trial.wait(trial.put, delete), "s", 2 * usual + LONGEST_WAIT)


def many_regexes(trial: Trial) -> Iterator[Reading]:
    for name in "abc":
        table = trial.db.create_table(name, ["f"])
        table.put("r", {"f:": NOISE[:8000]})
        patterns = [f".*a.{{20}}{name}{n}".encode() for n in range(1000)]
        filter = interleave([{"value_regex_filter": pattern} for pattern in patterns])
        drain(trial.request("ReadRows", table.path, filter=filter))
    claim = "An interleave of 1,000 regexes goes to each of three tables: memory"
    yield Reading(claim, trial.memory(), "MiB", MOST_MEMORY)


def large_reads(trial: Trial) -> Iterator[Reading]:
    trial.table.put("r", {"f:": NOISE})
    served = at_once(trial.request("ReadRows", filter=interleave([PASS] * 250)), 8)
    claim = "250 copies of 1 MiB are read, eight times at once"
    yield Reading(f"{claim}: served", served, at_least=1)
    yield Reading(f"{claim}: memory", trial.memory(), "MiB", MOST_MEMORY)


def large_writes(trial: Trial) -> Iterator[Reading]:
    cells = [
        {"set_cell": {"family_name": "f", "column_qualifier": b"%d" % n, "value": NOISE}}
        for n in range(50)
    ]
    served = at_once(trial.request("MutateRow", row_key=b"r", mutations=cells), 20)
    claim = "50 MiB are written, twenty times at once"
    yield Reading(f"{claim}: served", served, at_least=1)
    yield Reading(f"{claim}: memory", trial.memory(), "MiB", MOST_MEMORY)


def paused_scans(trial: Trial) -> Iterator[Reading]:
    with trial.table.batch() as batch:
        for n in range(3000):
            batch.put(f"{n:04}", {"f:": NOISE[:10_000]})
    scan = trial.request("ReadRows")
    size, usual = drain(scan), timed(partial(drain, scan))
    yield Reading("A scan of 30 MB usually takes", usual, "s")
    for where, connections in {"one connection": 1, "a connection each": 102}.items():
        channels, paused = [trial.channel() for _ in range(connections)], []
        for n in range(102):
            paused.append(stream := scan(channels[n % connections]))
            for _ in range(4):  # By then its pages have grown to their full size.
                next(stream)
        time.sleep(1.5)
        began = time.perf_counter()
        if drain(partial(scan, trial.channel())) < size:
            raise Failure("a scan was cut short")
        seconds = time.perf_counter() - began
        claim = f"102 scans are paused, on {where}: another caller's scan takes"
        yield Reading(claim, seconds, "s", 2 * usual + 0.5)
        for stream in paused:
            stream.cancel()


# With the call of the disk that is slowed, if any.
CASES = {
    "wide-row": (wide_row, ""),
    "slow-regex": (slow_regex, ""),
    "slow-store": (slow_store, "read"),
    "slow-disk": (slow_disk, "sync"),
    "many-regexes": (many_regexes, ""),
    "large-reads": (large_reads, ""),
    "large-writes": (large_writes, ""),
    "paused-scans": (paused_scans, ""),
}


def run(plan: Plan) -> Iterator[Reading]:
    for name, (case, slowed) in CASES.items():
        if plan.includes(OSTRACA) and plan.wants(name):
            with _trial(plan, name, slowed) as trial:
                yield from case(trial)


@contextmanager
def _trial(plan: Plan, name: str, slowed: str) -> Iterator[Trial]:
    program = ["bench.slow_disk", slowed] if slowed else ["ostraca"]
    with plan.scratch() as folder, ExitStack() as stack:
        command = [plan.python, "-m", *program, "serve", "--port", 0, "--data", folder]
        command += ["--log-level", "error"]  # Or each slow call would be shown.
        process = stack.enter_context(Process(command))
        trial = Trial(process, stack)
        with process.watched(plan.attach, name):
            yield trial
