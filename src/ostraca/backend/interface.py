"""All that can be asked of a database."""

from ostraca.backend.admin import Admin
from ostraca.backend.backups import Backups
from ostraca.backend.data import Data
from ostraca.backend.streams import Streams
from ostraca.catalog.tables import TableEntry


class Backend:
    """A folder, a connection to a server, or a cluster as one of its nodes sees it."""

    def __init__(self, data: Data, admin: Admin, backups: Backups, streams: Streams) -> None:
        self.data = data
        self.admin = admin
        self.backups = backups
        self.streams = streams

    def table(self, name: str) -> TableEntry:
        """Cheap enough to call for each request. It may be stale, and wait the first time."""
        return self.admin.cached_table(name) or self.admin.describe(name)

    def with_data(self, data: Data, streams: Streams | None = None) -> "Backend":
        return Backend(data, self.admin, self.backups, streams or self.streams)

    def close(self) -> None:
        """Let go of whatever it has opened itself."""
