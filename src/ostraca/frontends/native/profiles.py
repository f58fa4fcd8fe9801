"""App profiles' reservations over `ostraca.v1`."""

import time

from ostraca.client.backend_rpcs import Name
from ostraca.client.connection import Connection
from ostraca.client.methods import Rpc
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.reservations import ReservationChange, StoredProfiles
from ostraca.frontends.native.backend import serve
from ostraca.host.host import Host
from ostraca.service.admission.quotas import DIVIDE_LIMITS, Broker
from ostraca.service.calls import Call, Method
from ostraca.service.instances import Reservation
from ostraca.service.profile_check import ProfileCheck

_ALL: Rpc[str, dict[str, Reservation]] = Rpc(
    "Profiles", Name, dict[str, Reservation], repeatable=True
)
SET: Rpc[tuple[str, str, ReservationChange], Reservation] = Rpc(
    "SetProfile", tuple[Name, Name, ReservationChange], Reservation, repeatable=True
)
DELETE: Rpc[tuple[str, str], None] = Rpc("DeleteProfile", tuple[Name, Name], None)


def profile_methods(host: Host, check: ProfileCheck) -> list[Method]:
    def stored(call: Call) -> StoredProfiles:
        return StoredProfiles(AdminContext(call.backend, host, check, host.world.micros()))

    broker = Broker()
    return [
        serve(_ALL, lambda call, instance: stored(call).all(instance)),
        serve(SET, lambda call, request: stored(call).set(*request)),
        serve(DELETE, lambda call, request: stored(call).delete(*request)),
        serve(DIVIDE_LIMITS, lambda _, report: broker.report(*report, time.monotonic()), "node"),
    ]


class RemoteProfiles:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self, instance: str) -> dict[str, Reservation]:
        return self._connection.call(_ALL, instance)

    def set(self, instance: str, id: str, change: ReservationChange) -> Reservation:
        return self._connection.call(SET, (instance, id, change))

    def delete(self, instance: str, id: str) -> None:
        self._connection.call(DELETE, (instance, id))
