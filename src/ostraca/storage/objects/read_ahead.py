"""Decides how much of a file to fetch before it is asked for."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field

_FILES = 4096
# An SSTable's index of a section follows the section's blocks, so a scan jumps about a little.
_NEAR = 4
_GROWTH = 4


@dataclass
class _History:
    chunks: int
    # What was fetched last for each of the file's latest readers.
    windows: deque[range] = field(default_factory=lambda: deque(maxlen=2))


class ReadAhead:
    """A miss just past what was fetched last, on either side, is taken for a scan. Each further
    one fetches four times as much. Places are numbers of chunks. Not thread-safe."""

    def __init__(self) -> None:
        self._files: OrderedDict[str, _History] = OrderedDict()

    def note_size(self, name: str, chunks: int, fetched: range) -> None:
        """Nothing is read ahead in a file until this is known."""
        if name not in self._files:
            self._files[name] = _History(chunks)
            self._files[name].windows.append(fetched)
            if len(self._files) > _FILES:
                self._files.popitem(last=False)

    def window(self, name: str, missed: range, most: int) -> range:
        """The chunks that are worth having now, in the order of need."""
        if (history := self._files.get(name)) is None:
            return missed
        self._files.move_to_end(name)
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
            return order
        history.windows.append(missed)
        return missed
