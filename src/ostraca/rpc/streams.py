# Compiled by mypyc.
"""HTTP/2's streams, and the output that those of one connection share under flow control."""

from collections import deque
from collections.abc import Callable
from typing import Final, final

from librt.strings import BytesWriter, write_u32_be
from mypy_extensions import i64, u32

from ostraca.rpc import frames
from ostraca.rpc.frames import END_HEADERS, END_STREAM, MAX_PAYLOAD, write_head
from ostraca.rpc.headers import NO_TABLE, Field

# The most data that is framed ahead of the socket, and so the most that a small answer follows.
BURST_BYTES: Final = 256 * 1024
# A frame of less does too little for a call to count as its work.
SMALL_FRAME: Final = 256
_LARGE_PART: Final = 4096


class Stream:
    """Subclasses hear of the peer's frames through the `on_` methods, which must not raise."""

    def __init__(self, streams: "Multiplexer") -> None:
        self.streams = streams
        self.id: i64 = 0
        self.send_window: i64 = 0
        self.receive_window: i64 = 0
        self.local_ended = False  # Whether our last frame is in the output.
        self.remote_ended = False
        self.closed = False
        self.unsent: i64 = 0  # Bytes in the queue.
        self._queue: deque[bytes] | None = None
        self._offset: i64 = 0  # Into the first of them.
        self._trailers: bytes | None = None

    def on_headers(self, fields: list[Field]) -> None:
        """`remote_ended` already says whether the frame is the last."""

    def on_data(self, data: bytes, start: i64, stop: i64) -> None:
        """`remote_ended` already says whether the frame is the last."""

    def on_sent(self) -> None:
        """Some of the queue has gone into the output."""

    def on_close(self, code: i64) -> None:
        """Once, however the stream ends. `code` is one of HTTP/2's."""

    def on_tick(self, now: float) -> float:
        """When it next wants to hear the time."""
        return now + 1.0

    def send_headers(self, block: bytes) -> None:
        """Before any data."""
        self.streams.write_headers(self.id, block, 0)

    def begin_data(self, size: i64, last: bool) -> bool:
        """If a frame of `size` can leave now, start it. The caller writes the rest to `out`."""
        streams = self.streams
        room = min(min(self.send_window, streams.send_window), MAX_PAYLOAD)
        if size > room or self.unsent or len(streams.out) > BURST_BYTES:
            return False
        self._write_data_head(size, last)
        return True

    def send_data(self, data: bytes) -> None:
        if self._queue is None:
            self._queue = deque()
        self._queue.append(data)
        self.unsent += len(data)
        self.streams.schedule(self)

    def end(self, trailers: bytes = b"") -> None:
        """After the data that is queued."""
        if self.unsent:
            self._trailers = trailers
            return
        if trailers:
            self.streams.write_headers(self.id, trailers, END_STREAM)
        elif not self.local_ended:
            self._write_data_head(0, True)
        self.local_ended = True
        if self.remote_ended:
            self.close(frames.NO_ERROR)
        elif trailers:  # The answer is whole, so the request can stop.
            self.reset(frames.NO_ERROR)

    def open_window(self, size: i64) -> None:
        """Let the peer send `size` bytes from here on."""
        more = min(size, frames.MAX_31_BITS) - self.receive_window
        if more > 0:
            self.receive_window += more
            self.streams.write_number(frames.WINDOW_UPDATE, self.id, more)

    def reset(self, code: i64) -> None:
        if not self.closed:
            self.streams.write_reset(self.id, code)
            self.close(code)

    def close(self, code: i64) -> None:
        """Without a word to the peer."""
        if not self.closed:
            self.closed = True
            if self.id:
                del self.streams.open[self.id]
            if self._queue is not None:
                self.streams.ready.pop(self.id, None)
                self._queue, self.unsent = None, 0
            self.on_close(code)

    def send_frame(self) -> None:
        """As much of the queue as one frame and both windows allow."""
        queue = self._queue
        size = min(min(self.unsent, MAX_PAYLOAD), min(self.send_window, self.streams.send_window))
        if queue is None or size <= 0:
            return
        self.unsent -= size
        self._write_data_head(size, self.unsent == 0 and self._trailers == b"")
        while size:
            piece: bytes = queue[0]
            stop = min(self._offset + size, len(piece))
            self.streams.write_part(piece, self._offset, stop)
            size -= stop - self._offset
            self._offset = stop
            if stop == len(piece):
                queue.popleft()
                self._offset = 0
        if self.unsent == 0 and self._trailers is not None:
            self.end(self._trailers)
        else:
            self.on_sent()

    def _write_data_head(self, size: i64, last: bool) -> None:
        self.send_window -= size
        self.streams.send_window -= size
        self.local_ended = last
        if size >= SMALL_FRAME:
            self.streams.work += 1
        self.streams.write_head(size, frames.DATA, END_STREAM if last else 0, self.id)


