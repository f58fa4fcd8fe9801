"""What the master tells the owners of tablets to do, and how a tablet gets a new owner."""

from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog, key_of
from ostraca.catalog.records import Record, TabletEntry
from ostraca.cluster.records import Member


class LoadAction(Struct, frozen=True, tag="Load"):
    """Serve the tablet. This is written together with the entry that names the new owner."""


class MoveAction(Struct, frozen=True, tag="Move"):
    to: str  # A node's id.


class SplitAction(Struct, frozen=True, tag="Split"):
    keys: tuple[bytes, ...]


class MergeAction(Struct, frozen=True, tag="Merge"):
    """With the tablet that follows, which must be on the same node."""


Action: TypeAlias = LoadAction | MoveAction | SplitAction | MergeAction


class Order(Record, frozen=True):
    """Something for a tablet's owner to do. It deletes the order once it is done, or cannot be.

    A node watches only its own orders, so it needs no map of the other tablets.
    """

    KIND = "orders"

    node: str
    table: int
    start: bytes
    epoch: int
    action: Action
    reason: str = ""

    @classmethod
    def about(cls, tablet: TabletEntry, action: Action, reason: str = "") -> "Order":
        return cls(tablet.owner, tablet.table, tablet.start, tablet.epoch, action, reason)

    @property
    def tablet(self) -> str:
        """The key of the tablet's entry."""
        return TabletEntry.prefix(self.table) + self.start.hex()

    def key(self) -> str:
        return f"{self.node}/{self.tablet}"


def assign(
    catalog: Catalog,
    owners: Sequence[tuple[TabletEntry, Member]],
    fulfilled: Sequence[Order] = (),
    released_at: int | None = None,
) -> None:
    """Give tablets to members and order their loads, in one transaction that removes `fulfilled`.

    An entry keeps its log and position, so nothing is lost if the new owner fails too, unless its
    owner has flushed and released it by the time `released_at`. Raises `Conflict` if a tablet or a
    member is no longer as given.
    """
    given = [replace(tablet, owner=to.name, epoch=tablet.epoch + 1) for tablet, to in owners]
    if released_at is not None:
        given = [replace(t, log="", position=0, clock=max(t.clock, released_at)) for t in given]
    loads = (Order.about(tablet, LoadAction()) for tablet in given)
    orders = dict.fromkeys(map(key_of, fulfilled)) | {key_of(load): load for load in loads}
    catalog.change([tablet for tablet, _ in owners], given, [to for _, to in owners], orders)
