"""What it costs a scan to charge each row for its load.

The engine reads cached pages of a table, with and without charging, in turns. The difference in CPU
time is given as a part of a whole scan through the library, which has no network to hide behind.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from time import thread_time_ns

import ostraca
from bench.figures import Reading
from bench.plan import MIB, Plan
from ostraca.host.host import Host
from ostraca.local.folder import open_folder
from ostraca.model.filters import PASS_ALL
from ostraca.model.ranges import EVERYTHING
from ostraca.runtime.context import Context
from ostraca.storage.page_reader import PageReader
from ostraca.storage.read_options import ReadOptions
from ostraca.storage.row_costs import RowCosts
from ostraca.tabletserver.options import Options

DEFAULT = False
ROWS = 20_000
TURNS = 100


def run(plan: Plan) -> Iterator[Reading]:
    with closing(open_folder(plan.folder / "charging", Options())) as host:
        for columns, size in ((1, 10), (1, 100), (10, 100)):
            table = ostraca.Database(host).create_table(f"t{columns}-{size}", ["f"])
            with table.batch() as batch:
                for number in range(ROWS):
                    batch.put(f"user{number:08}", {f"f:{n}": bytes(size) for n in range(columns)})
            table.flush()
            rows = f"Rows of {columns} x {size} bytes"
            extra, scan = _measure(host, table)
            yield Reading(f"{rows}: charging a row", extra / ROWS, "ns")
            yield Reading(f"{rows}: part of a scan", 100 * extra / scan, "%", at_most=3)


def _measure(host: Host, table: ostraca.Table) -> tuple[int, int]:
    """Nanoseconds for charging every row, and for scanning them."""
    entry = host.admin.describe(table.path)
    (tablet,) = host.tablet_server.tablets(entry.id)
    options = ReadOptions(Context())
    plan = host.tablet_server._registry.served(entry).rules.plan(PASS_ALL, options)

    def read(charging: bool) -> None:
        start: bytes | None = b""
        while start is not None:
            reader = PageReader(plan, 0, ReadOptions(Context()), ROWS, MIB)
            reader.costs = RowCosts(reader.page.keys) if charging else None
            left = [(start, b"")]
            page = reader.read(tablet.version, EVERYTHING, tablet.empty_ranges, 0, left, False)
            if reader.costs is not None:
                tablet.load.reads.record_page(reader.costs, page.bytes_seen, 1_000_000)
            start = page.reached

    def scan() -> None:
        for _ in table.scan():
            pass

    calls = (lambda: read(False), lambda: read(True), scan)
    turns = [[_nanos(call) for call in calls] for _ in range(TURNS)]
    plain, charged, whole = map(min, zip(*turns, strict=True))
    return charged - plain, whole


def _nanos(call: Callable[[], None]) -> int:
    began = thread_time_ns()
    call()
    return thread_time_ns() - began
