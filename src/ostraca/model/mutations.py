# Compiled by mypyc.
"""Writes, and what they answer."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.errors import Error
from ostraca.model.filters import Filter

# Kinds of mutation, with the fields that each uses besides its family and qualifier.
SET: Final = 0  # timestamp, value
DELETE_CELLS: Final = 1  # timestamps from `timestamp` up to `end`, where 0 is no end
DELETE_FAMILY: Final = 2
DELETE_ROW: Final = 3
ADD: Final = 4  # timestamp, value (see `pack_int`) or a sketch; an empty value adds nothing
INCREMENT: Final = 5  # value (see `pack_int`)
APPEND: Final = 6  # value
# A change from another site, alone in its write: its time is `timestamp`, its origin `end`, and
# its packed change `value`. It fails the check of a write's shape, so no caller can send one.
ARRIVAL: Final = 7
_ACTIONS: Final = (
    "set", "delete_cells", "delete_family", "delete_row", "add", "increment", "append", "arrive",
)  # fmt: skip

# As the timestamp of a SET: the tablet's clock when the write commits.
NOW: Final = -1

_MUTATION_OVERHEAD: Final = 32


def pack_int(number: int) -> bytes:
    """A counter's stored form: eight bytes, big-endian, wrapping on overflow."""
    return (number & 0xFFFF_FFFF_FFFF_FFFF).to_bytes(8, "big")


def unpack_int(value: bytes) -> int:
    return int.from_bytes(value, "big", signed=True)


@final
@mypyc_attr(acyclic=True)
class Mutation:
    def __init__(
        self,
        kind: i64,
        family: str = "",
        qualifier: bytes = b"",
        timestamp: i64 = 0,
        value: bytes = b"",
        end: i64 = 0,
    ) -> None:
        self.kind = kind
        self.family = family
        self.qualifier = qualifier
        self.timestamp = timestamp
        self.value = value
        self.end = end

    @property
    def action(self) -> str:
        return _ACTIONS[self.kind]

    @property
    def column(self) -> bytes:
        return self.family.encode() + b":" + self.qualifier

    def __repr__(self) -> str:
        fields = (self.action, self.family, self.qualifier, self.timestamp, self.value, self.end)
        return f"Mutation{fields!r}"

    def __reduce__(self) -> tuple[object, ...]:
        fields = (self.kind, self.family, self.qualifier, self.timestamp, self.value, self.end)
        return (Mutation, fields)


@final
@mypyc_attr(acyclic=True)
class RowWrite:
    """Mutations of one row, applied in order, all or none."""

    def __init__(self, key: bytes, mutations: list[Mutation]) -> None:
        self.key = key  # In stored form.
        self.mutations = mutations
        # With a predicate, `mutations` apply if it yields a cell, and `otherwise` if not.
        self.predicate: Filter | None = None
        self.otherwise: list[Mutation] | None = None
        # A write with aggregates is skipped if the row has lately seen its token.
        self.token = b""
        # Whether to refuse a cell that its family's age limit has already expired.
        self.refuse_expired = False
        # Set by the engine: its deletes take only cells that a GC rule hides, if there are any.
        self.collects = False
        self.shape_checked = False  # Set by a parser that has done so, against the same table.

    def is_arrival(self) -> bool:
        return self.shape_checked and len(self.mutations) > 0 and self.mutations[0].kind == ARRIVAL

    def is_transactional(self) -> bool:
        """Whether it is a check-and-mutate, or has an increment or an append."""
        for mutation in self.mutations:
            if mutation.kind == INCREMENT or mutation.kind == APPEND:
                return True
        return self.predicate is not None

    def size(self) -> i64:
        """Roughly the bytes that it takes, in memory or in a message."""
        size = len(self.key) + _size_of(self.mutations)
        return size if self.otherwise is None else size + _size_of(self.otherwise)


def _size_of(mutations: list[Mutation]) -> i64:
    size: i64 = 0
    for mutation in mutations:
        size += len(mutation.qualifier) + len(mutation.value) + _MUTATION_OVERHEAD
    return size


@final
class Written:
    """The answer to a list of row writes. Rows that are not in `failures` are durable."""

    def __init__(self, families: dict[int, str]) -> None:
        self.families = families  # Names by id, for reading `changed`.
        self.failures: dict[int, Error] = {}  # By index in the list.
        # Of the last row: whether its predicate matched, and a packed row of the cells that its
        # increments and appends wrote.
        self.matched = False
        self.changed = b""

    def raise_first(self) -> "Written":
        if self.failures:
            raise self.failures[min(self.failures)]
        return self
