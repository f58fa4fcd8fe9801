"""Errors to and from gRPC statuses.

Any client gets the code that Cloud Bigtable would give. An `ErrorInfo` detail also names the
error's class, so that our own client raises the very error that the library would.
"""

import base64
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Final

from google.rpc import code_pb2
from google.rpc.error_details_pb2 import ErrorInfo, PreconditionFailure, RetryInfo
from google.rpc.status_pb2 import Status

from ostraca.model import errors
from ostraca.model.errors import Error, Overloaded, QueryExpired, RowTooLarge

_DETAILS_KEY: Final = "grpc-status-details-bin"
_OWN_KEY: Final = "ostraca-status-bin"

_DOMAIN: Final = "ostraca"
_LARGE_ROW: Final = "LargeRowReadError"  # Google's clients skip a row by this reason.
_ROW_KEY: Final = "rowKeyBase64Encoded"
# A status travels in headers, twice, and clients refuse headers beyond 8 KiB.
_MAX_MESSAGE_BYTES: Final = 700


class Unimplemented(Error):
    """The server does not have this feature."""


_CODES: Final[dict[type[Error], int]] = {
    errors.InvalidArgument: code_pb2.INVALID_ARGUMENT,
    errors.NotFound: code_pb2.NOT_FOUND,
    errors.AlreadyExists: code_pb2.ALREADY_EXISTS,
    errors.FailedPrecondition: code_pb2.FAILED_PRECONDITION,
    errors.OutOfRange: code_pb2.OUT_OF_RANGE,
    errors.Unauthenticated: code_pb2.UNAUTHENTICATED,
    errors.PermissionDenied: code_pb2.PERMISSION_DENIED,
    errors.Conflict: code_pb2.ABORTED,
    errors.Unavailable: code_pb2.UNAVAILABLE,
    errors.DataDamaged: code_pb2.DATA_LOSS,
    Unimplemented: code_pb2.UNIMPLEMENTED,
    errors.DeadlineExceeded: code_pb2.DEADLINE_EXCEEDED,
    errors.Cancelled: code_pb2.CANCELLED,
}
_CLASSES: Final[dict[int, type[Error]]] = {code: kind for kind, code in _CODES.items()}


def code_of(error: Error) -> int:
    """UNKNOWN, which no client retries, unless the error's class says more."""
    return next((_CODES[kind] for kind in type(error).__mro__ if kind in _CODES), code_pb2.UNKNOWN)


def inviting_retry(error: Error) -> Error:
    """For Google's clients, of a write that may be applied twice without harm."""
    return errors.Unavailable(str(error)) if isinstance(error, errors.OutcomeUnknown) else error


def to_status(error: Error) -> Status:
    message = str(error).encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    status = Status(code=code_of(error), message=message)
    info = ErrorInfo(domain=_DOMAIN, reason=type(error).__name__)
    if isinstance(error, RowTooLarge):
        info.reason = _LARGE_ROW
        info.metadata[_ROW_KEY] = base64.b64encode(error.key).decode()
    status.details.add().Pack(info)
    if isinstance(error, Overloaded):
        status.details.add().Pack(RetryInfo(retry_delay=timedelta(seconds=error.retry_after)))
    if isinstance(error, QueryExpired):  # Google's clients then prepare the query again.
        violation = PreconditionFailure.Violation(type="PREPARED_QUERY_EXPIRED")
        status.details.add().Pack(PreconditionFailure(violations=[violation]))
    return status


def trailer_key(error: Error) -> str:
    """Where the status travels. Google's clients see its details only if they act on them.

    Python's classic client raises a TypeError from `commit` for an error with any other detail.
    """
    return _DETAILS_KEY if isinstance(error, RowTooLarge | Overloaded | QueryExpired) else _OWN_KEY


def own_error(trailers: Mapping[str, bytes]) -> Error | None:
    """The error that a handler gave, unless the transport or a proxy ended the call."""
    status = Status.FromString(trailers.get(_OWN_KEY) or trailers.get(_DETAILS_KEY, b""))
    info = ErrorInfo()
    is_ours = any(detail.Unpack(info) and info.domain == _DOMAIN for detail in status.details)
    return from_status(status) if is_ours else None


def from_status(status: Status) -> Error:
    info, retry = ErrorInfo(), RetryInfo()
    for detail in status.details:
        detail.Unpack(info)
        detail.Unpack(retry)
    if info.reason == _LARGE_ROW:
        return RowTooLarge(status.message, base64.b64decode(info.metadata[_ROW_KEY]))
    if info.reason == Overloaded.__name__:
        return Overloaded(status.message, retry.retry_delay.ToTimedelta().total_seconds())
    by_code = _CLASSES.get(status.code, Error)
    kind = next((kind for kind in _family(Error) if kind.__name__ == info.reason), by_code)
    return kind(status.message)


def pack_error(error: Error) -> bytes:
    packed: bytes = to_status(error).SerializeToString()
    return packed


def unpack_error(packed: bytes) -> Error:
    return from_status(Status.FromString(packed))


def _family(kind: type[Error]) -> Iterator[type[Error]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _family(child)
