"""Tokens: places in a change stream, as text that a reader can save."""

import base64

from xxhash import xxh32_digest

from ostraca.model.changes import TIME_BYTES
from ostraca.model.errors import InvalidArgument

_VERSION = b"\x01"  # It also keeps a token from starting with a dash.
_ID_BYTES = 8
_CHECKSUM_BYTES = 4  # A token that was cut short must not pass for an earlier one.


def to_token(stream: int, position: bytes) -> str:
    content = _VERSION + stream.to_bytes(_ID_BYTES) + position
    return base64.urlsafe_b64encode(content + xxh32_digest(content)).rstrip(b"=").decode()


def from_token(token: str) -> tuple[int, bytes]:
    """The id of a stream, and a position in it."""
    try:
        content = base64.urlsafe_b64decode(token + "==")[len(_VERSION) : -_CHECKSUM_BYTES]
    except ValueError:
        content = b""
    stream, position = int.from_bytes(content[:_ID_BYTES]), content[_ID_BYTES:]
    in_range = len(position) >= TIME_BYTES and stream > 0 and max(content[0], position[0]) < 0x80
    if not in_range or to_token(stream, position) != token:
        raise InvalidArgument(f"{token[:60]!r} is not a token of a change stream")
    return stream, position
