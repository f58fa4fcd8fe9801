# Compiled by mypyc.
"""One version of a table, without the families, rows and columns that a caller may not know of."""

from functools import partial
from typing import final

from msgspec.structs import replace

from ostraca.backend.data import Data, ReadRequest, WriteRequest
from ostraca.catalog.tables import FAMILY_ATTRIBUTE, TableEntry
from ostraca.model.errors import Error, PermissionDenied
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
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.names import AUTHORIZED_VIEWS
from ostraca.model.page import Page
from ostraca.model.ranges import EVERYTHING, intersect
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future, completed
from ostraca.service.access.rights import TableRights
from ostraca.service.access.view_subset import Subset
from ostraca.storage.filter.patterns import literal


@final
class TableView:
    """`view` names one of the table's authorized views, to narrow it further."""

    def __init__(self, real: TableEntry, rights: TableRights, view: str = "") -> None:
        self.real = real
        self.path: str = real.name
        self.name = self.path + (view and AUTHORIZED_VIEWS + view)
        self.rights = rights
        self.subset = subset = Subset(real.authorized_views[view], real.schema) if view else None
        self.reads_all = rights.read.whole and subset is None
        families = [f for f in real.schema.families if subset is None or f.name in subset.families]
        self.shown = real if rights.admin.whole else replace(real, authorized_views={})
        if view or not rights.see.whole:
            seen = {family.name for family in families if rights.see.has(family.name)}
            self.shown = _without_others(real, seen, view and AUTHORIZED_VIEWS + view)
        self.names = {family.id: family.name for family in families if rights.read.has(family.name)}
        pattern = "|".join(self.names.values()).replace(".", r"\.")
        self._readable: Filter = (
            PASS_ALL if rights.read.whole else FamilyRegex(pattern) if pattern else BlockAll()
        )
        if subset is not None:
            self._readable = subset.filter(list(self.names.values()))

    def read(self, data: Data, request: ReadRequest, context: Context) -> Future[Page]:
        """A page that holds no key or count of anything unreadable."""
        if self.reads_all:
            return data.read(request, context)
        request = request.with_filter(self._guarded(request.filter))
        if self.subset is not None:
            request.ranges = self.subset.narrow(request.ranges, request.reverse)
            if not request.ranges:
                return completed(Page(self.names))
        return data.read(request, context).then(partial(self._censor, data, request, context))

    def write(self, data: Data, rows: list[RowWrite], context: Context) -> Future[Written]:
        """A row that the caller's rights do not allow fails them all. As in Cloud Bigtable, one
        that is outside an authorized view fails alone."""
        self.rights.require_some(self.rights.write, "write right")
        self.real.refuse_if_derived("write to")
        if self.reads_all and self.rights.write.whole:
            return data.write(WriteRequest(self.real, rows), context)
        allowed: dict[int, RowWrite] = {}
        refused: dict[int, Error] = {}
        for index, row in enumerate(rows):
            self.rights.check_mutations([*row.mutations, *(row.otherwise or [])])
            try:
                allowed[index] = self._confined(row)
            except PermissionDenied as error:
                if self.subset is None:
                    raise
                refused[index] = error
        answer = partial(self._answer, list(allowed), refused)
        if refused and not allowed:
            return completed(answer(Written({})))
        return data.write(WriteRequest(self.real, list(allowed.values())), context).then(answer)

    def _answer(self, places: list[int], refused: dict[int, Error], written: Written) -> Written:
        written.families = self.names
        written.failures = refused | {places[n]: error for n, error in written.failures.items()}
        return written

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

    def _confined(self, row: RowWrite) -> RowWrite:
        """The write as it may be applied. Both branches of a condition must be allowed."""
        if self.reads_all or (row.predicate is None and self.subset is None):
            return row
        guarded = RowWrite(row.key, row.mutations)
        guarded.otherwise = row.otherwise
        if self.subset is not None:
            self.subset.check_key(row.key)
            guarded.mutations = self.subset.checked(row.mutations)
            guarded.otherwise = row.otherwise and self.subset.checked(row.otherwise)
        if row.predicate is not None:
            guarded.predicate = self._guarded(row.predicate)
        guarded.token = row.token
        guarded.refuse_expired = row.refuse_expired
        return guarded

    def _guarded(self, filter: Filter) -> Filter:
        """The caller's filter comes second, so no part of it is ever shown a hidden cell."""
        self.rights.require_some(self.rights.read, "read right")
        # The engine would answer differently for a hidden family and a missing one.
        for family in _named_families(filter):
            self.rights.require("read", family)
            if self.subset is not None:
                self.subset.require_family(family)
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


def _without_others(table: TableEntry, seen: set[str], suffix: str) -> TableEntry:
    families = [family for family in table.schema.families if family.name in seen]
    groups = sorted({0, *(family.group for family in families)})
    schema = replace(
        table.schema,
        families=tuple(replace(family, group=groups.index(family.group)) for family in families),
        groups=tuple(table.schema.groups[group] for group in groups),
        last_family_id=max([family.id for family in families], default=0),
    )
    kept = [FAMILY_ATTRIBUTE + family.name for family in families]
    attributes = {name: table.attributes[name] for name in kept if name in table.attributes}
    table = replace(table, dependents={}, view=None)
    name = table.name + suffix
    stream = None if suffix else table.stream and replace(table.stream, former=())
    shown = replace(table, name=name, schema=schema, attributes=attributes, stream=stream)
    return replace(shown, authorized_views={})
