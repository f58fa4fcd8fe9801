"""HyperLogLog++ sketches, which estimate a number of distinct values.

They are in Google's ZetaSketch format, so they merge with those of BigQuery and Beam.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import unpack_int

DEFAULT_PRECISION = 15


@contextmanager
def _checked() -> Iterator[None]:
    """The library meets some damaged input with a panic, which is no `Exception`."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise InvalidArgument(f"invalid or incompatible HLL++ sketch: {error}") from None


class Sketch:
    """Takes the type of its values, integers or byte strings, from the first that it gets."""

    def __init__(self, precision: int = DEFAULT_PRECISION) -> None:
        self._precision = precision
        self._state: Any = None

    def add(self, value: int | bytes | str) -> None:
        if self._state is None:
            from zetasketch_py import HyperLogLogPlusPlus

            kind: Any = int if isinstance(value, int) else bytes
            self._state = HyperLogLogPlusPlus(kind, self._precision, min(self._precision + 5, 25))
        try:
            self._state.add(value.encode() if isinstance(value, str) else value)
        except (TypeError, ValueError, RuntimeError):
            raise InvalidArgument("a sketch counts either integers or strings, not both") from None

    def merge(self, packed: bytes) -> None:
        """Empty bytes are an empty sketch."""
        if not packed:
            return
        from zetasketch_py import HyperLogLogPlusPlus

        with _checked():
            other = HyperLogLogPlusPlus.from_bytes(packed)
            other.result()  # Its registers are not looked at before this.
            if self._state is None:
                self._state = other
            else:
                self._state.merge(other)

    def estimate(self) -> int:
        return 0 if self._state is None else int(self._state.result())

    def packed(self) -> bytes:
        return b"" if self._state is None else bytes(self._state.to_bytes())


def estimate(packed: bytes) -> int:
    """The number of distinct values in a sketch."""
    sketch = Sketch()
    sketch.merge(packed)
    return sketch.estimate()


def sketch_of(values: Iterable[int | bytes | str]) -> bytes:
    sketch = Sketch()
    for value in values:
        sketch.add(value)
    return sketch.packed()


def add_to_sketch(packed: bytes, addition: bytes) -> bytes:
    """`addition` is another sketch or an integer in eight bytes, which no sketch is as short as."""
    sketch = Sketch()
    sketch.merge(packed)
    if len(addition) == 8:
        sketch.add(unpack_int(addition))
    else:
        sketch.merge(addition)
    return sketch.packed()
