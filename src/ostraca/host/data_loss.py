"""What a repair does about everything that follows a table whose data it has lost."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.runtime.world import World


def reset_followers(
    catalog: Catalog, world: World, lost_rows: Collection[int], lost_changes: Collection[int] = ()
) -> list[str]:
    """Views, other sites and readers of a stream learn of a table only through its changes, and a
    loss is not one. So each is made to start over. Returns what was done, in words for the user.

    `lost_rows` has the ids of tables, and `lost_changes` those of streams. Nobody may be serving
    the catalog. Its unreadable records are passed over, so that they stop no repair.
    """
    tables = {table.name: table for table in catalog.scan_readable(TableEntry)[0]}
    tablets = defaultdict(list)
    for tablet in catalog.scan_readable(TabletEntry)[0]:
        tablets[tablet.table].append(tablet)
    done: list[str] = []
    for table in tables.values():
        if (view := table.view) and (state := tables.get(view.state)):
            source = tables.get(view.source, table)
            if any(each.id in lost_rows for each in (table, state, source)):
                for part in (replace(table, view=replace(view, filled=False)), state):
                    _empty(catalog, world, part, tablets[part.id])
                done.append(
                    f"The view or index {table.name} is emptied. It fills again while the database "
                    "is open, and cannot be read until then: `ostraca view wait` waits for that"
                )
        elif table.id in lost_rows or table.stream_id in lost_changes:
            done += _reset_readers(catalog, world, table, table.id in lost_rows)
    return done


def _empty(catalog: Catalog, world: World, table: TableEntry, tablets: list[TabletEntry]) -> None:
    """A scan would not mend a view that disagrees with its state. Under a new id, a table also
    gets nothing back from the log."""
    id = world.new_id()
    for tablet in tablets:
        catalog.change([tablet], [replace(tablet, table=id, files=())])
    catalog.put(replace(table, id=id, created=world.micros(), version=table.version + 1))


def _reset_readers(
    catalog: Catalog, world: World, table: TableEntry, lost_rows: bool
) -> Iterator[str]:
    """The stream keeps its changes, since the lost rows may be restored from them."""
    new = table
    if table.stream and lost_rows:
        new = replace(new, stream=replace(table.stream, repair=world.new_id()))
        if not table.stream.implicit:
            yield (
                f"The change stream of table {table.name} refuses the tokens that it has given "
                "out, since their readers' copies may differ from the table"
            )
    if (own := table.replication) and own.live_peers:
        new = replace(new, replication=own.merged(replace(own.own, standing="stale")))
        yield (
            f"Table {table.name} is seeded again from another site, and cannot be used here "
            "until then"
        )
    if new != table:
        catalog.put(replace(new, version=table.version + 1))
