# Compiled by mypyc.
"""The methods of `ostraca.v1`, the service that carries what Google's messages cannot.

Its messages are MessagePack, checked against their types on arrival. Any layer may declare a
method, serve it with `server.backend_service.serve` and call it through a `Connection`.
"""

from typing import Any, Final, Generic, TypeVar, final

import msgspec

from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MAX_WRITE_BYTES, MIB

Q = TypeVar("Q")
A = TypeVar("A")

SERVICE: Final = "ostraca.v1.Ostraca"
# Of any service. The largest write to one row fits, with its framing.
MAX_REQUEST_BYTES: Final = MAX_WRITE_BYTES + 16 * MIB
MAX_RANGES: Final = 100_000  # Keys and ranges in one read.

_encode: Final = msgspec.msgpack.Encoder().encode


@final
class Rpc(Generic[Q, A]):
    """A method with one request and one answer, of types that msgspec can carry.

    A `repeatable` one does no harm if it is sent again when its outcome is unknown.
    """

    def __init__(self, name: str, request: Any, answer: Any, *, repeatable: bool = False) -> None:
        self.name = name
        self.path = f"/{SERVICE}/{name}"
        self.repeatable = repeatable
        self._requests: msgspec.msgpack.Decoder[Q] = msgspec.msgpack.Decoder(request)
        self._answers: msgspec.msgpack.Decoder[A] = msgspec.msgpack.Decoder(answer)

    def request(self, message: bytes) -> Q:
        return decode(self._requests, message)

    def answer(self, message: bytes) -> A:
        return self._answers.decode(message)


def encode(value: object) -> bytes:
    try:
        return _encode(value)
    except (OverflowError, RecursionError, TypeError, UnicodeError) as error:
        raise InvalidArgument(f"the request cannot be sent: {error}") from error


def decode(decoder: msgspec.msgpack.Decoder[Q], message: bytes | msgspec.Raw) -> Q:
    """For what a caller sent."""
    try:
        return decoder.decode(message)
    except RecursionError:
        raise InvalidArgument("the request is nested too deep") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidArgument(f"the request is malformed: {error}") from error
