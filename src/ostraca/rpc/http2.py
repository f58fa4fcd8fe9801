# Compiled by mypyc.
"""One side of an HTTP/2 connection, without I/O: bytes and the time go in, and bytes come out."""

import math
from typing import Final

from librt.strings import read_u16_be, read_u32_be, write_u16_be, write_u32_be
from mypy_extensions import i64, u16, u32

from ostraca.rpc import frames
from ostraca.rpc.frames import (
    ACK,
    END_HEADERS,
    END_STREAM,
    FLOW_CONTROL_ERROR,
    FRAME_SIZE_ERROR,
    HEAD_BYTES,
    MAX_31_BITS,
    ProtocolError,
    read_31_bits,
)
from ostraca.rpc.headers import Field, HeaderDecoder
from ostraca.rpc.streams import SMALL_FRAME, Multiplexer, Stream

NEVER: Final = math.inf
MAX_BLOCK_BYTES: Final = 64 * 1024  # Of one block of headers, as it travels.

# Each stream has a window of its own, so the connection's need never hold any of them up.
_CONNECTION_WINDOW: Final = 1 << 30
_SHORTEST_TICK: Final = 0.005
_CALLS_PER_TURN: Final = 64
_JOINED_BYTES: Final = HEAD_BYTES + frames.MAX_PAYLOAD

# Pings, resets, settings and all other frames that bring a call no further draw on a credit.
# Time and real work restore it, and a peer that has used it up is taken to be flooding.
_MAX_CREDIT: Final = 10_000
_CREDIT_PER_SECOND: Final = 1000
_CREDIT_PER_WORK: Final = 8


