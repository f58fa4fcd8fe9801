"""From the arguments of `connect` to a backend."""

from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from ostraca.backend.interface import Backend
from ostraca.client.backend_rpcs import HELLO
from ostraca.client.connection import Connection
from ostraca.client.credentials import Credentials, File
from ostraca.client.remote import RemoteBackend
from ostraca.cluster.routing.client import backend_for
from ostraca.model.names import check_id

# How each connected backend was made, so that another process can make one like it.
DIALS: "WeakKeyDictionary[Backend, Dial]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Dial:
    """Unlike a connection, this can be pickled."""

    addresses: tuple[str, ...]
    app_profile: str
    patience: float
    timeout: float | None
    token: str | None = field(repr=False)
    tls: bool = False
    token_file: File | None = None
    tls_ca: File | None = None
    tls_cert: File | None = None
    tls_key: File | None = None
    sites: bool = False  # Whether the addresses lead to several servers or clusters.

    def connect(self) -> Backend:
        """Fails at once if no address answers."""
        profile = check_id("app profile", self.app_profile)
        connection = Connection(self.addresses, self._credentials(), timeout=self.timeout)
        try:
            connection.call(HELLO, None)
            connection.spans_sites = self.sites
            connect = partial(RemoteBackend, eager=True) if self.sites else backend_for
            backend = connect(connection, profile)
        except BaseException:
            connection.close()
            raise
        backend.connection.patience = self.patience
        DIALS[backend] = self
        return backend

    def _credentials(self) -> Credentials:
        return Credentials.load(
            token=self.token,
            token_file=self.token_file,
            tls=self.tls,
            tls_ca=self.tls_ca,
            tls_cert=self.tls_cert,
            tls_key=self.tls_key,
        )
