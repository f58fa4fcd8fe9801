"""Commands that use a table's change stream."""

import sys
from collections.abc import Container
from secrets import token_hex
from typing import Annotated

from ostraca.api.change import Change
from ostraca.api.database import Database
from ostraca.cli.arguments import TIME_FORMS, Json, TableName, parse_bytes, parse_time
from ostraca.cli.parameters import Option
from ostraca.cli.printing import counted, print_json, show_column, show_key, show_time, show_value
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import confirm, progress
from ostraca.integrations.backups.row_restoring import WantedRows, check_fit, restore_rows
from ostraca.model.errors import InvalidArgument
from ostraca.model.escapes import escape
from ostraca.model.mutations import (
    DELETE_CELLS,
    DELETE_FAMILY,
    DELETE_ROW,
    Mutation,
    unpack_int,
)
from ostraca.model.schema import COUNTERS


@with_target
def changes(
    target: Target,
    table: TableName,
    since: Annotated[
        str | None, Option(metavar="TIME", help=f"Start then, or now: {TIME_FORMS}.")
    ] = None,
    after: Annotated[
        str | None, Option(metavar="TOKEN", help="Go on after the change with this token.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Stop after this time.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Wait for new changes.")] = False,
    prefix: Annotated[
        str | None, Option(metavar="KEY", help="Rows whose keys start with this.")
    ] = None,
    start: Annotated[str | None, Option(metavar="KEY", help="Rows from this key on.")] = None,
    end: Annotated[str | None, Option(metavar="KEY", help="Rows before this key.")] = None,
    json: Json = False,
) -> None:
    """Print a table's writes and deletes, in the order of their commits.

    The table needs a change stream: see updatetable. With --json, each change has its token.

    Examples:
      ostraca changes users --since 10m --prefix ada
      ostraca changes users --since now --follow --json
    """
    if since is not None and after is not None:
        raise InvalidArgument("give only one of --since and --after")
    with target.open() as db:
        source = db.table(table)
        counters = {name for name, it in source.families.items() if it.aggregate in COUNTERS}
        found = source.changes(
            after if since is None else since if since == "now" else parse_time(since),
            until=None if until is None else parse_time(until),
            follow=follow,
            **vars(wanted_rows(prefix, start, end)),
        )
        for batch in found.batches():
            for change in batch:
                if json:
                    print_json(_fields(change, counters))
                else:
                    print(_show(change, counters))
            sys.stdout.flush()


def wanted_rows(prefix: str | None, start: str | None, end: str | None) -> WantedRows:
    return WantedRows(*(parse_bytes(key) if key else None for key in (prefix, start, end)))


def restore_moment_into(
    db: Database, table: str, moment: int, into: str, wanted: WantedRows, replacing: bool, yes: bool
) -> int:
    """Write rows as they were just before `moment` into a live table, and count them."""
    live = db.table(into)
    with progress("Replaying"):
        source = db.restore_table(table, f"restoring-{token_hex(6)}", at=moment, **vars(wanted))
    try:
        check_fit(source.schema, live)
        confirm_rows(count := source.count(**vars(wanted)), into, replacing, yes)
        db.backups.note_restore(live.path, moment, count)
        with progress("Writing"):
            return restore_rows(source, live, wanted, replacing)
    finally:
        db.delete_table(source.name, purge=True)


def confirm_rows(count: int, into: str, replacing: bool, yes: bool) -> None:
    rows = counted(count, "row")
    fate = "are deleted" if replacing else "stay, but for those with the same timestamps"
    confirm(f"This writes {rows} into {into!r}. The cells that they have now {fate}.", yes)


def _show(change: Change, counters: Container[str]) -> str:
    cause = "  (garbage collection)" if change.collected else ""
    lines = [f"{show_key(change.key)}  at {change.timestamp}, {show_time(change.timestamp)}{cause}"]
    lines += (_show_mutation(each, counters) for each in change.mutations)
    return "\n  ".join(lines)


def _show_mutation(mutation: Mutation, counters: Container[str]) -> str:
    if mutation.kind == DELETE_ROW:
        return "delete the row"
    if mutation.kind == DELETE_FAMILY:
        return f"delete {mutation.family}"
    column = show_column(mutation.family, mutation.qualifier)
    if mutation.kind == DELETE_CELLS:
        since = f" from {show_time(mutation.timestamp)}" if mutation.timestamp else ""
        return f"delete {column}{since}{f' before {show_time(mutation.end)}' * bool(mutation.end)}"
    value = mutation.value
    shown = unpack_int(value) if mutation.family in counters else show_value(value)
    return f"{mutation.action} {column}  {show_time(mutation.timestamp)}  {shown}"


def _fields(change: Change, counters: Container[str]) -> dict[str, object]:
    return {
        "key": escape(change.key),
        "committed": change.timestamp,
        "collected": change.collected,
        "mutations": [_mutation_fields(each, counters) for each in change.mutations],
        "token": change.token,
    }


def _mutation_fields(mutation: Mutation, counters: Container[str]) -> dict[str, object]:
    fields: dict[str, object] = {"action": mutation.action}
    if mutation.kind == DELETE_ROW:
        return fields
    fields["family"] = mutation.family
    if mutation.kind == DELETE_FAMILY:
        return fields
    fields["qualifier"] = escape(mutation.qualifier)
    if mutation.kind == DELETE_CELLS:
        return fields | {"start": mutation.timestamp, "end": mutation.end or None}
    value = unpack_int(mutation.value) if mutation.family in counters else escape(mutation.value)
    return fields | {"timestamp": mutation.timestamp, "value": value}
