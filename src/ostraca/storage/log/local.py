"""The commit log in a local folder."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ostraca.model.errors import DataDamaged, Error, OutcomeUnknown, StorageFailed
from ostraca.model.limits import KIB
from ostraca.runtime.world import World
from ostraca.storage.disk import Disk, refused
from ostraca.storage.log.segment import HEADER_SIZE, Segment, frame_header, read_frames

# Syncing bytes that are overwritten is faster than syncing ones that need new blocks, so zeros
# are written ahead of small frames.
_PADDING = bytes(256 * KIB)


class LogState(Struct, frozen=True):
    segments: tuple[Segment, ...] = ()
    position: int = 0  # Where the log goes on, unless its last segment is unsealed.


class LocalLog:
    """`save` must store a state durably. `replay` must be read to its end before any append.

    A segment is appended to only by the process that made it, and never after a failure.
    """

    name = "local"

    def __init__(
        self,
        disk: Disk,
        folder: Path,
        world: World,
        state: LogState,
        save: Callable[[LogState], None],
        segment_size: int,
    ) -> None:
        self.position = state.position
        self._disk = disk
        self._folder = folder
        self._world = world
        self._save = save
        self._segment_size = segment_size
        # Held to save a state, and to make a segment. Whoever takes both takes `_lock` first.
        self._saving = threading.RLock()
        self._released = -1  # No saved state may list a segment that ends by this position.
        self._lock = threading.Lock()  # Guards what follows.
        self._segments = list(state.segments)
        self._handle: int | None = None  # Of the last segment, while it is being appended to.
        self._offset = self._padded = 0
        self._marked = True

    def replay(self) -> Iterator[tuple[int, bytes]]:
        for index, segment in enumerate(self._segments):
            data = self._read(segment)
            self.position = segment.first
            for position, record in read_frames(segment, data):
                self.position = position + 1
                yield position, record
            self._segments[index] = replace(segment, end=self.position)

    def append(self, record: bytes) -> None:
        with self._lock:
            room = len(record) + 2 * HEADER_SIZE  # For the mark too.
            if self._handle is None or self._offset + room > self._segments[-1].size:
                self._start_segment(room)
            assert self._handle is not None
            header = frame_header(self._segments[-1], self.position, record)
            end = self._offset + len(header) + len(record)
            small = len(record) < len(_PADDING) // 8
            written = False
            try:
                if end > self._padded and small:
                    self._padded = min(end + len(_PADDING), self._segments[-1].size)
                    self._disk.write(self._handle, end, _PADDING[: self._padded - end])
                self._disk.write(self._handle, self._offset, header + record if small else header)
                if not small:  # A second call costs less than a copy.
                    self._disk.write(self._handle, self._offset + len(header), record)
                written = True
                self._disk.sync(self._handle)
            except OSError as error:
                raise self._give_up(error, written) from error
            self._offset = end
            self._marked = False
            self.position += 1

    def rest(self) -> None:
        """Vouch for the last record, so that damage to it is not taken for a torn write."""
        with self._lock, suppress(OSError):
            if self._handle is not None and not self._marked:
                self._marked = True
                mark = frame_header(self._segments[-1], self.position, b"")
                self._disk.write(self._handle, self._offset, mark)

    def bytes_from(self, position: int) -> int:
        with self._lock:
            sealed = (
                s.size for s in self._segments if (s.end or 0) > max(position, self._released)
            )
            return sum(sealed) + self._offset

    def release(self, position: int) -> None:
        """Appends go on meanwhile, unless they need a new segment."""
        with self._lock:
            if position >= self.position:
                self._seal()
            self._segments = _needed_from(self._released, self._segments)
            if _needed_from(position, self._segments) == self._segments:
                return
        with self._saving:
            position = max(position, self._released)
            kept = _needed_from(position, self._segments)
            self._save(LogState(tuple(kept), self.position))
            self._released = position
            with refused("list", self._folder):
                unneeded = set(self._disk.names(self._folder)) - {s.name for s in kept}
        for name in sorted(unneeded):
            if name.endswith(".log"):
                with refused("delete", self._folder / name):
                    self._disk.delete(self._folder / name)

    def state(self) -> LogState:
        return LogState(tuple(_needed_from(self._released, self._segments)), self.position)

    def close(self) -> None:
        with self._lock, suppress(Error):
            if self._handle is not None:
                self._seal()
                self._store(self._segments)

    def _read(self, segment: Segment) -> bytes:
        path = self._folder / segment.name
        with refused("read", path):
            try:
                handle = self._disk.open(path)
            except FileNotFoundError:
                raise DataDamaged(f"log segment {path} is missing. Run `ostraca check`") from None
            try:
                if segment.end is None:
                    self._disk.sync(handle)  # Its writer may have died before it could.
                return self._disk.read(handle, 0, self._disk.size(handle))
            finally:
                self._disk.close(handle)

    def _start_segment(self, room: int) -> None:
        """Segments grow for as long as writes keep filling them."""
        grown = min(4 * (self._offset + room), self._segment_size)
        self._seal()
        segment = Segment(self.position, self._world.new_id(), max(grown, room, len(_PADDING)))
        with self._saving, refused("create", self._folder / segment.name):
            handle = self._disk.create(self._folder / segment.name)
            try:
                self._disk.write(handle, segment.size - 1, b"\0")
                self._disk.sync(handle)
                self._disk.sync_folder(self._folder)
                self._store([*self._segments, segment])
            except BaseException:
                self._disk.close(handle)
                raise
        self._handle = handle

    def _seal(self) -> None:
        """Stop appending to the last segment. The next `_store` makes that durable."""
        if self._handle is None:
            return
        with suppress(OSError):
            self._disk.close(self._handle)
        self._segments[-1] = replace(self._segments[-1], end=self.position)
        self._handle = None
        self._offset = self._padded = 0

    def _store(self, segments: list[Segment]) -> None:
        with self._saving:
            segments = _needed_from(self._released, segments)
            self._save(LogState(tuple(segments), self.position))
            self._segments = segments

    def _give_up(self, error: OSError, written: bool) -> Error:
        """Seal the segment before the frame that failed, so that it is never replayed."""
        reason = f"cannot write the commit log in {self._folder}: {error.strerror}"
        self._seal()
        try:
            self._store(self._segments)
        except Error:
            if written:
                return OutcomeUnknown(reason)
        return StorageFailed(reason)


def _needed_from(position: int, segments: list[Segment]) -> list[Segment]:
    return [segment for segment in segments if segment.end is None or segment.end > position]
