"""Calls to etcd, on whichever of its members answers."""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc
from aetcd import rpc  # Only its generated messages: its client has no TLS and no failover.

from ostraca.model.errors import (
    Error,
    FailedPrecondition,
    InvalidArgument,
    PermissionDenied,
    Unauthenticated,
    Unavailable,
)
from ostraca.runtime.backoff import Backoff

_logger = logging.getLogger(__name__)

# Earlier ones can renew a revoked lease, and still earlier ones lose events from watches.
_FIRST_SOUND = {(3, 4): 38, (3, 5): 23, (3, 6): 5}
_WANTED = "Run etcd 3.4.38, 3.5.23 or 3.6.5, or a later release of one of those, or 3.7 or later"
_ENDPOINT = re.compile(r"(?:(https?)://)?([^/\s]+:[0-9]{1,5})/?")
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # These find a dead connection under a silent watch. etcd allows a ping every five seconds.
    ("grpc.keepalive_time_ms", 6000),
    ("grpc.keepalive_timeout_ms", 3000),
    ("grpc.http2.ping_timeout_ms", 3000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.enable_http_proxy", 0),
]
_STALE_TOKEN = ("invalid auth token", "revision of auth store is old", "user name is empty")
# In plain words, by what gRPC's account of a failed connection contains.
_CAUSES = {
    "local issuer certificate": "its certificate's signer is unknown. Give it with --etcd-ca",
    "self signed certificate": "its certificate's signer is unknown. Give it with --etcd-ca",
    "certificate has expired": "its certificate has expired",
    "Hostname Verification": "its certificate is for another name than the one in --etcd",
    "WRONG_VERSION_NUMBER": "it does not serve TLS",
}
_HUNG_UP = ("Socket closed", "reset by peer", "Broken pipe", "TSI_DATA_CORRUPTED", "_ALERT_")


@dataclass(frozen=True)
class EtcdSettings:
    endpoints: str  # HOST:PORT, with commas between several.
    prefix: str = "/ostraca/"  # Of every key, so that clusters can share one etcd.
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    user: str | None = None
    password: str = field(default="", repr=False)


class LeaseGone(Unavailable):
    """etcd no longer has the lease that a request names."""


class HistoryGone(Unavailable):
    """etcd no longer has the revision that a request names."""


class _Member:
    def __init__(self, endpoint: str, settings: EtcdSettings) -> None:
        match = _ENDPOINT.fullmatch(endpoint.strip())
        if match is None:
            raise InvalidArgument(f"{endpoint!r} is not an etcd address: write HOST:PORT")
        self.address = match[2]
        self.tls = bool(match[1] == "https" or settings.ca or settings.cert)
        if self.tls:
            files = map(_read, (settings.ca, settings.key, settings.cert))
            credentials = grpc.ssl_channel_credentials(*files)
            self.channel = grpc.secure_channel(self.address, credentials, _CHANNEL_OPTIONS)
        else:
            self.channel = grpc.insecure_channel(self.address, _CHANNEL_OPTIONS)
        stubs = (rpc.KVStub, rpc.LeaseStub, rpc.WatchStub, rpc.AuthStub, rpc.MaintenanceStub)
        self.methods = {k: v for stub in stubs for k, v in vars(stub(self.channel)).items()}
        self.token = ""

    def in_plain_words(self, details: str) -> str:
        if not details.startswith("failed to connect"):
            return details.removeprefix("etcdserver: ")
        for sign, cause in _CAUSES.items():
            if sign in details:
                return cause
        if not any(sign in details for sign in _HUNG_UP):
            return details.rpartition("Failed to connect to remote host: ")[2]
        if self.tls:
            return "it hung up. It may want a certificate that it trusts: --etcd-cert, --etcd-key"
        return "it hung up. If it serves TLS, give --etcd-ca"


