# Compiled by mypyc.
"""The numbers of HTTP/2 (RFC 9113), and how a frame starts."""

from typing import Final

from librt.strings import BytesWriter, read_u32_be, write_u32_be
from mypy_extensions import i64, u8, u32

PREFACE: Final = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HEAD_BYTES: Final = 9
MAX_PAYLOAD: Final = 16_384  # What every peer takes. We neither send nor accept more.
DEFAULT_WINDOW: Final = 65_535
MAX_31_BITS: Final = 0x7FFF_FFFF  # The largest window, and the largest id of a stream.

# Kinds of frame.
DATA: Final = 0
HEADERS: Final = 1
PRIORITY: Final = 2
RST_STREAM: Final = 3
SETTINGS: Final = 4
PUSH_PROMISE: Final = 5
PING: Final = 6
GOAWAY: Final = 7
WINDOW_UPDATE: Final = 8
CONTINUATION: Final = 9

# Flags.
END_STREAM: Final = 0x01
ACK: Final = 0x01
END_HEADERS: Final = 0x04
PADDED: Final = 0x08
PRIORITIZED: Final = 0x20

# Settings.
ENABLE_PUSH: Final = 2
MAX_CONCURRENT_STREAMS: Final = 3
INITIAL_WINDOW_SIZE: Final = 4
MAX_FRAME_SIZE: Final = 5
MAX_HEADER_LIST_SIZE: Final = 6

# Error codes.
NO_ERROR: Final = 0
PROTOCOL_ERROR: Final = 1
INTERNAL_ERROR: Final = 2
FLOW_CONTROL_ERROR: Final = 3
STREAM_CLOSED: Final = 5
FRAME_SIZE_ERROR: Final = 6
REFUSED_STREAM: Final = 7
CANCEL: Final = 8
COMPRESSION_ERROR: Final = 9
ENHANCE_YOUR_CALM: Final = 11


class ProtocolError(Exception):
    """The peer has broken a rule or a limit, and its connection cannot go on."""

    def __init__(self, reason: str, code: int = PROTOCOL_ERROR) -> None:
        super().__init__(reason)
        self.code = code


def write_head(out: BytesWriter, length: i64, kind: i64, flags: i64, stream: i64) -> None:
    write_u32_be(out, u32(length << 8 | kind))
    out.append(u8(flags))
    write_u32_be(out, u32(stream))


def read_31_bits(data: bytes, at: i64) -> i64:
    return i64(read_u32_be(data, at)) & MAX_31_BITS
