"""The records that a cluster adds to the catalog."""

from msgspec.structs import replace

from ostraca.catalog.records import NamedRecord, Record
from ostraca.storage.objects.log_format import Mark

_CLOCK_SLACK = 2_000_000  # Part of the stored format.


class Identity(Record, frozen=True):
    """Ties a catalog to the store that has the same id."""

    KIND = "identity"

    id: str = ""  # Only at level 1. Version 0.1.0 needs this field, so its absence keeps that out.
    generation: int = 0  # Rises each time that the catalog is rebuilt from a checkpoint.
    level: int = 1  # The format level. No node joins that does not understand it.
    cluster: str = ""  # The id, from level 2 on.

    @property
    def cluster_id(self) -> str:
        return self.id or self.cluster

    def at_level(self, level: int) -> "Identity":
        id, cluster = (self.cluster_id, "") if level == 1 else ("", self.cluster_id)
        return replace(self, id=id, level=level, cluster=cluster)

    def key(self) -> str:
        return ""


class Member(NamedRecord, frozen=True):
    """A node, for as long as its lease lasts. Its name is its id, which is never used again."""

    KIND = "members"

    address: str
    version: str = ""
    secret_digest: str = ""
    capacity: float = 1.0
    pool: str = ""
    draining: bool = False
    leaving: bool = False  # It is about to close its port, so it is sent nothing more.


class MemberLevel(NamedRecord, frozen=True):
    """The highest format level that a member understands. Without this record, that is 1.

    It is no field of `Member`, since version 0.1.0 gives no tablet to a member with a new field.
    """

    KIND = "members.levels"  # One watch gives these and the members.

    level: int


class Mastership(Record, frozen=True):
    """Lasts as long as the lease of the node that created it."""

    KIND = "master"

    node: str

    def key(self) -> str:
        return ""


class LogMark(NamedRecord, frozen=True):
    """Of the node with this name. It outlives the node, until no tablet needs the log."""

    KIND = "marks"

    mark: Mark
    clock: int = 0  # `_CLOCK_SLACK` before the horizon of the node's clock.
    store: str = ""  # The URL of the store that has the log, unless that is the main one.

    def format_level(self) -> int:
        return 2 if self.store else 1

    @property
    def horizon(self) -> int:
        return self.clock + _CLOCK_SLACK

    def with_horizon(self, horizon: int) -> "LogMark":
        return replace(self, clock=horizon - _CLOCK_SLACK)


class TableClosing(Record, frozen=True):
    """A table takes no requests, because it is about to be deleted. It lasts as long as a lease."""

    KIND = "tables.closing"  # One watch gives these and tables' entries, in the order of events.

    table: int

    def key(self) -> str:
        return ""


# Keys that hold no record, and last as long as a lease.
ADMIN_LOCK = "locks/admin"
REPAIR_LOCK = "locks/repair"
VIEW_TICK = "ticks/view"  # Written to learn when a watch has caught up.
TABLES_TICK = "tables.tick"
