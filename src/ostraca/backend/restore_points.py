"""Restoring a table to a moment: a snapshot from before it, and the changes from there on."""

from collections.abc import Iterator
from contextlib import suppress
from secrets import token_hex

from ostraca.backend.data import WriteRequest
from ostraca.backend.interface import Backend
from ostraca.backend.streams import ChangePager, ChangesRequest
from ostraca.catalog.tables import Snapshot, TableChange, TableEntry
from ostraca.model.changes import LATEST, ChangePage, key_of, mutations_of, position_at
from ostraca.model.display import show_time
from ostraca.model.errors import AlreadyExists, Error, FailedPrecondition, TableNotFound
from ostraca.model.layout import Layout
from ostraca.model.limits import MAX_MUTATIONS
from ostraca.model.mutations import ADD, DELETE_CELLS, SET, Mutation, RowWrite
from ostraca.model.names import split_table_path, table_path
from ostraca.model.ranges import EVERYTHING, KeyRange, subtract
from ostraca.model.schema import AddFamily, DropFamily, FamilySchema, SetGcRule, SetGroup
from ostraca.runtime.context import BLOCKING

HISTORY = "history/"


def base_name(table: TableEntry, start: int | None = None) -> str:
    """Of a snapshot that is replayed from `start`, or else the prefix of all the table's."""
    prefix = f"{HISTORY}{table.name}/{table.stream_id:016x}/"
    return prefix if start is None else f"{prefix}{start:016x}"


def replay_start(base: Snapshot) -> int:
    return int(base.name[-16:], 16)


def restore_to_moment(
    backend: Backend, name: str, new_name: str, moment: int, bounds: KeyRange
) -> TableEntry:
    """Make a table of the rows within `bounds` as they were just before the commit time `moment`.

    It gets its name only once it is whole.
    """
    admin = backend.admin
    table = admin.describe(name)
    base = _base_for(backend, table, moment)
    assert table.stream is not None
    with suppress(TableNotFound):
        raise AlreadyExists(f"table {admin.describe(new_name).short_name!r} already exists")
    families = _families_at(table, moment)
    instance, short = split_table_path(new_name)
    draft_name = table_path(instance, f"{short[:30]}-restoring-{token_hex(3)}")
    changes = list(_replay_schema(base.table, table, families))
    draft = backend.backups.restore_snapshot(base.name, draft_name, changes)
    try:
        for outside in subtract(EVERYTHING, bounds):
            admin.drop_range(draft, outside)
        start = position_at(replay_start(base))
        request = ChangesRequest(table, [bounds], start, table.stream.token_id, moment)
        pager, layout = ChangePager(backend.streams, request), Layout(draft.schema)
        names = {family.id: family.name for family in families}
        while not pager.done():
            if rows := list(_writes(pager.next(), names, layout)):
                backend.data.write(WriteRequest(draft, rows), BLOCKING).result().raise_first()
        admin.alter_table(draft_name, [SetGcRule(family.name, family.gc) for family in families])
        return admin.rename_table(draft_name, new_name)
    except BaseException:
        with suppress(Error):
            admin.delete_table(draft_name, purge=True)
        raise


def _base_for(backend: Backend, table: TableEntry, moment: int) -> Snapshot:
    name = table.short_name
    if table.stream is None or not table.stream.restorable:
        raise FailedPrecondition(
            f"table {name!r} cannot be restored to a moment: it has no restorable change stream"
        )
    latest = ChangesRequest(table, [EVERYTHING], LATEST, table.stream.token_id)
    now = backend.streams.read(latest, BLOCKING).result().head
    if moment > now:
        raise FailedPrecondition(f"{show_time(moment)} is in the future: it is {show_time(now)}")
    bases = backend.backups.snapshots(base_name(table))
    if usable := [base for base in bases if base.created <= moment]:
        return usable[-1]
    if not bases:
        raise FailedPrecondition(
            f"table {name!r} has no snapshot to restore from yet, or none that you may use"
        )
    raise FailedPrecondition(
        f"table {name!r} can be restored to {show_time(min(base.created for base in bases))} or "
        f"later, not to {show_time(moment)}"
    )


def _families_at(table: TableEntry, moment: int) -> list[FamilySchema]:
    """With the GC rules that they had then. Those that were added later are among them."""
    assert table.stream is not None
    found: dict[str, FamilySchema] = {}
    former = [each.family for each in table.stream.former if each.until >= moment]
    for family in (*former, *table.schema.families):
        found.setdefault(family.name, family)
    return sorted(found.values(), key=lambda family: family.id)


def _replay_schema(
    base: TableEntry, table: TableEntry, families: list[FamilySchema]
) -> Iterator[TableChange]:
    """No GC rule may act during a replay: what they did is in the stream."""
    wanted, present = {each.id for each in families}, {each.id for each in base.schema.families}
    yield from map(SetGroup, table.schema.groups)
    for family in base.schema.families:
        yield SetGcRule(family.name, None) if family.id in wanted else DropFamily(family.name)
    for family in families:
        if family.id not in present:
            group = table.schema.groups[family.group].name
            yield AddFamily(family.name, None, family.aggregate, group)


def _writes(page: ChangePage, names: dict[int, str], layout: Layout) -> Iterator[RowWrite]:
    """A base may have some of the changes already, so each of these must be safe to repeat."""
    for position, change in zip(page.positions, page.changes, strict=True):
        mutations = []
        for each in mutations_of(change, names, totals=True):
            if each.kind == SET and layout.family(each.family).aggregate:
                cell = (each.family, each.qualifier, each.timestamp)
                mutations.append(Mutation(DELETE_CELLS, *cell, end=each.timestamp + layout.tick))
                each.kind = ADD
            mutations.append(each)
        for first in range(0, len(mutations), MAX_MUTATIONS):
            yield RowWrite(key_of(position), mutations[first : first + MAX_MUTATIONS])
