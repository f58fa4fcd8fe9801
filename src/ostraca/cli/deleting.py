"""Commands that delete data. Those that reach beyond one row ask first."""

import sys
from typing import Annotated

from ostraca.api.table import Table
from ostraca.cli.arguments import FamilyName, RowKey, TableName, Yes, parse_bytes
from ostraca.cli.parameters import Argument, Option
from ostraca.cli.printing import counted, show_key, show_size
from ostraca.cli.schema import find_family
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import confirm, progress
from ostraca.model.errors import InvalidArgument, PermissionDenied

_MOST_COUNTED = 10_000_000


@with_target
def deletecolumn(
    target: Target,
    table: TableName,
    row: RowKey,
    family: FamilyName,
    qualifier: Annotated[str, Argument(metavar="QUALIFIER", help="The column's qualifier.")],
) -> None:
    """Delete every version of one column in one row.

    Examples:
      ostraca deletecolumn users ada profile city
    """
    with target.open() as db:
        changed = db.table(table)
        find_family(changed, family)
        changed.delete(parse_bytes(row), [parse_bytes(f"{family}:{qualifier}")])


@with_target
def deleterow(target: Target, table: TableName, row: RowKey) -> None:
    """Delete one row.

    Examples:
      ostraca deleterow users ada
    """
    with target.open() as db:
        db.table(table).delete(parse_bytes(row))


@with_target
def deleteprefix(
    target: Target,
    table: TableName,
    prefix: Annotated[str, Argument(metavar="PREFIX", help="The start of the rows' keys.")],
    yes: Yes = False,
) -> None:
    """Delete every row whose key starts with a prefix.

    Examples:
      ostraca deleteprefix users 'guest#'
    """
    if not prefix:
        raise InvalidArgument("the prefix is empty: to delete every row, use deleteallrows")
    if prefix.startswith("prefix="):
        raise InvalidArgument(r"give the prefix alone; if it does start so, write prefix\x3d")
    stem = parse_bytes(prefix)
    with target.open() as db:
        changed = db.table(table)
        which = f"of {table!r} whose keys start with {show_key(stem)}"
        consequence = f"This deletes {_count_rows(changed, stem)} {which}."
        if yes:
            print(consequence, file=sys.stderr)
        confirm(consequence, yes)
        with progress("Deleting"):
            changed.delete_prefix(stem)


def _count_rows(table: Table, prefix: bytes) -> str:
    """Dropping a range takes no time, so counting it must not take long either."""
    try:
        with progress("Counting"):
            count = table.count(prefix=prefix, limit=_MOST_COUNTED + 1)
    except PermissionDenied:
        return "the rows, which this token may not count,"
    return f"{'over ' if count > _MOST_COUNTED else ''}{counted(min(count, _MOST_COUNTED), 'row')}"


@with_target
def deleteallrows(target: Target, table: TableName, yes: Yes = False) -> None:
    """Delete every row, and keep the table and its families.

    Examples:
      ostraca deleteallrows users --yes
    """
    with target.open() as db:
        changed = db.table(table)
        confirm(f"This deletes every row of {table!r}, for good.", yes)
        changed.delete_all_rows()


@with_target
def deletefamily(target: Target, table: TableName, family: FamilyName, yes: Yes = False) -> None:
    """Delete a column family, and its cells in every row.

    Examples:
      ostraca deletefamily users visits
    """
    with target.open() as db:
        changed = db.table(table)
        find_family(changed, family)
        confirm(f"This deletes the family {family!r} from every row of {table!r}, for good.", yes)
        changed.delete_family(family)


@with_target
def deletetable(
    target: Target,
    table: TableName,
    purge: Annotated[bool, Option("--purge", help="Free the space now, with no way back.")] = False,
    yes: Yes = False,
) -> None:
    """Delete a table. For seven days, undeletetable brings it back.

    Examples:
      ostraca deletetable users
      ostraca deletetable users --purge --yes
    """
    with target.open() as db:
        db.table(table)
        way_back = "for good" if purge else "which undeletetable can undo for seven days"
        confirm(f"This deletes the table {table!r} and all of its rows, {way_back}.", yes)
        db.delete_table(table, purge=purge)


@with_target
def undeletetable(
    target: Target,
    table: TableName,
    new_name: Annotated[
        str | None, Option("--as", metavar="NAME", help="Bring it back under this name.")
    ] = None,
) -> None:
    """Bring back a table that was deleted in the last seven days.

    Of several with one name, it is the last deleted. `ls --deleted` lists them all.

    Examples:
      ostraca undeletetable users
      ostraca undeletetable users --as old-users
    """
    with target.open() as db:
        name = db.undelete_table(table, new_name=new_name).name
        print(f"Table {name!r} is back, with deletion protection on; updatetable turns that off.")
        if earlier := [it for it in db.deleted_tables() if it.name == table]:
            print(
                f"Still deleted: {counted(len(earlier), 'earlier table')} named {table!r}. For the "
                f"next, of {show_size(earlier[0].size)}: ostraca undeletetable {table} --as NAME"
            )


@with_target
def compact(target: Target, table: TableName) -> None:
    """Free the space of deleted and collected cells now, rather than in time.

    Examples:
      ostraca compact users
    """
    with target.open() as db, progress(f"Compacting {table}"):
        changed = db.table(table)
        changed.flush()
        before = sum(tablet.size for tablet in changed.tablets())
        changed.compact()
        after = sum(tablet.size for tablet in changed.tablets())
    print(f"Compacted {table!r} from {show_size(before)} to {show_size(after)}.")
