"""How a call ends: gRPC's status, and the trailers that carry it."""

import base64
import binascii
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from urllib.parse import quote, unquote

from ostraca.rpc.headers import Field, encode, find

_UNQUOTED = "".join(map(chr, range(ord(" "), ord("~") + 1))).replace("%", "")


class Code(IntEnum):
    """Those that the transport itself gives. Any of gRPC's may travel."""

    OK = 0
    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    RESOURCE_EXHAUSTED = 8
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14


@dataclass(frozen=True)
class Status:
    code: int
    message: str = ""
    details: Mapping[str, bytes] = field(default_factory=dict)  # By names that end in "-bin".

    def trailers(self) -> bytes:
        fields = [("grpc-status", f"{self.code:d}")]
        if text := self.message.strip():  # No header may start or end with a space.
            fields.append(("grpc-message", quote(text, _UNQUOTED, errors="replace")))
        for name, value in self.details.items():
            fields.append((name, base64.b64encode(value).decode().rstrip("=")))
        return encode(fields)

    @classmethod
    def from_trailers(cls, fields: list[Field]) -> "Status":
        code = find(fields, "grpc-status")
        if not (code.isdecimal() and len(code) <= 2):  # As when a proxy answers for itself.
            http = find(fields, ":status")[:3]
            reason = f"it answered with HTTP status {http}" if http else "it gave no status"
            return cls(Code.UNIMPLEMENTED if http == "404" else Code.UNKNOWN, reason)
        details = {}
        for each in fields:
            if each.name.endswith("-bin"):
                with suppress(binascii.Error):
                    details[each.name] = base64.b64decode(each.value.encode() + b"==")
        return cls(int(code), unquote(find(fields, "grpc-message")), details)
