"""Decides how much of which files to fetch before it is asked for."""

from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

_FILES = 4096
# An SSTable's index of a section follows the section's blocks, so a scan jumps about a little.
_NEAR = 4
_GROWTH = 4


@dataclass
class _History:
    chunks: int
    # What was fetched last for each of the file's latest readers.
    windows: deque[range] = field(default_factory=lambda: deque(maxlen=2))
    next: str = ""  # The file that a scan would come to after this one.
    inherited: int = 0  # The size of the window with which a scan came to this file's edge.


class ReadAhead:
    """A miss just past what was fetched last, on either side, is taken for a scan. Each further
    one fetches four times as much, also in the files that follow. Places are numbers of chunks.
    Not thread-safe."""

    def __init__(self) -> None:
        self._files: OrderedDict[str, _History] = OrderedDict()

    def note_size(self, name: str, chunks: int, fetched: range) -> None:
        """Nothing is read ahead in a file until this is known."""
        if name not in self._files:
            self._history(name, chunks).windows.append(fetched)

    def note_order(self, files: Sequence[tuple[str, int]]) -> None:
        """Names and sizes, in the order in which a scan would read them."""
        histories = [(name, self._history(name, chunks)) for name, chunks in files]
        for (_, history), (name, _) in pairwise(histories):
            history.next = name

    def windows(self, name: str, missed: range, most: int) -> list[tuple[str, range]]:
        """The chunks that are worth having now, in the order of need."""
        if (history := self._files.get(name)) is None:
            return []
        self._files.move_to_end(name)
        inherited, history.inherited = history.inherited, 0
        if inherited and history.chunks <= most:
            return self._whole_files(name, min(max(_GROWTH * inherited, history.chunks), most))
        for last in reversed(history.windows):
            size = max(len(missed), min(_GROWTH * len(last), most))
            if last.stop <= missed.start <= last.stop + _NEAR:
                stop = min(missed.start + size, history.chunks)
                window = order = range(last.stop, max(stop, missed.stop))
            elif last.start - _NEAR <= missed.stop <= last.start:
                window = range(max(missed.stop - size, 0), last.start)
                order = window[::-1]
            else:
                continue
            history.windows.remove(last)
            history.windows.append(window)
            if size > _NEAR and order[-1] in (0, history.chunks - 1):
                self._hand_on(history.next, size)
            return [(name, order)]
        history.windows.append(missed)
        return []

    def _whole_files(self, name: str, size: int) -> list[tuple[str, range]]:
        windows, left = [], size
        while (history := self._files.get(name)) and history.chunks <= left:
            windows.append((name, range(history.chunks)))
            name, left = history.next, left - history.chunks
        self._hand_on(name, size)
        return windows

    def _hand_on(self, name: str, size: int) -> None:
        if history := self._files.get(name):
            history.inherited = size

    def _history(self, name: str, chunks: int) -> _History:
        history = self._files.setdefault(name, _History(chunks))
        self._files.move_to_end(name)
        if len(self._files) > _FILES:
            self._files.popitem(last=False)
        return history
