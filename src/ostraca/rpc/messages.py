# Compiled by mypyc.
"""gRPC's messages on a stream, each after a flag for compression and its length."""

import zlib
from io import BytesIO
from typing import Final, final

from librt.strings import read_u32_be, read_u32_le, write_u32_be
from mypy_extensions import i64, u32

from ostraca.rpc.frames import DEFAULT_WINDOW, MAX_31_BITS
from ostraca.rpc.status import Code, Status
from ostraca.rpc.streams import Multiplexer, Stream

_PREFIX_BYTES: Final = 5
_BETWEEN_MESSAGES: Final = -1
_GZIP: Final = 16 + zlib.MAX_WBITS
_INFLATE_STEP: Final = 128 * 1024  # Under a millisecond.


class MessageStream(Stream):
    """The peer may send only a first window's worth beyond the message that has been reserved."""

    def __init__(self, streams: Multiplexer) -> None:
        super().__init__(streams)
        self.limit: i64 = MAX_31_BITS  # For a message that arrives, both as sent and inflated.
        self.reading = True  # Until the peer's last message, or until the rest is unwanted.
        self.paused = False
        self.unread = b""  # What has come and has not been reserved.
        self._left: i64 = _BETWEEN_MESSAGES
        self._compressed = False
        self._body: BytesIO | None = None  # Of a message that comes in several frames.
        self._inflater: _Inflater | None = None

    def reserve(self, size: i64) -> bool:
        """Whether `size` more bytes may be held. If not, reading pauses until `read_on`."""
        return True

    def on_message(self, message: bytes) -> None:
        """The next message has come whole."""

    def on_messages_end(self) -> None:
        """The peer has sent its last."""

    def on_bad_message(self, status: Status) -> None:
        """Nothing more will be read."""

    def read_on_soon(self) -> None:
        """Let other work have a turn, and then call `read_on`."""
        raise NotImplementedError

    def encoding(self) -> str:
        """The peer's name for its compression."""
        return ""

    def send_message(self, message: bytes, last: bool = False) -> None:
        """After the `last`, there must be an `end` without trailers."""
        size: i64 = len(message)
        if self.begin_data(_PREFIX_BYTES + size, last):
            out = self.streams.out
            out.append(0)
            write_u32_be(out, u32(size))
            out.write(message)
        else:
            self.send_data(len(message).to_bytes(_PREFIX_BYTES))
            if message:
                self.send_data(message)

    def within_message(self) -> bool:
        return self._left != _BETWEEN_MESSAGES or len(self.unread) > 0

    def awaited(self) -> i64:
        """The bytes of a reserved message that have yet to come."""
        return max(self._left, 0) if self.reading and not self.paused else 0

    def stop_reading(self) -> None:
        self.reading = False
        self.unread, self._body, self._inflater = b"", None, None

    def read_on(self) -> None:
        self.paused = False
        if self._inflater is not None:
            self._inflate(self._inflater)
        self.on_data(b"", 0, 0)

    def on_data(self, data: bytes, start: i64, stop: i64) -> None:
        if self.unread:
            data, self.unread = self.unread + data[start:stop], b""
            start, stop = 0, len(data)
        while self.reading and not self.paused:
            if self._left == _BETWEEN_MESSAGES:
                if stop - start < _PREFIX_BYTES:
                    break
                self._begin(data[start], i64(read_u32_be(data, start + 1)))
                start += _PREFIX_BYTES
            elif start < stop or self._left == 0:
                end = min(stop, start + self._left)
                self._add(data, start, end)
                start = end
            else:
                break
        if self.reading:
            if start < stop:
                self.unread = data[start:stop]
            if not self.paused:
                self._await_more()

    def _await_more(self) -> None:
        if not self.remote_ended:
            if self.receive_window < max(self._left, DEFAULT_WINDOW // 2):
                self.open_window(self._left + DEFAULT_WINDOW)
        elif self.within_message():
            self.refuse(Code.INTERNAL, "the stream ends within a message")
        else:
            self.reading = False
            self.on_messages_end()

    def _begin(self, flag: i64, size: i64) -> None:
        self._left, self._compressed = size, flag != 0
        if flag > 1 or (flag and self.encoding() != "gzip"):
            self.refuse(Code.UNIMPLEMENTED, "a message may be compressed only with gzip")
        else:
            self._reserve(size)

    def _reserve(self, size: i64) -> None:
        if size > self.limit:
            self.refuse(Code.INVALID_ARGUMENT, f"a request has at most {self.limit} bytes")
        elif not self.reserve(size):
            self.paused = True

    def _add(self, data: bytes, start: i64, stop: i64) -> None:
        self._left -= stop - start
        if self._left or self._body is not None:
            if self._body is None:
                self._body = BytesIO()
            self._body.write(memoryview(data)[start:stop])
            if self._left:
                return
            piece, self._body = self._body.getvalue(), None
        else:
            piece = data[start:stop]
        self._left = _BETWEEN_MESSAGES
        if not self._compressed:
            self.on_message(piece)
            return
        inflater = self._inflater = _Inflater(piece)
        self._reserve(inflater.size)
        if self.reading and not self.paused:
            self._inflate(inflater)

    def _inflate(self, inflater: "_Inflater") -> None:
        try:
            message = inflater.step()
        except zlib.error as error:
            self.refuse(Code.INVALID_ARGUMENT, f"the request cannot be decompressed: {error}")
            return
        if message is None:
            self.paused = True
            self.read_on_soon()
        else:
            self._inflater = None
            self.on_message(message)

    def refuse(self, code: Code, reason: str) -> None:
        self.stop_reading()
        self.on_bad_message(Status(code, reason))


@final
class _Inflater:
    """gzip ends with the inflated size. That is reserved first, and the data is held to it."""

    def __init__(self, data: bytes) -> None:
        self.size: i64 = i64(read_u32_le(data, len(data) - 4)) if len(data) >= 4 else 0
        self._data = data
        self._at: i64 = 0
        self._zlib = zlib.decompressobj(_GZIP)
        self._out = BytesIO()

    def step(self) -> bytes | None:
        """The message, once it is whole."""
        piece = self._data[self._at : self._at + _INFLATE_STEP]
        made = self._zlib.decompress(piece, min(_INFLATE_STEP, self.size + 1))
        self._at += len(piece) - len(self._zlib.unconsumed_tail)
        self._out.write(made)
        if self._out.tell() > self.size:
            raise zlib.error("it is larger than it says")
        if self._zlib.eof:
            if self._zlib.unused_data or self._at < len(self._data):
                raise zlib.error("it goes on after its end")
            return self._out.getvalue()
        if not (piece or made):
            raise zlib.error("it is cut short")
        return None
