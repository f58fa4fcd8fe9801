"""Reservations in the catalog, where they live and die with Google's app profiles."""

from typing import Protocol

from msgspec import Struct
from msgspec.structs import asdict, replace

from ostraca.frontends.bigtable.admin import app_profiles, instance_store
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.instance_store import Instance
from ostraca.model.errors import FailedPrecondition
from ostraca.model.names import check_id
from ostraca.service.instances import (
    DEFAULT_PROFILE,
    MAX_RESERVED,
    Priority,
    Reservation,
    stored_reservations,
)


class ReservationChange(Struct, frozen=True):
    """The fields of a `Reservation` to set. Those that are None stay as they are."""

    priority: Priority | None = None
    share: float | None = None
    requests: int | None = None
    bytes: int | None = None


class Profiles(Protocol):
    """A folder's app profiles, or a server's. An instance is given by its full name."""

    def all(self, instance: str) -> dict[str, Reservation]: ...

    def set(self, instance: str, id: str, change: ReservationChange) -> Reservation:
        """Creates the profile if it is new."""

    def delete(self, instance: str, id: str) -> None: ...


class StoredProfiles:
    def __init__(self, admin: AdminContext) -> None:
        self._admin = admin

    def all(self, instance: str) -> dict[str, Reservation]:
        return instance_store.load(self._admin, instance).reservations or {
            DEFAULT_PROFILE: Reservation()
        }

    def set(self, instance: str, id: str, change: ReservationChange) -> Reservation:
        check_id("app profile", id)
        given = {name: value for name, value in asdict(change).items() if value is not None}

        def apply(stored: Instance) -> Reservation:
            before = stored.reservations.get(id, Reservation())
            after = stored.reservations[id] = replace(before, **given)
            self._check_room(after.share - before.share)
            if id not in stored.profiles:
                profile = stored.profiles[id] = pb.AppProfile()
                profile.CopyFrom(stored.profile(DEFAULT_PROFILE))  # For its routing.
                profile.name, profile.description = f"{instance}/appProfiles/{id}", ""
            if change.priority or id not in self.all(instance):
                priority = f"PRIORITY_{after.priority.upper()}"
                stored.profiles[id].standard_isolation.priority = priority
            return after

        return instance_store.edit(self._admin, instance, apply)

    def delete(self, instance: str, id: str) -> None:
        name = f"{instance}/appProfiles/{id}"
        request = pb.DeleteAppProfileRequest(name=name, ignore_warnings=True)
        app_profiles.delete_app_profile(self._admin, request)

    def _check_room(self, more: float) -> None:
        reserved = sum(
            each.share for each in stored_reservations(self._admin.host.catalog).values()
        )
        if more > 0 and round(reserved + more, 9) > MAX_RESERVED:
            raise FailedPrecondition(
                f"the profiles of all instances can reserve {MAX_RESERVED:.0%} of a node, "
                f"and this would make it {reserved + more:.0%}"
            )
