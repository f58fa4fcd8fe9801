"""A backend that keeps data itself: a folder, or a node of a cluster."""

from abc import ABC, abstractmethod

from ostraca.backend.interface import Backend
from ostraca.catalog.catalog import Catalog
from ostraca.host.snapshots import Snapshots
from ostraca.runtime.world import World
from ostraca.storage.files import FileStore
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.server import TabletServer


class Host(Backend, ABC):
    """What a server needs besides a `Backend`."""

    backups: Snapshots
    catalog: Catalog
    files: FileStore
    options: Options
    world: World

    @property
    @abstractmethod
    def tablet_server(self) -> TabletServer: ...
