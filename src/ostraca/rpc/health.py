"""gRPC's health service, by which load balancers and clients learn that a server is leaving."""

from collections.abc import Collection

from google.protobuf.message import DecodeError
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from ostraca.rpc.loop import Loop
from ostraca.rpc.server import Handler, ServerCall, Service
from ostraca.rpc.status import Code, Status

_PATH = "/grpc.health.v1.Health/"
_REQUEST_BYTES = 1024


class Health:
    """The server and each of the services in `names` are serving until `leave`."""

    def __init__(self, loop: Loop, names: Collection[str]) -> None:
        self.names = {"", *names}
        self.state = "SERVING"
        self.watches: dict[ServerCall, bool] = {}  # With whether its service is known.
        self._loop = loop

    def services(self) -> dict[str, Service]:
        return {_PATH + name: lambda call: _Inquiry(self, call) for name in ("Check", "Watch")}

    def leave(self) -> None:
        """From any thread. Watches are told, and then ended, so that they hold nothing open."""
        self._loop.call_soon_threadsafe(self._leave)

    def _leave(self) -> None:
        self.state = "NOT_SERVING"
        for call, known in self.watches.copy().items():
            call.finish(_answer(self.state) if known else None)


class _Inquiry(Handler):
    def __init__(self, health: Health, call: ServerCall) -> None:
        self._health = health
        self._call = call
        call.limit = _REQUEST_BYTES

    def receive(self, message: bytes) -> None:
        health, call = self._health, self._call
        try:
            name = HealthCheckRequest.FromString(message).service
        except DecodeError:
            call.fail(Status(Code.INVALID_ARGUMENT, "the request is no HealthCheckRequest"))
            return
        known = name in health.names
        answer = _answer(health.state if known else "SERVICE_UNKNOWN")
        if call.path.endswith("Check") and not known:
            call.fail(Status(Code.NOT_FOUND, f"there is no service {name[:100]!r}"))
        elif call.path.endswith("Check") or health.state != "SERVING":
            call.finish(answer)
        else:
            health.watches[call] = known
            call.send(answer, lambda: None)

    def close(self) -> None:
        self._health.watches.pop(self._call, None)


def _answer(state: str) -> bytes:
    answer: bytes = HealthCheckResponse(status=state).SerializeToString()
    return answer
