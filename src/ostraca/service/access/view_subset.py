# Compiled by mypyc.
"""The rows and columns of an authorized view, in the forms that reads and writes need."""

from bisect import bisect_right
from typing import final

from ostraca.backend.admin import TabletStatus
from ostraca.model.authorized_views import AuthorizedView
from ostraca.model.errors import PermissionDenied
from ostraca.model.escapes import escape
from ostraca.model.filters import (
    PASS_ALL,
    ColumnRange,
    Condition,
    Filter,
    KeyPrefix,
    chain,
    interleave,
)
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.mutations import DELETE_FAMILY, DELETE_ROW, Mutation
from ostraca.model.ranges import EVERYTHING, KeyRange, before_end, contains, intersect, union
from ostraca.model.schema import Schema


@final
class Subset:
    """A refusal depends on the view's definition and the schema, never on what is stored."""

    def __init__(self, view: AuthorizedView, schema: Schema) -> None:
        self._view = view
        self._order = order = KEY_ORDERS[schema.key_order]
        self._all_families = [family.name for family in schema.families]
        self._ranges = union([order.cover(p) if p else EVERYTHING for p in view.row_prefixes])
        self._starts = [start for start, _ in self._ranges]
        self.families = [name for name in self._all_families if name in view.families]

    def filter(self, families: list[str]) -> Filter:
        """Passes the view's cells of these families, in the rows of `narrow`."""
        columns = interleave(
            *[
                ColumnRange(name, start, end or None)
                for name in families
                for start, end in self._view.families[name].ranges()
            ]
        )
        if self._order.exact_prefixes:
            return columns
        keys = interleave(*[KeyPrefix(prefix) for prefix in self._view.row_prefixes])
        return chain(Condition(keys, PASS_ALL), columns)

    def narrow(self, ranges: list[KeyRange], reverse: bool) -> list[KeyRange]:
        """Keeps their reading order."""
        parts: list[KeyRange] = []
        for asked in ranges[::-1] if reverse else ranges:
            for index in range(max(bisect_right(self._starts, asked[0]) - 1, 0), len(self._starts)):
                if not before_end(self._starts[index], asked[1]):
                    break
                if part := intersect(asked, self._ranges[index]):
                    parts.append(part)
        return parts[::-1] if reverse else parts

    def stretches(self, tablets: list[TabletStatus]) -> list[TabletStatus]:
        """The view's ranges, cut where users have split the table. Other splits are row keys."""
        splits = [tablet.start for tablet in tablets if tablet.fixed_start]
        parts: list[KeyRange] = []
        for start, end in self._ranges:
            for split in splits:
                if split != start and contains((start, end), split):
                    parts.append((start, split))
                    start = split
            parts.append((start, end))
        return [TabletStatus(start, end, 0, 0) for start, end in parts]

    def check_key(self, stored: bytes) -> None:
        if not self._order.decode(stored).startswith(self._view.row_prefixes):
            raise _outside("the row")

    def require_family(self, name: str) -> None:
        if name not in self._view.families:
            raise _outside(f"family {name[:100]!r}")

    def checked(self, mutations: list[Mutation]) -> list[Mutation]:
        """A row's deletion names its families, so that it spares one that is being added."""
        allowed: list[Mutation] = []
        whole_rows = [Mutation(DELETE_FAMILY, name) for name in self._all_families]
        for mutation in mutations:
            if mutation.kind == DELETE_ROW:
                if not all(self._has_whole(name) for name in self._all_families):
                    raise _outside("a part of the row")
                allowed = whole_rows.copy()  # It undoes all that came before it.
                continue
            self.require_family(mutation.family)
            if mutation.kind == DELETE_FAMILY:
                if not self._has_whole(mutation.family):
                    raise _outside(f"a part of family {mutation.family!r}")
            elif not self._view.families[mutation.family].has(mutation.qualifier):
                raise _outside(f"column '{mutation.family}:{escape(mutation.qualifier[:100])}'")
            allowed.append(mutation)
        return allowed

    def _has_whole(self, family: str) -> bool:
        return family in self._view.families and b"" in self._view.families[family].prefixes


def _outside(what: str) -> PermissionDenied:
    return PermissionDenied(f"{what} is outside the Authorized View")