class EtcdClient:
    """Thread-safe. A failed call may have taken effect, so every request must be safe to repeat."""

    def __init__(self, settings: EtcdSettings) -> None:
        self.settings = settings
        self.closed = threading.Event()
        self._members = [_Member(part, settings) for part in settings.endpoints.split(",")]
        self._current = self._members[0]

    def call(self, method: str, request: Any, timeout: float = 2.0, patience: float = 5.0) -> Any:
        """Try members in turn, each for `timeout` seconds, and all for about `patience`."""
        backoff = Backoff(patience, shortest=0.02)
        while True:
            member = self._current
            try:
                metadata = self._metadata(member, timeout)
                if method == "LeaseKeepAlive":  # A stream, used here for one exchange.
                    return next(member.methods[method](iter([request]), timeout, metadata))
                return member.methods[method](request, timeout, metadata)
            except (grpc.RpcError, StopIteration, ValueError) as failure:
                error = self._explain(member, failure)
                if type(error) is not Unavailable or self.closed.is_set() or not backoff.pause():
                    raise error from None

    def check_versions(self) -> None:
        """Refuse an etcd with a member whose version is known to be faulty."""
        for member in self._members:
            try:
                status = member.methods["Status"]
                version = status(rpc.StatusRequest(), 2.0, self._metadata(member, 2.0)).version
            except grpc.RpcError as failure:
                # A member may be down, and 3.6.0 to 3.6.11 tell their version only to root.
                if failure.code() == grpc.StatusCode.PERMISSION_DENIED:
                    _logger.warning("etcd at %s hides its version. %s", member.address, _WANTED)
            else:
                if is_faulty(version):
                    raise FailedPrecondition(
                        f"etcd at {member.address} has version {version}, which can renew a lease "
                        f"that it has revoked, so that reads could be stale. {_WANTED}"
                    )

    def watch(self, request: Any, started: Callable[[Callable[[], Any]], None]) -> Iterator[Any]:
        """Answers to a watch, until it fails. `started` is given a way to cancel it."""
        member = self._current
        try:
            requests = iter([rpc.WatchRequest(create_request=request)])
            stream = member.methods["Watch"](requests, None, self._metadata(member, 2.0))
            started(stream.cancel)
            for answer in stream:
                if answer.canceled:
                    member.token = ""
                    stream.cancel()
                    raise HistoryGone(f"etcd ended a watch: {answer.cancel_reason}")
                yield answer
        except (grpc.RpcError, ValueError) as failure:
            raise self._explain(member, failure) from None

    def close(self) -> None:
        self.closed.set()
        for member in self._members:
            member.channel.close()

    def _metadata(self, member: _Member, timeout: float) -> list[tuple[str, str]]:
        # With this, a member that is cut off from the others fails calls and watches at once.
        metadata = [("hasleader", "true")]
        if self.settings.user:
            if not member.token:
                login = rpc.AuthenticateRequest(
                    name=self.settings.user, password=self.settings.password
                )
                member.token = member.methods["Authenticate"](login, timeout).token
            metadata.append(("token", member.token))
        return metadata

    def _explain(self, member: _Member, failure: Exception) -> Error:
        """A plain `Unavailable` means that another try may work, and moves on to another member."""
        if self.closed.is_set() or not isinstance(failure, grpc.RpcError):
            return Unavailable(f"the connection to etcd at {member.address} is closed")
        code, details = failure.code(), failure.details() or ""
        message = f"etcd at {member.address}: {member.in_plain_words(details)}"
        if any(reason in details for reason in _STALE_TOKEN):
            if not self.settings.user:
                return Unauthenticated(f"{message}; give --etcd-user and OSTRACA_ETCD_PASSWORD")
            member.token = ""
            return Unavailable(message)
        if "authentication failed" in details:
            return Unauthenticated(f"{message}; check --etcd-user and OSTRACA_ETCD_PASSWORD")
        if code == grpc.StatusCode.PERMISSION_DENIED:
            return PermissionDenied(
                f"{message}; the user needs readwrite on {self.settings.prefix}"
            )
        if "database space exceeded" in details:
            return FailedPrecondition(
                f"{message} (NOSPACE). Find its revision with 'etcdctl endpoint status -w json'. "
                "Run 'etcdctl compact REVISION', 'etcdctl defrag --cluster' and "
                "'etcdctl alarm disarm', and give etcd --auto-compaction-retention 10m"
            )
        if "lease not found" in details:
            return LeaseGone(message)
        if code == grpc.StatusCode.OUT_OF_RANGE:
            return HistoryGone(message)
        if code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION) or (
            code == grpc.StatusCode.RESOURCE_EXHAUSTED and "too many requests" not in details
        ):
            return FailedPrecondition(message)
        if self._current is member and code != grpc.StatusCode.CANCELLED:
            self._current = self._members[(self._members.index(member) + 1) % len(self._members)]
        return Unavailable(f"cannot reach {message}")


def is_faulty(version: str) -> bool:
    major, minor, patch = map(int, re.findall("[0-9]+", version)[:3])
    return (major, minor) < (3, 4) or patch < _FIRST_SOUND.get((major, minor), 0)


def _read(path: Path | None) -> bytes | None:
    try:
        return path.read_bytes() if path else None
    except OSError as error:
        raise InvalidArgument(f"cannot read {path}: {error.strerror}") from error
