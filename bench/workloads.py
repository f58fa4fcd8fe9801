"""Tables, and the work that the driver in go/driver does on them."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace


class Shape(Struct, frozen=True):
    """A table of `rows`, each with `columns` of `versions` values of `size` bytes."""

    name: str
    columns: int
    size: int
    versions: int = 1
    # Keep one version. The emulator then sweeps the table every second, so only the table
    # whose rows are updated over and over has this rule.
    collect: bool = False
    rows: int = 0

    def holding(self, size: int) -> "Shape":
        return replace(self, rows=max(20, size // (self.columns * self.versions * self.size)))


class Workload(Struct, frozen=True):
    name: str
    # Operations and their weights: load, churn, insert, update, increment, read, scan and
    # read-modify-write.
    mix: dict[str, int]
    keys: Literal["uniform", "sequential", "zipfian", "latest"] = "uniform"
    # Every cell; the newest versions; one column; values that match a regex; an earlier time.
    select: Literal["all", "latest", "column", "match", "as-of"] = "all"
    callers: int = 32
    count: int = 1  # Keys in a read.
    span: int = 1  # Rows in a scan; with `vary`, at most so many.
    vary: bool = False
    reverse: bool = False
    hot: int = 0  # Use only so many rows, and read them once beforehand.
    first: int = 0  # The row at which Zipfian keys start.
    unit: Literal["call", "row"] = "call"
    profile: str = ""  # The app profile.
    rate: float = 0  # Calls a second, on a schedule. At 0, each follows the last at once.

    @property
    def writes(self) -> bool:
        return bool(self.mix.keys() - {"read", "scan", "warm"})


LOAD = Workload("bulk-load", {"load": 1}, select="latest", callers=4, unit="row")
# A scan covers 20,000 rows: all of a cached table, and the next part of a large one.
SCAN = Workload("scan", {"scan": 1}, "sequential", callers=1, span=20_000, unit="row")
POINT_READ = Workload("point-read", {"read": 1})

ROWS = Shape("rows", columns=10, size=100)
LARGE_VALUES = Shape("large", columns=1, size=1 << 20)

# Each table's first workload fills it.
TABLES: dict[Shape, list[Workload]] = {
    ROWS: [
        LOAD,
        SCAN,
        replace(SCAN, name="scan-column", select="column"),
        replace(SCAN, name="scan-regex", select="match"),
        replace(SCAN, name="scan-reversed", reverse=True),
        POINT_READ,
        replace(POINT_READ, name="point-read-alone", callers=1),
        Workload("multi-get", {"read": 1}, count=100, callers=4),
        Workload("short-range", {"scan": 1}, span=50, callers=4),
        Workload("point-write", {"insert": 1}),
        Workload("counters", {"increment": 1}, "zipfian"),
    ],
    # Figure 6 of the Bigtable paper.
    Shape("paper", columns=1, size=1000): [
        replace(LOAD, name="paper-load"),
        Workload("paper-sequential-write", {"update": 1}, "sequential", "latest"),
        Workload("paper-random-write", {"update": 1}, "uniform", "latest"),
        Workload("paper-sequential-read", {"read": 1}, "sequential", "latest"),
        Workload("paper-random-read", {"read": 1}, "uniform", "latest"),
        Workload("paper-memory-read", {"read": 1}, "uniform", "latest", hot=2000),
        replace(SCAN, name="paper-scan", select="latest"),
    ],
    # In the order that YCSB recommends.
    Shape("ycsb", columns=10, size=100, collect=True): [
        replace(LOAD, name="ycsb-load"),
        Workload("ycsb-a", {"read": 50, "update": 50}, "zipfian", "latest"),
        Workload("ycsb-b", {"read": 95, "update": 5}, "zipfian", "latest"),
        Workload("ycsb-c", {"read": 100}, "zipfian", "latest"),
        Workload("ycsb-f", {"read": 50, "read-modify-write": 50}, "zipfian", "latest"),
        Workload("ycsb-d", {"read": 95, "insert": 5}, "latest", "latest"),
        Workload("ycsb-e", {"scan": 95, "insert": 5}, "zipfian", "latest", span=100, vary=True),
    ],
    Shape("wide", columns=1000, size=200): [
        replace(LOAD, name="wide-load"),
        Workload("wide-row", {"read": 1}, callers=4),
        Workload("wide-cell", {"read": 1}, select="column"),
    ],
    Shape("versions", columns=1, size=200, versions=1000): [
        replace(LOAD, name="versions-load"),
        Workload("versions-all", {"read": 1}, callers=4),
        Workload("versions-latest", {"read": 1}, select="latest"),
        Workload("versions-as-of", {"read": 1}, select="as-of"),
    ],
    LARGE_VALUES: [
        replace(LOAD, name="large-value-load"),
        Workload("large-value-read", {"read": 1}, callers=4),
    ],
}

ALL = [workload for workloads in TABLES.values() for workload in workloads]
