"""What the catalog needs of the store that holds it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

T = TypeVar("T")

# Of each key: its revision, or None for its absence. A lock may be known by its value instead.
Expected: TypeAlias = Mapping[str, int | bytes | None]

# etcd takes 128 steps and 1.5 MiB in a request. These leave room for three steps on each item.
_BATCH_ITEMS = 40
BATCH_BYTES = 400_000


class Stored(NamedTuple):
    value: bytes
    revision: int  # Differs after each write to the key.


class KeyValues(Protocol):
    """A small, durable, linearizable map. Thread-safe."""

    @property
    def format_level(self) -> int:
        """The highest that everyone who uses the map understands. It never falls."""

    def read(self, keys: Sequence[str]) -> list[Stored | None]:
        """Not as of one moment, if they are many."""

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        """Every key with `prefix`, in order, as of one moment."""

    def commit(self, expected: Expected, changes: Mapping[str, bytes | None]) -> None:
        """Make all `changes` if all is as `expected`, else raise `Conflict`. None removes a key."""

    def close(self) -> None: ...


def batches(items: Iterable[T], size: Callable[[T], int]) -> list[list[T]]:
    """The items in order, in groups that each fit a transaction. A large item goes alone."""
    groups: list[list[T]] = []
    total = 0
    for item in items:
        weight = size(item)
        if not groups or len(groups[-1]) == _BATCH_ITEMS or total + weight > BATCH_BYTES:
            groups.append([])
            total = 0
        groups[-1].append(item)
        total += weight
    return groups
