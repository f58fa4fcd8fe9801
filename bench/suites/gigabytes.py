"""Five gigabytes, against SQLite and RocksDB.

The library, with the default `--memory 512MiB`. One shape is rows of ten 100-byte cells. The other
is real web pages, one to a row: the HTML files under `--pages`, used again and again under other
keys. RocksDB keeps pages of 32 KiB or more in blob files, as Ostraca does.
"""

from collections.abc import Iterator

from bench.figures import OSTRACA, Figure, Target
from bench.plan import DEFAULT_MEMORY, Dataset, Plan
from bench.process import Failure
from bench.programs import run_program
from bench.suites.library import PEERS

DEFAULT = False
PAGES, ROWS = "pages", "rows"

TARGETS = [
    Target(f"{shape.capitalize()}, against the better of the two", 2, [f"{shape}-*"], PEERS)
    for shape in (PAGES, ROWS)
]


def run(plan: Plan) -> Iterator[Figure]:
    data = Dataset(["5 GB"], plan.scaled(5 * 10**9), DEFAULT_MEMORY)
    for shape in (PAGES, ROWS):
        workloads = [f"{shape}-{name}" for name in ("load", "read", "scan")]
        if shape == PAGES and plan.pages is None and any(map(plan.wants, workloads)):
            raise Failure("name a folder of HTML files with --pages, or choose -w 'rows-*'")
        for system in [OSTRACA, *PEERS]:
            with plan.scratch() as folder:
                pages = plan.pages if shape == PAGES else None
                yield from run_program(plan, system, folder, data, workloads, pages)