class Http2:
    """Only clients open streams. A subclass for each side says what they are for."""

    def __init__(self, is_client: bool, window: i64, settings: dict[int, int], now: float) -> None:
        """`window` is how much the peer may send on a new stream."""
        self.streams = Multiplexer()
        self.now = now  # As of the latest `receive` or `tick`.
        self.heard = now
        self.alarm = NEVER  # When `tick` is due.
        self.established = False  # Whether the peer's settings have come.
        self.draining = False  # Whether the streams that are open are the last.
        self.behind = False  # Whether `receive` has left frames for its next turn.
        self.failure = ""  # Why the connection has ended, if it has.
        self.last_stream: i64 = 0
        self.max_streams: i64 = MAX_31_BITS  # That the peer allows.
        self._is_client = is_client
        self._preface = b"" if is_client else frames.PREFACE  # What is still to come of it.
        self._unread = b""  # Part of a frame, or all that is left for the next turn.
        self._decoder = HeaderDecoder()
        # Headers that are to be continued: their stream, their first frame's flags, their start.
        self._block_stream: i64 = 0
        self._block_flags: i64 = 0
        self._block = b""
        self._our_window = window
        self._peer_window: i64 = frames.DEFAULT_WINDOW
        self._received: i64 = 0  # Since the connection's window was last restored.
        self._credit: i64 = _MAX_CREDIT
        self._credited = now
        self._greet({frames.INITIAL_WINDOW_SIZE: window, **settings})

    def on_request(self, id: i64, fields: list[Field], ended: bool) -> None:
        """The peer has opened a stream, which is to be given to `add` or refused."""

    def on_settings(self) -> None:
        """The peer's settings have changed."""

    def on_goaway(self, last_stream: i64) -> None:
        """The peer will not act on any later stream of ours."""

    def on_ping(self, payload: bytes) -> None:
        self.pong(payload)

    def on_pong(self) -> None:
        """The peer has answered a ping."""

    def on_tick(self, now: float) -> float:
        """When the connection itself next wants to hear the time."""
        return NEVER

    def receive(self, data: bytes, now: float) -> None:
        self.now = self.heard = now
        self.behind = False
        if self.failure:
            return
        try:
            unread = self._unread
            at: i64 = 0
            if len(unread) > 0 and len(data) > _JOINED_BYTES:  # Only a split frame is copied.
                at = self._read_frames(unread + data[:_JOINED_BYTES], 0) - len(unread)
                if at < 0:
                    data, at = unread[at:] + data, 0
            elif len(unread) > 0:
                data = unread + data
            if not self.behind:
                at = self._read_frames(data, at)
            self._unread = b"" if self.failure else data[at:]
        except ProtocolError as error:
            self.abort(str(error), error.code)

    def tick(self, now: float) -> None:
        self.now, self.alarm = now, NEVER
        due = self.on_tick(now)
        for stream in list(self.streams.open.values()):
            if not stream.closed:
                due = min(due, stream.on_tick(now))
        self.set_alarm(max(due, now + _SHORTEST_TICK))

    def set_alarm(self, when: float) -> None:
        if when < self.alarm:
            self.alarm = when

    def finished(self) -> bool:
        """Whether the socket may close, once the output has left."""
        return self.draining and len(self.streams.open) == 0

    def add(self, stream: Stream, id: i64) -> None:
        stream.id = id
        stream.send_window, stream.receive_window = self._peer_window, self._our_window
        self.streams.open[id] = stream

    def ping(self) -> None:
        self.streams.write_head(8, frames.PING, 0, 0)
        self.streams.out.write(bytes(8))

    def pong(self, payload: bytes) -> None:
        self.streams.write_head(8, frames.PING, ACK, 0)
        self.streams.out.write(payload)

    def send_goaway(self, last_stream: i64, code: i64, reason: str = "") -> None:
        text = reason.encode()
        self.streams.write_head(8 + len(text), frames.GOAWAY, 0, 0)
        write_u32_be(self.streams.out, u32(last_stream))
        write_u32_be(self.streams.out, u32(code))
        self.streams.out.write(text)

    def abort(self, reason: str, code: i64 = frames.CANCEL) -> None:
        """End every stream now. The peer is told why, if the socket still works."""
        if not self.failure:
            self.failure, self.draining, self._unread = reason, True, b""
            self.behind = False
            self.send_goaway(0 if self._is_client else self.last_stream, code, reason)
            for stream in list(self.streams.open.values()):
                stream.close(frames.CANCEL)

    def spend_credit(self) -> None:
        self._credit -= 1
        if self._credit < 0:
            earned = int((self.now - self._credited) * _CREDIT_PER_SECOND)
            self._credit = min(earned + self.streams.work * _CREDIT_PER_WORK, _MAX_CREDIT) - 1
            self._credited, self.streams.work = self.now, 0
            if self._credit < _CREDIT_PER_SECOND:
                raise ProtocolError("too many frames serve no call", frames.ENHANCE_YOUR_CALM)

    def _greet(self, settings: dict[int, int]) -> None:
        streams = self.streams
        if self._is_client:
            streams.out.write(frames.PREFACE)
        streams.write_head(6 * len(settings), frames.SETTINGS, 0, 0)
        for setting, value in settings.items():
            write_u16_be(streams.out, u16(setting))
            write_u32_be(streams.out, u32(value))
        streams.write_number(frames.WINDOW_UPDATE, 0, _CONNECTION_WINDOW - frames.DEFAULT_WINDOW)

    def _read_frames(self, data: bytes, at: i64) -> i64:
        """Returns how far it has read."""
        if at == 0 and not self.established:
            at = self._read_preface(data)
        calls: i64 = 0
        while len(data) - at >= HEAD_BYTES and not self.failure:
            first = i64(read_u32_be(data, at))
            length, kind = first >> 8, first & 0xFF
            if length > frames.MAX_PAYLOAD:
                raise ProtocolError("a frame is too long", FRAME_SIZE_ERROR)
            start = at + HEAD_BYTES
            stop = start + length
            if stop > len(data):
                break
            flags: i64 = data[at + 4]
            id = read_31_bits(data, at + 5)
            if self._block_stream or kind == frames.CONTINUATION:
                self._read_continuation(kind, flags, id, data[start:stop])
            elif kind == frames.DATA:
                self._read_data(flags, id, data, start, stop)
            elif kind == frames.HEADERS:
                calls += 1
                if calls > _CALLS_PER_TURN and not self._is_client:
                    self.behind = True
                    break
                self._read_headers(flags, id, data, start, stop)
            else:
                self.spend_credit()
                self._read_control(kind, flags, id, data[start:stop])
            at = stop
        return at

    def _read_preface(self, data: bytes) -> i64:
        """Returns how much of `data` it takes."""
        size: i64 = min(len(self._preface), len(data))
        if data[:size] != self._preface[:size]:
            raise ProtocolError("this port serves gRPC, over HTTP/2")
        self._preface = self._preface[size:]
        if len(data) - size >= HEAD_BYTES and (data[size + 3] != frames.SETTINGS or data[size + 4]):
            spoken = "HTTP/1" if data.startswith(b"HTTP/1") else "something else"
            raise ProtocolError(f"it speaks {spoken}, not HTTP/2")
        return size

    def _read_data(self, flags: i64, id: i64, data: bytes, start: i64, stop: i64) -> None:
        length = stop - start
        self._received += length
        if self._received >= _CONNECTION_WINDOW // 2:
            self.streams.write_number(frames.WINDOW_UPDATE, 0, self._received)
            self._received = 0
        if flags & frames.PADDED:
            start, stop = start + 1, _before_padding(data, start, stop)
        stream = self._stream(id)
        if stream is None or stream.remote_ended:
            self._refuse(stream, id, frames.STREAM_CLOSED)
        elif length > stream.receive_window:
            self._refuse(stream, id, FLOW_CONTROL_ERROR)
        else:
            if stop - start >= SMALL_FRAME:
                self.streams.work += 1
            elif not flags & END_STREAM:
                self.spend_credit()
            stream.receive_window -= length
            stream.remote_ended = flags & END_STREAM != 0
            stream.on_data(data, start, stop)

    def _read_headers(self, flags: i64, id: i64, data: bytes, start: i64, stop: i64) -> None:
        if not id & 1:
            raise ProtocolError("headers are on a stream that no client has opened")
        if flags & frames.PADDED:
            start, stop = start + 1, _before_padding(data, start, stop)
        if flags & frames.PRIORITIZED:
            _check_priority(id, data[start : min(start + 5, stop)])
            start += 5
        if flags & END_HEADERS:
            self._deliver_headers(flags, id, self._decoder.decode(data, start, stop))
        else:
            self._block_stream, self._block_flags, self._block = id, flags, data[start:stop]

    def _read_continuation(self, kind: i64, flags: i64, id: i64, payload: bytes) -> None:
        if kind != frames.CONTINUATION or id == 0 or id != self._block_stream:
            raise ProtocolError("a block of headers is interrupted, or has no start")
        self.spend_credit()
        block = self._block = self._block + payload
        if len(block) > MAX_BLOCK_BYTES:
            raise ProtocolError("a block of headers is too long", frames.ENHANCE_YOUR_CALM)
        if flags & END_HEADERS:
            self._block_stream, self._block = 0, b""
            self._deliver_headers(self._block_flags, id, self._decoder.decode(block, 0, len(block)))

    def _deliver_headers(self, flags: i64, id: i64, fields: list[Field]) -> None:
        ended = flags & END_STREAM != 0
        if id > self.last_stream and not self._is_client:
            self.last_stream = id
            self.on_request(id, fields, ended)
            return
        stream = self._stream(id)
        if stream is None and self._is_misuse(id):
            raise ProtocolError("headers are on a stream that has closed", frames.STREAM_CLOSED)
        if stream is None or stream.remote_ended:
            self._refuse(stream, id, frames.STREAM_CLOSED)
        else:
            stream.remote_ended = ended
            stream.on_headers(fields)

    def _read_control(self, kind: i64, flags: i64, id: i64, payload: bytes) -> None:
        if kind == frames.WINDOW_UPDATE:
            _check_size(len(payload) == 4)
            self._read_window_update(id, read_31_bits(payload, 0))
        elif kind == frames.RST_STREAM:
            _check_size(len(payload) == 4)
            if (stream := self._stream(id)) is not None:
                stream.close(i64(read_u32_be(payload, 0)))
        elif kind == frames.PRIORITY:
            _check_priority(id, payload)
        elif kind == frames.PUSH_PROMISE:
            raise ProtocolError("nothing may be pushed")
        elif id and kind <= frames.GOAWAY:
            raise ProtocolError("a frame for the whole connection is on a stream")
        elif kind == frames.SETTINGS:
            _check_size(len(payload) == 0 if flags & ACK else len(payload) % 6 == 0)
            if not flags & ACK:
                self._read_settings(payload)
        elif kind == frames.PING:
            _check_size(len(payload) == 8)
            if flags & ACK:
                self.on_pong()
            else:
                self.on_ping(payload)
        elif kind == frames.GOAWAY:
            _check_size(len(payload) >= 8)
            self.on_goaway(read_31_bits(payload, 0))

    def _read_window_update(self, id: i64, more: i64) -> None:
        if id == 0:
            self.streams.send_window += more
            if more == 0:
                raise ProtocolError("a window is opened by nothing")
            if self.streams.send_window > MAX_31_BITS:
                raise ProtocolError("a window is too large", FLOW_CONTROL_ERROR)
        elif (stream := self._stream(id)) is not None:
            stream.send_window += more
            if more == 0 or stream.send_window > MAX_31_BITS:
                stream.reset(FLOW_CONTROL_ERROR if more else frames.PROTOCOL_ERROR)
            self.streams.schedule(stream)

    def _read_settings(self, payload: bytes) -> None:
        window = self._peer_window
        for at in range(0, len(payload), 6):
            setting, value = i64(read_u16_be(payload, at)), i64(read_u32_be(payload, at + 2))
            if setting == frames.INITIAL_WINDOW_SIZE:
                if value > MAX_31_BITS:
                    raise ProtocolError("a window is too large", FLOW_CONTROL_ERROR)
                window = value
            elif setting == frames.MAX_CONCURRENT_STREAMS:
                self.max_streams = value
            elif (setting == frames.ENABLE_PUSH and value > 1) or (
                setting == frames.MAX_FRAME_SIZE and not frames.MAX_PAYLOAD <= value < 1 << 24
            ):
                raise ProtocolError(f"setting {setting} cannot be {value}")
        if window != self._peer_window:
            self._shift_windows(window - self._peer_window)
        self.established = True
        self.streams.write_head(0, frames.SETTINGS, ACK, 0)
        self.on_settings()

    def _shift_windows(self, change: i64) -> None:
        self._peer_window += change
        for stream in self.streams.open.values():
            self.spend_credit()
            stream.send_window += change
            if stream.send_window > MAX_31_BITS:
                raise ProtocolError("a window is too large", FLOW_CONTROL_ERROR)
            self.streams.schedule(stream)

    def _stream(self, id: i64) -> Stream | None:
        """None if it has closed."""
        if id > self.last_stream or not id & 1:
            raise ProtocolError("a frame is on a stream that has not been opened")
        return self.streams.open.get(id)

    def _refuse(self, stream: Stream | None, id: i64, code: i64) -> None:
        self.spend_credit()
        if stream is not None:
            stream.reset(code)
        elif self._is_misuse(id):
            self.streams.write_reset(id, code)

    def _is_misuse(self, closed_stream: i64) -> bool:
        """Frames that may have crossed a reset are dropped. To nginx, a second one is a fault."""
        return not self._is_client and closed_stream > self.streams.last_reset


def _before_padding(data: bytes, start: i64, stop: i64) -> i64:
    if start == stop or data[start] >= stop - start:
        raise ProtocolError("a frame is shorter than its padding")
    return stop - data[start]


def _check_priority(id: i64, priority: bytes) -> None:
    """Priorities are otherwise ignored."""
    _check_size(len(priority) == 5)
    if id == 0 or read_31_bits(priority, 0) == id:
        raise ProtocolError("a priority is for no stream, or depends on its own")


def _check_size(fits: bool) -> None:
    if not fits:
        raise ProtocolError("a frame has the wrong length for its kind", FRAME_SIZE_ERROR)
