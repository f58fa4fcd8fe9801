"""The one way in which a tablet gets a new owner."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog, key_of
from ostraca.catalog.records import TabletEntry
from ostraca.cluster.records import Load, Member, Order


def assign(
    catalog: Catalog, owners: Sequence[tuple[TabletEntry, Member]], fulfilled: Order | None = None
) -> None:
    """Give tablets to members and order their loads, in one transaction that removes `fulfilled`.

    Each entry keeps its log and position, so nothing is lost if the new owner fails too. Raises
    `Conflict` if a tablet or a member is no longer as given.
    """
    given = [replace(tablet, owner=to.name, epoch=tablet.epoch + 1) for tablet, to in owners]
    orders: dict[str, Order | None] = {key_of(fulfilled): None} if fulfilled else {}
    orders |= {key_of(load): load for load in (Order.about(tablet, Load()) for tablet in given)}
    catalog.change([tablet for tablet, _ in owners], given, [to for _, to in owners], orders)
