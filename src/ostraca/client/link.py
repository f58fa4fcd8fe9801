"""A channel to one server, and what its failures mean."""

import weakref
from collections.abc import Sequence
from typing import Any, Final

from ostraca.client.credentials import Credentials
from ostraca.client.methods import Rpc
from ostraca.client.status import Unimplemented, own_error
from ostraca.model.errors import Error, InvalidArgument, OutcomeUnknown, Unavailable
from ostraca.rpc.channel import ConnectFailed
from ostraca.rpc.client import CallFailed
from ostraca.rpc.status import Code
from ostraca.rpc.transport import HUNG_UP

_NO_SERVER: Final = "nothing listens there. Is `ostraca serve` running?"
# Advice, by what the account of a failed connection contains.
_CAUSES: Final = {
    "Connection refused": _NO_SERVER,
    "No such file": _NO_SERVER,
    "speaks HTTP/1": "that port serves web pages, as the console's does. Give the gRPC port",
    "WRONG_VERSION_NUMBER": "it does not serve TLS",
    "local issuer certificate": "its certificate's signer is unknown. Give tls_ca= or --tls-ca",
    "self-signed certificate": "its certificate's signer is unknown. Give tls_ca= or --tls-ca",
}


class Unreachable(Unavailable):
    """The server did not answer. The call never left, or is one that may be repeated."""


class Link:
    def __init__(
        self, address: str, credentials: Credentials, headers: Sequence[tuple[str, str]] = ()
    ) -> None:
        self.address = address
        self.channel = credentials.channel(address, headers)
        self._plain = credentials.tls is None
        weakref.finalize(self, self.channel.close).atexit = False

    def explain(self, rpc: Rpc[Any, Any], failure: CallFailed) -> Error:
        if (error := own_error(failure.status.details)) is not None:
            return error
        code, reason = failure.status.code, failure.status.message
        if code == Code.UNIMPLEMENTED:
            return Unimplemented(
                f"{self.address} has no method {rpc.name}: it is not an Ostraca server, or is of "
                "another kind or version"
            )
        if code in (Code.INVALID_ARGUMENT, Code.RESOURCE_EXHAUSTED):
            return InvalidArgument(f"{self.address} refused the request: {reason}")
        if isinstance(failure, ConnectFailed):
            if self._plain and reason == HUNG_UP:
                reason += ". If it serves TLS, give tls_ca= or --tls-ca"
            cause = next((advice for sign, advice in _CAUSES.items() if sign in reason), reason)
            return Unreachable(f"cannot connect to {self.address}: {cause}")
        if rpc.repeatable or not failure.delivered:
            return Unreachable(f"{self.address} did not answer: {reason}")
        return OutcomeUnknown(
            f"{self.address} did not answer, so the change may or may not have been made: {reason}"
        )
