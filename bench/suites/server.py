"""The server, against Google's emulator.

Ours syncs every write, and reads from SSTables. The emulator keeps everything in memory.
Every call has a deadline and routing headers.
"""

from collections.abc import Iterator

from bench.driver import compare
from bench.figures import Figure, Target
from bench.plan import CACHED, Plan
from bench.servers import EMULATOR, launchers

_POINT_READS = ["point-read", "paper-*-read", "ycsb-c"]
_POINT_WRITES = ["point-write", "paper-*-write", "counters"]

POINT_TARGETS = [
    Target("Point reads, 32 callers", 2, _POINT_READS, [EMULATOR]),
    Target("Cached point reads, 32 callers", 4, _POINT_READS, [EMULATOR], states=[CACHED]),
    Target("The same, by calls a second", 2, _POINT_READS, [EMULATOR], "rate", states=[CACHED]),
    Target("Cached point reads, one caller", 3, ["point-read-alone"], [EMULATOR], states=[CACHED]),
    Target("Synced point writes and counters, 32 callers", 1.5, _POINT_WRITES, [EMULATOR]),
    Target("YCSB A to F", 2, ["ycsb-?"], [EMULATOR]),
]
TARGETS = [
    Target("Full and filtered scans", 8, ["scan*", "paper-scan"], [EMULATOR]),
    Target("Multi-get and short ranges", 3, ["multi-get", "short-range"], [EMULATOR]),
    Target("Loading ten-cell rows", 2, ["bulk-load", "ycsb-load"], [EMULATOR]),
    Target("Loading single 1 KB cells", 1, ["paper-load"], [EMULATOR]),
    *POINT_TARGETS,
    Target("Each workload, against a persistent emulator", 2, peers=["persistent*"]),
]


def run(plan: Plan) -> Iterator[Figure]:
    return compare(plan, launchers(plan), plan.datasets())
