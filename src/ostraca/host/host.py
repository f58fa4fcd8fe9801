"""A backend that keeps data itself: a folder, or a node of a cluster."""

from abc import ABC, abstractmethod
from typing import Protocol

from ostraca.backend.interface import Backend
from ostraca.catalog.catalog import Catalog
from ostraca.host.admin import CatalogAdmin
from ostraca.host.snapshots import Snapshots
from ostraca.runtime.world import World
from ostraca.storage.files import FileStore
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.server import TabletServer


class Upkeep(Protocol):
    def stop(self, grace: float) -> None:
        """Work that is nearly done may take `grace` more seconds."""


class Host(Backend, ABC):
    """What a server needs besides a `Backend`."""

    admin: CatalogAdmin
    backups: Snapshots
    catalog: Catalog
    files: FileStore
    options: Options
    world: World
    upkeep: Upkeep | None = None  # Of its materialized views, once that has begun.

    @property
    @abstractmethod
    def tablet_server(self) -> TabletServer: ...

    def maintains(self, view: int) -> bool:
        """Whether the view with this id is this process's to maintain. Two may think so at once."""
        return True
