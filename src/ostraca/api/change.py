# Compiled by mypyc.
"""One entry of a change stream."""

from datetime import datetime, timedelta
from typing import final

from mypy_extensions import mypyc_attr

from ostraca.api.arguments import EPOCH
from ostraca.model.changes import (
    ChangePage,
    is_collection,
    key_of,
    mutations_of,
    position_after,
    time_of,
    touches,
)
from ostraca.model.key_orders import KeyOrder
from ostraca.model.mutations import Mutation
from ostraca.model.stream_tokens import to_token


@final
@mypyc_attr(acyclic=True)
class Change:
    """What one write did to one row. `table.mutate(change.key, change.mutations)` repeats it."""

    def __init__(
        self, key: bytes, position: bytes, packed: bytes, families: dict[int, str], stream: int
    ) -> None:
        self.key = key
        self.position = position
        self._packed = packed
        self._families = families
        self._stream = stream

    @property
    def mutations(self) -> list[Mutation]:
        return mutations_of(self._packed, self._families)

    @property
    def timestamp(self) -> int:
        """The time of its commit, in microseconds."""
        return time_of(self.position)

    @property
    def time(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.timestamp)

    @property
    def collected(self) -> bool:
        """Whether a GC rule made it, and no caller."""
        return is_collection(self._packed)

    @property
    def token(self) -> str:
        """As `since`, this goes on with the next change."""
        return to_token(self._stream, position_after(self.position))

    def __reduce__(self) -> tuple[object, ...]:
        return (Change, (self.key, self.position, self._packed, self._families, self._stream))

    def __repr__(self) -> str:
        return f"Change({self.key!r}, {self.timestamp}, {self.mutations!r})"


def changes_in(page: ChangePage, order: KeyOrder, prefix: bytes) -> list[Change]:
    """Of the rows with `prefix`, and not to families that have since been deleted."""
    changes: list[Change] = []
    for index, position in enumerate(page.positions):
        key, packed = order.decode(key_of(position)), page.changes[index]
        if key.startswith(prefix) and touches(packed, page.families):
            changes.append(Change(key, position, packed, page.families, page.stream))
    return changes