@final
class Multiplexer:
    """The open streams of a connection, and the frames that wait for its socket.

    Streams with queued data take turns, a frame each. One that the peer has paused takes none.
    """

    def __init__(self) -> None:
        self.open: dict[int, Stream] = {}
        self.ready: dict[int, Stream] = {}  # In the order of their turns.
        self.out = BytesWriter()
        self.send_window: i64 = frames.DEFAULT_WINDOW
        self.work: i64 = 0  # A count of the frames, sent or received, that have served a call.
        self.last_reset: i64 = 0  # The latest stream that we have reset.
        # Called when there is output, and then not again until `noticed` has been cleared.
        self.notify: Callable[[], None] | None = None
        self.noticed = False
        self._first_block = True
        # Within `take_output`, what precedes `out`. Large parts wait here, to be copied once.
        self._parts: list[bytes | memoryview] = []
        self._parts_size: i64 = 0

    def take_output(self) -> bytes:
        while self.can_send() and self._parts_size + len(self.out) < BURST_BYTES:
            stream = self.ready.pop(next(iter(self.ready)))
            stream.send_frame()
            self.schedule(stream)
        output, self.out = self.out.getvalue(), BytesWriter()
        if self._parts_size > 0:
            output = b"".join([*self._parts, output])
            self._parts, self._parts_size = [], 0
        return output

    def write_part(self, data: bytes, start: i64, stop: i64) -> None:
        if stop - start < _LARGE_PART:
            self.out.write(data[start:stop])
        else:
            self._parts += [self.out.getvalue(), memoryview(data)[start:stop]]
            self._parts_size += len(self.out) + stop - start
            self.out.truncate(0)

    def can_send(self) -> bool:
        """Whether there is queued data that flow control would let go."""
        return len(self.ready) > 0 and self.send_window > 0

    def schedule(self, stream: Stream) -> None:
        if stream.unsent and stream.send_window > 0:
            self.ready[stream.id] = stream
            self.wake()

    def wake(self) -> None:
        if not self.noticed and self.notify is not None:
            self.noticed = True
            self.notify()

    def write_head(self, length: i64, kind: i64, flags: i64, stream: i64) -> None:
        write_head(self.out, length, kind, flags, stream)
        self.wake()

    def write_number(self, kind: i64, stream: i64, number: i64) -> None:
        self.write_head(4, kind, 0, stream)
        write_u32_be(self.out, u32(number))

    def write_reset(self, stream: i64, code: i64) -> None:
        self.last_reset = max(self.last_reset, stream)
        self.write_number(frames.RST_STREAM, stream, code)

    def write_headers(self, stream: i64, block: bytes, flags: i64) -> None:
        if self._first_block:
            self._first_block, block = False, NO_TABLE + block
        self.work += 1
        kind: i64 = frames.HEADERS
        while len(block) > MAX_PAYLOAD:
            self.write_head(MAX_PAYLOAD, kind, flags, stream)
            self.out.write(block[:MAX_PAYLOAD])
            kind, flags, block = frames.CONTINUATION, 0, block[MAX_PAYLOAD:]
        self.write_head(len(block), kind, flags | END_HEADERS, stream)
        self.out.write(block)
