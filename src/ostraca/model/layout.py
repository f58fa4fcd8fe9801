# Compiled by mypyc.
"""A schema in the form that per-cell code needs, and the checks of writes against it."""

from typing import Final, final

from mypy_extensions import i64

from ostraca.model.errors import FamilyNotFound, InvalidArgument
from ostraca.model.gc import Clause, clauses
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import (
    MAX_MUTATIONS,
    MAX_QUALIFIER_BYTES,
    MAX_VALUE_BYTES,
    MAX_WRITE_BYTES,
    MIN_TOKEN_BYTES,
    TOKEN_LIFETIME_MICROS,
)
from ostraca.model.mutations import (
    ADD,
    APPEND,
    DELETE_CELLS,
    DELETE_FAMILY,
    DELETE_ROW,
    INCREMENT,
    NOW,
    SET,
    Mutation,
    RowWrite,
)
from ostraca.model.packed_row import NOTE_FAMILY, TOKEN_FAMILY
from ostraca.model.schema import Schema


@final
class Expiries:
    """Every cell that was dropped for its age would be dropped at any time from `latest` on."""

    def __init__(self) -> None:
        self.latest: i64 = 0


@final
class FamilyLayout:
    def __init__(
        self,
        id: i64,
        name: str,
        group: i64,
        aggregate: str,
        gc: tuple[Clause, ...],
        expiries: Expiries,
    ) -> None:
        self.id = id
        self.name = name
        self.group = group
        self.aggregate = aggregate  # Empty for a plain family.
        self.gc: list[tuple[i64, i64]] = [(versions, age) for versions, age in gc]
        # Beyond this many newer versions, a cell's fate depends on its age alone.
        self.counted_versions: i64 = max([versions for versions, _ in gc], default=0)
        self.expires = any(age > 0 for _, age in gc)
        self._expiries = expiries

    def without_gc(self) -> "FamilyLayout":
        return FamilyLayout(self.id, self.name, self.group, self.aggregate, (), self._expiries)

    def excludes(self, newer: i64, timestamp: i64, now: i64) -> bool:
        """Whether the GC rule drops a cell that has `newer` versions above it.

        A rule that drops a cell drops every older cell of its column too.
        """
        for versions, age in self.gc:
            if newer >= versions and (age == 0 or timestamp < now - age):
                if age > 0 and timestamp + age >= self._expiries.latest:
                    self._expiries.latest = timestamp + age + 1
                return True
        return False


TOKENS: Final = FamilyLayout(TOKEN_FAMILY, "", 0, "", ((0, TOKEN_LIFETIME_MICROS),), Expiries())
NOTES: Final = FamilyLayout(NOTE_FAMILY, "", 0, "", (), Expiries())


@final
class Layout:
    """With `collect` off, no family has a GC rule."""

    def __init__(
        self, schema: Schema, collect: bool = True, expiries: Expiries | None = None
    ) -> None:
        expiries = expiries or Expiries()
        self.schema = schema
        self.hidden = [TOKENS]  # Families that no read sees.
        self.order = KEY_ORDERS[schema.key_order]
        self.tick: i64 = 1000 if schema.granularity == "millis" else 1
        self.groups: i64 = len(schema.groups)
        self.families = [
            FamilyLayout(
                f.id, f.name, f.group, f.aggregate or "", clauses(f.gc) if collect else (), expiries
            )
            for f in schema.families
        ]
        self.expires = any(family.expires for family in self.families)
        self.names = {family.id: family.name for family in schema.families}
        self._by_name = {family.name: family for family in self.families}

    def family(self, name: str) -> FamilyLayout:
        family = self._by_name.get(name)
        if family is None:
            raise FamilyNotFound.named(name)
        return family

    def check_shape(self, row: RowWrite) -> None:
        """The first stage of checks: those that hold for both branches of a condition."""
        if not row.mutations and not row.otherwise:
            raise InvalidArgument("No mutations provided: a write needs at least one")
        if row.token and not MIN_TOKEN_BYTES <= len(row.token) <= MAX_QUALIFIER_BYTES:
            raise InvalidArgument(
                f"an idempotency token has {MIN_TOKEN_BYTES} to {MAX_QUALIFIER_BYTES} bytes"
            )
        self._check_mutations(row.mutations)
        if row.otherwise is not None:
            self._check_mutations(row.otherwise)

    def check_schema(self, mutations: list[Mutation]) -> None:
        """The second stage, for mutations that are about to be applied."""
        settable: str | None = None
        for mutation in mutations:
            if mutation.kind == SET and mutation.family is settable:
                continue
            if mutation.kind != DELETE_ROW:
                self.target(mutation)
            if mutation.kind == SET:
                settable = mutation.family

    def target(self, mutation: Mutation) -> FamilyLayout:
        """The family that `mutation` changes, which must be of a type that allows it."""
        family = self.family(mutation.family)
        kind = mutation.kind
        if kind == ADD:
            if not family.aggregate:
                raise _mismatch(family, "is not an aggregate")
            if len(mutation.value) not in (0, 8) and family.aggregate != "hll":
                raise _mismatch(family, "takes 8-byte integers: in AddToCell, an int_value")
        elif family.aggregate and kind != DELETE_CELLS and kind != DELETE_FAMILY:
            raise _mismatch(
                family, f"is a {family.aggregate} aggregate, which can only be added to"
            )
        return family

    def _check_mutations(self, mutations: list[Mutation]) -> None:
        if len(mutations) > MAX_MUTATIONS:
            raise InvalidArgument(f"a write has at most {MAX_MUTATIONS} mutations")
        size: i64 = 0
        sound: i64 = 0  # The timestamp that was checked last.
        for mutation in mutations:
            kind = mutation.kind
            if not SET <= kind <= APPEND or (kind == INCREMENT and len(mutation.value) != 8):
                raise InvalidArgument("a mutation is malformed")
            if len(mutation.qualifier) > MAX_QUALIFIER_BYTES:
                raise _too_long("qualifier", mutation.qualifier, MAX_QUALIFIER_BYTES)
            check_value(mutation.value)
            size += len(mutation.qualifier) + len(mutation.value)
            if mutation.timestamp != sound and (kind != SET or mutation.timestamp != NOW):
                sound = mutation.timestamp
                self._check_timestamp(sound)
            if kind == DELETE_CELLS and mutation.end != 0:
                self._check_timestamp(mutation.end)
                if mutation.end < mutation.timestamp:
                    raise InvalidArgument("a time range must not end before it starts")
        if size > MAX_WRITE_BYTES:
            raise InvalidArgument(f"a write to one row has at most {MAX_WRITE_BYTES} bytes")

    def _check_timestamp(self, timestamp: i64) -> None:
        if timestamp < 0:
            raise InvalidArgument(f"a timestamp must not be negative: {timestamp}")
        if self.tick != 1 and timestamp % self.tick != 0:
            raise InvalidArgument(
                f"Timestamp granularity mismatch. Expected a multiple of {self.tick} "
                f"(millisecond granularity), but got {timestamp}"
            )


def check_value(value: bytes) -> None:
    if len(value) > MAX_VALUE_BYTES:
        raise _too_long("value", value, MAX_VALUE_BYTES)


def _too_long(what: str, data: bytes, limit: int) -> InvalidArgument:
    return InvalidArgument(f"a {what} has at most {limit} bytes, not {len(data)}")


def _mismatch(family: FamilyLayout, reason: str) -> InvalidArgument:
    return InvalidArgument(f"Column family type mismatch: {family.name!r} {reason}")
