"""What every admin handler is given."""

from dataclasses import dataclass

from ostraca.backend.interface import Backend
from ostraca.host.host import Host
from ostraca.replication.consistency import Consistency
from ostraca.service.profile_check import ProfileCheck


@dataclass(frozen=True)
class AdminContext:
    backend: Backend  # The call's own, which does only what its caller may.
    host: Host  # For what a `Backend` cannot do.
    profiles: ProfileCheck
    started: int  # When the call arrived, in microseconds.


@dataclass(frozen=True)
class AdminCall(AdminContext):
    """Of a call to a server, which knows the other sites of its tables."""

    consistency: Consistency
