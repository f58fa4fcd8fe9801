"""Instances in the catalog, with what each of their app profiles is promised and held to."""

from typing import Literal, TypeAlias

from msgspec import Struct

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import NamedRecord
from ostraca.model.errors import InvalidArgument

Priority: TypeAlias = Literal["high", "medium", "low"]

DEFAULT_PROFILE = "default"
MAX_RESERVED = 0.9  # Of a node, by all profiles together. The others are never shut out.


class Reservation(Struct, frozen=True, omit_defaults=True):
    priority: Priority = "high"
    share: float = 0.0  # Of each node's time.
    # Per second, over the whole cluster. Zero is no limit.
    requests: int = 0
    bytes: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.share <= MAX_RESERVED:
            raise InvalidArgument(
                f"a reserved share is from 0% to {MAX_RESERVED:.0%}, not {self.share:.0%}"
            )
        if not (0 <= self.requests < 2**63 and 0 <= self.bytes < 2**63):
            raise InvalidArgument("a limit is a positive 63-bit number, or 0 for none")


class AppProfileEntry(Struct, frozen=True, omit_defaults=True):
    """Google's message, and beside it what data calls need, since they should parse nothing."""

    message: bytes
    reservation: Reservation = Reservation()
    transactional: bool = False
    read_only: bool = False


class InstanceRecord(NamedRecord, frozen=True):
    """An instance with its clusters and app profiles, which therefore change together."""

    KIND = "instances"

    instance: bytes
    clusters: dict[str, bytes]
    profiles: dict[str, AppProfileEntry]
    created: bool = False  # By CreateInstance, as against merely being used.


def stored_reservations(catalog: Catalog) -> dict[tuple[str, str], Reservation]:
    """By instance and id."""
    return {
        (record.name, id): entry.reservation
        for record in catalog.scan_readable(InstanceRecord)[0]
        for id, entry in record.profiles.items()
    }
