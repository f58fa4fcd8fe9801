# Compiled by mypyc.
"""One Thrift call: how it names tables, and how its answer or failure is written."""

from collections.abc import Callable
from typing import Final, Protocol, final

from mypy_extensions import i64

from ostraca.frontends.thrift.messages import Delimiter, ThriftStruct, arguments
from ostraca.frontends.thrift.protocols import (
    EXCEPTION,
    I32,
    REPLY,
    STRUCT,
    BinaryWriter,
    CompactWriter,
)
from ostraca.model import errors
from ostraca.model.errors import Error, FailedPrecondition, InvalidArgument
from ostraca.model.names import split_table_path, table_path
from ostraca.service.calls import Call, Method

SERVICE: Final = "/Hbase/"

# These declare the exception IllegalArgument. All declare IOError.
_CHECKED: Final = frozenset(
    b"""createTable mutateRow mutateRowTs mutateRows mutateRowsTs atomicIncrement checkAndPut
    scannerGet scannerGetList scannerClose""".split()
)
# Programs search an IOError's text for these. The first match counts.
_JAVA_NAMES: Final[dict[type[Error], str]] = {
    errors.TableNotFound: "TableNotFoundException",
    errors.FamilyNotFound: "regionserver.NoSuchColumnFamilyException",
    errors.Unauthenticated: "security.AccessDeniedException",
    errors.PermissionDenied: "security.AccessDeniedException",
    errors.Overloaded: "RegionTooBusyException",
    errors.Unavailable: "NotServingRegionException",
    errors.OutcomeUnknown: "HBaseIOException",
}
# Kinds of TApplicationException.
_UNKNOWN_METHOD: Final = 1
_PROTOCOL_ERROR: Final = 7


class Peer(Protocol):
    """A call's connection. Any thread may use it."""

    name: str
    authorization: str

    def certificate_names(self) -> list[str]: ...
    def answer(self, message: bytes) -> None: ...
    def in_transit(self) -> int: ...
    def evict(self) -> None: ...


@final
class Namespaces:
    """A namespace is an instance of one project. `default`, or none, is the one given."""

    def __init__(self, instance: str) -> None:
        self.instance = instance
        self.prefix = instance.rpartition("/")[0] + "/"
        self._paths: dict[bytes, str] = {}

    def path_of(self, name: bytes) -> str:
        path = self._paths.get(name)
        if path is None:
            space, _, table = name.decode("utf-8", "replace").rpartition(":")
            instance = self.instance if space in ("", "default") else self.prefix + space
            path = table_path(instance, table)
            if split_table_path(path)[0] != instance:
                raise InvalidArgument(f"{space[:100]!r} is not a namespace")
            if len(self._paths) >= 1024:
                self._paths.clear()
            self._paths[name] = path
        return path

    def name_of(self, path: str) -> bytes:
        instance, table = split_table_path(path)
        space = "" if instance == self.instance else f"{instance.removeprefix(self.prefix)}:"
        return f"{space}{table}".encode()


@final
class ThriftCall(Call):
    def __init__(self, method: Method, head: Delimiter, peer: Peer) -> None:
        super().__init__(method, b"", peer.name)
        self._head = head
        self._peer = peer

    def arguments(self) -> ThriftStruct:
        return arguments(self.request, self._head.compact)

    def reply(self) -> BinaryWriter:
        """The result is its field 0, if there is one. Give it to `ended` afterwards."""
        return _start(self._head, REPLY)

    def nothing(self, _: object = None) -> bytes:
        return ended(self.reply())

    def header(self, name: str) -> str:
        return self._peer.authorization if name == "authorization" else ""

    def certificate_names(self) -> list[str]:
        return self._peer.certificate_names()

    def send(self, message: bytes, then: Callable[[], None]) -> None:
        raise NotImplementedError("Thrift has no streams")

    def finish(self, message: bytes) -> None:
        self.charge_answer(len(message))
        self._peer.answer(message)

    def fail(self, error: Error) -> None:
        name = self._head.name
        if isinstance(error, InvalidArgument) and name not in _CHECKED:
            self._peer.answer(refusal(self._head, str(error)))
            return
        text, field = str(error), 1
        if isinstance(error, InvalidArgument):
            field = 2
        elif isinstance(error, errors.AlreadyExists) and name == b"createTable":
            field = 3
        elif not text.startswith("org.apache."):
            found = [java for kind, java in _JAVA_NAMES.items() if isinstance(error, kind)]
            text = str(java_error(found[0] if found else "DoNotRetryIOException", text))
        out = self.reply()
        out.field(STRUCT, field)
        out.string_field(1, text.encode("utf-8", "replace"))
        out.stop()
        self._peer.answer(ended(out))

    def in_transit(self) -> int:
        return self._peer.in_transit()

    def evict(self) -> None:
        self._peer.evict()


def java_error(name: str, message: str) -> FailedPrecondition:
    return FailedPrecondition(f"org.apache.hadoop.hbase.{name}: {message}")


def refusal(head: Delimiter, message: str, unknown_method: bool = False) -> bytes:
    """A TApplicationException."""
    out = _start(head, EXCEPTION)
    out.string_field(1, message.encode("utf-8", "replace"))
    out.integer_field(I32, 2, _UNKNOWN_METHOD if unknown_method else _PROTOCOL_ERROR)
    return ended(out)


def ended(out: BinaryWriter) -> bytes:
    out.stop()
    return out.out.getvalue()


def _start(head: Delimiter, kind: i64) -> BinaryWriter:
    out = CompactWriter() if head.compact else BinaryWriter()
    out.message(head.name, kind, head.id)
    return out
