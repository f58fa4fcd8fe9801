# Compiled by mypyc.
"""One version of a table, without the families that a caller may not know of."""

from functools import partial
from typing import Final, final

from msgspec.structs import replace

from ostraca.backend.data import Data, ReadRequest
from ostraca.catalog.records import TableEntry
from ostraca.model.filters import (
    KEYS_ONLY,
    PASS_ALL,
    BlockAll,
    Chain,
    ColumnRange,
    Condition,
    FamilyRegex,
    Filter,
    Interleave,
    chain,
)
from ostraca.model.mutations import RowWrite
from ostraca.model.page import Page
from ostraca.model.ranges import EVERYTHING, intersect
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future
from ostraca.service.access.rights import Families, TableRights
from ostraca.storage.filter.patterns import literal

# The start of the names of the table attributes that describe one family.
FAMILY_ATTRIBUTE: Final = "google.value_type."


@final
class TableView:
    def __init__(self, real: TableEntry, rights: TableRights) -> None:
        self.real = real
        self.rights = rights
        self.shown = real if rights.see.whole else _without_others(real, rights.see)
        families = real.schema.families
        self.names = {family.id: family.name for family in families if rights.read.has(family.name)}
        pattern = "|".join(self.names.values()).replace(".", r"\.")
        self._readable: Filter = (
            PASS_ALL if rights.read.whole else FamilyRegex(pattern) if pattern else BlockAll()
        )

    def read(self, data: Data, request: ReadRequest, context: Context) -> Future[Page]:
        """A page that holds no key or count of anything unreadable."""
        if self.rights.read.whole:
            return data.read(request, context)
        found = data.read(request.with_filter(self._guarded(request.filter)), context)
        return found.then(partial(self._censor, data, request, context))

    def _censor(
        self, data: Data, request: ReadRequest, context: Context, found: Page
    ) -> Page | Future[Page]:
        page = Page(self.names)
        page.keys, page.rows = found.keys, found.rows
        page.rows_seen, page.charged = len(found.keys), found.charged
        if found.keys:
            page.last_seen = found.keys[-1]
        if found.reached is None:
            return page
        if len(found.keys) >= request.limit:
            page.reached = page.last_seen if request.reverse else page.last_seen + b"\0"
            return page
        # There is no telling how long the hidden stretch is.
        return context.defer(
            partial(self._skip_hidden, data, request, context, found.reached, page)
        )

    def checked(self, row: RowWrite) -> RowWrite:
        """The write as it may be applied. Both branches of a condition must be allowed."""
        self.rights.check_mutations(row.mutations)
        if row.otherwise is not None:
            self.rights.check_mutations(row.otherwise)
        if row.predicate is None or self.rights.read.whole:
            return row
        guarded = RowWrite(row.key, row.mutations)
        guarded.predicate = self._guarded(row.predicate)
        guarded.otherwise = row.otherwise
        guarded.token = row.token
        guarded.refuse_expired = row.refuse_expired
        return guarded

    def _guarded(self, filter: Filter) -> Filter:
        """The caller's filter comes second, so no part of it is ever shown a hidden cell."""
        self.rights.require_some(self.rights.read, "read right")
        # The engine would answer differently for a hidden family and a missing one.
        for family in _named_families(filter):
            self.rights.require("read", family)
        if isinstance(filter, Chain) and len(filter.filters) > 1:
            return Chain((self._readable, *filter.filters))
        return chain(self._readable, filter)

    def _skip_hidden(
        self, data: Data, request: ReadRequest, context: Context, reached: bytes, page: Page
    ) -> Page:
        """Say where to go on from. The engine may have stopped at a row that must stay unknown."""
        keys, reverse = chain(self._readable, KEYS_ONLY), request.reverse
        rest = (EVERYTHING[0], reached) if reverse else (reached, EVERYTHING[1])
        while left := [part for each in request.ranges if (part := intersect(each, rest))]:
            probe = ReadRequest(self.real, left, keys, reverse, 1, request.budget)
            found = data.read(probe, context.waiting()).result()
            if found.keys:
                page.reached = found.keys[0] + b"\0" if reverse else found.keys[0]
            if found.keys or found.reached is None:
                break
            rest = (rest[0], found.reached) if reverse else (found.reached, rest[1])
        return page


def _named_families(filter: Filter) -> list[str]:
    names: list[str] = []
    left = [filter]
    while left:
        part = left.pop()
        if isinstance(part, Chain | Interleave):
            left += part.filters
        elif isinstance(part, Condition):
            left += [part.predicate, part.then, part.otherwise]
        elif isinstance(part, ColumnRange):
            names.append(part.family)
        elif isinstance(part, FamilyRegex) and (name := literal(part.pattern.encode())):
            names.append(name.decode(errors="replace"))
    return names


def _without_others(table: TableEntry, seen: Families) -> TableEntry:
    families = [family for family in table.schema.families if seen.has(family.name)]
    groups = sorted({0, *(family.group for family in families)})
    schema = replace(
        table.schema,
        families=tuple(replace(family, group=groups.index(family.group)) for family in families),
        groups=tuple(table.schema.groups[group] for group in groups),
        last_family_id=max([family.id for family in families], default=0),
    )
    kept = [FAMILY_ATTRIBUTE + family.name for family in families]
    attributes = {name: table.attributes[name] for name in kept if name in table.attributes}
    return replace(table, schema=schema, attributes=attributes)
