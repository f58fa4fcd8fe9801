"""`ostraca view` and `ostraca index`."""

from dataclasses import asdict
from itertools import chain, repeat
from typing import Annotated

import ostraca
from ostraca.api.views import IndexValue
from ostraca.cli.arguments import Json, TableName, Yes, parse_bytes
from ostraca.cli.parameters import Argument, Group, Option
from ostraca.cli.printing import print_json, print_table
from ostraca.cli.reading import print_rows, row_printer
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import confirm
from ostraca.model.errors import InvalidArgument
from ostraca.model.schema import COUNTERS

view = Group("view", help="Keep the results of queries up to date, and see how far they lag.")
index = Group("index", help="Find and sort rows by their values.")

Name = Annotated[str, Argument(metavar="NAME", help="Views, indexes and tables share names.")]
NoWait = Annotated[bool, Option("--no-wait", help="Return while it is still being filled.")]


@view.subcommand("create")
@with_target
def create_view(
    target: Target,
    name: Name,
    query: Annotated[str, Argument(metavar="QUERY", help="With a GROUP BY or an ORDER BY.")],
    protect: Annotated[bool, Option("--protect", help="Refuse to delete it.")] = False,
    no_wait: NoWait = False,
) -> None:
    """Create a materialized view, which 'ostraca sql' then reads by its name.

    Examples:
      ostraca view create cities "SELECT profile['city'] AS c, COUNT(*) AS n FROM users GROUP BY 1"
    """
    with target.open() as db:
        db.create_materialized_view(name, query, deletion_protection=protect, wait=not no_wait)


@view.subcommand("list")
@with_target
def list_views(target: Target, json: Json = False) -> None:
    """List the materialized views and indexes, each with its lag."""
    with target.open() as db:
        views = [
            (each, each.status()) for each in map(db.materialized_view, db.materialized_views())
        ]
    if json:
        for each, status in views:
            print_json(
                {"name": each.name, "table": each.table, "query": each.query} | asdict(status)
            )
        return
    print_table(
        ["NAME", "TABLE", "LAG", "STATE", "LEFT OUT"],
        (
            [
                each.name,
                each.table,
                f"{status.lag:.1f}s",
                "scanning" if status.scanning else "following",
                f"{status.left_out}: {status.reason}" if status.left_out else 0,
            ]
            for each, status in views
        ),
    )


@view.subcommand()
@with_target
def wait(
    target: Target,
    name: Name,
    seconds: Annotated[int, Option(metavar="N", help="Fail after so long.")] = 60,
) -> None:
    """Wait until a view or index has every write so far."""
    with target.open() as db:
        db.materialized_view(name).wait(seconds)


@view.subcommand()
@with_target
def delete(
    target: Target,
    name: Name,
    unprotect: Annotated[bool, Option("--unprotect", help="Even if it is protected.")] = False,
    yes: Yes = False,
) -> None:
    """Delete a materialized view or an index. Its table stays as it is."""
    with target.open() as db:
        found = db.materialized_view(name)
        confirm(f"Reads of {name!r} will fail.", yes)
        if unprotect:
            found.set_deletion_protection(False)
        db.delete_materialized_view(name)


@index.subcommand("create")
@with_target
def create_index(
    target: Target,
    name: Name,
    table: TableName,
    columns: Annotated[list[str], Argument(metavar="FAMILY:QUALIFIER...", help="In sort order.")],
    no_wait: NoWait = False,
) -> None:
    """Create an index. 'ostraca view' lists and deletes indexes too.

    Examples:
      ostraca index create by_city users profile:city
    """
    with target.open() as db:
        db.create_index(name, table, [parse_bytes(each) for each in columns], wait=not no_wait)


@index.subcommand()
@with_target
def lookup(
    target: Target,
    name: Name,
    values: Annotated[
        list[str] | None, Argument(metavar="[VALUE]...", help="Of its first columns.")
    ] = None,
    count: Annotated[int | None, Option(metavar="N", help="At most so many rows.")] = None,
    reverse: Annotated[bool, Option("--reverse", help="From the last.")] = False,
    wait: Annotated[bool, Option("--wait", help="First wait for all writes so far.")] = False,
    json: Json = False,
) -> None:
    """Print the rows that have these values, or all rows, in the index's order.

    Examples:
      ostraca index lookup by_city Paris
    """
    with target.open() as db:
        found = db.index(name)
        table = db.table(found.table)
        typed = _typed(values or [], found, table)
        rows = found.scan(*typed, reverse=reverse, limit=count, wait=wait)
        print_rows(rows, row_printer(table, False, json, "", None), "")


def _typed(words: list[str], index: ostraca.Index, table: ostraca.Table) -> list[IndexValue]:
    families = [table.families[each.partition(b":")[0].decode()] for each in index.columns]
    counters = chain((each.aggregate in COUNTERS for each in families), repeat(False))
    try:
        return [int(word) if next(counters) else parse_bytes(word) for word in words]
    except InvalidArgument:
        raise
    except ValueError:
        raise InvalidArgument("the value of a counter is a whole number") from None
