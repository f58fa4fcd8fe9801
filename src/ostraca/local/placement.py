"""`Placement` for a server that stands alone: there is load to see, and nowhere to move it."""

from operator import attrgetter

from ostraca.backend.placement import Frame, NodeLoad, Overview, TabletLoad
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import FailedPrecondition
from ostraca.runtime.world import World
from ostraca.tabletserver.load.history import LoadHistory
from ostraca.tabletserver.server import TabletServer


class SingleServerPlacement:
    def __init__(self, server: TabletServer, world: World) -> None:
        self._server = server
        self._world = world
        self._history = LoadHistory()

    def tick(self) -> None:
        """To be called about once a second."""
        self._history.note(self._world.micros(), self._server.load_monitor.report().tablets)

    def load(self, table: TableEntry) -> list[TabletLoad]:
        loads = [
            load for load in self._server.load_monitor.report().tablets if load.table == table.id
        ]
        return sorted(loads, key=attrgetter("start"))

    def history(self, table: TableEntry) -> list[Frame]:
        return self._history.frames(table.id, self._world.micros(), self.load(table))

    def overview(self) -> Overview:
        from importlib.metadata import version  # Too slow to import for every folder.

        sizes = [tablet.size for tablet in self._server.tablets()]
        loads = self._server.load_monitor.report().tablets
        return Overview(
            False, [NodeLoad.of("", len(sizes), sum(sizes), loads)], [], version=version("ostraca")
        )

    def move(self, table: TableEntry, key: bytes, address: str) -> None:
        raise FailedPrecondition("this is not a cluster, so there is no other node to move to")

    def set_balancing(self, on: bool) -> None:
        raise FailedPrecondition("this is not a cluster, so there is nothing to balance")
