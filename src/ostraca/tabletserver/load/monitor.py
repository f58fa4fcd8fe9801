"""Reads a tablet server's meters."""

import threading
from collections.abc import Iterator

from msgspec.structs import replace

from ostraca.catalog.tables import TableEntry
from ostraca.runtime.world import World
from ostraca.tabletserver.load.report import LoadReport, Metered, roll_and_report
from ostraca.tabletserver.registry import TabletRegistry
from ostraca.tabletserver.tablet import Tablet

_SHORTEST_INTERVAL = 0.5


class LoadMonitor:
    """Thread-safe. Its intervals are as long as the time between calls."""

    def __init__(self, registry: TabletRegistry, world: World, tablet_size: int) -> None:
        self._registry = registry
        self._world = world
        self._lock = threading.Lock()
        self._rolled_at = world.monotonic()
        self._report = LoadReport([], 0.0, 0.0, tablet_size)

    def report(self) -> LoadReport:
        with self._lock:
            now = self._world.monotonic()
            if now - self._rolled_at >= _SHORTEST_INTERVAL:
                report = roll_and_report(self._tablets(), now - self._rolled_at)
                size, unflushed = self._report.tablet_size, self._registry.unflushed
                self._report = replace(report, tablet_size=size, unflushed=unflushed)
                self._rolled_at = now
            return self._report

    def served(self) -> list[tuple[TableEntry, list[Tablet]]]:
        tables = self._registry.tables.copy().values()
        return [(served.rules.entry, served.map.tablets) for served in tables]

    def _tablets(self) -> Iterator[Metered]:
        for table, served in self._registry.tables.copy().items():
            order = served.rules.layout.order
            for tablet in served.map.tablets:
                if not tablet.load.is_idle():
                    yield Metered(table, order, (tablet.start, tablet.end), tablet.load)
