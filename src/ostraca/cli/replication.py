"""`ostraca replicate` and `ostraca replication`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from ostraca.cli.arguments import Json, TableName
from ostraca.cli.parameters import Argument, Group, Option
from ostraca.cli.printing import print_json, print_table, show_size
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import progress
from ostraca.model.errors import Unauthenticated, Unavailable

if TYPE_CHECKING:
    from ostraca.api.replication import ReplicationAdmin
    from ostraca.client.replication import ReplicationStatus

replication = Group(
    "replication", default="status", help="Show, pause or end replication, or move its primary."
)

_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 15.0  # With an error that does not go away.


def _other(name: str, metavar: str | None, help: str) -> Any:
    return Option(f"--with{name}", metavar=metavar, help=help, panel="The other site")


@with_target
def replicate(
    target: Target,
    table: TableName,
    other: Annotated[str, _other("", "HOST:PORT", "A server, or nodes of a cluster.")],
    one_way: Annotated[
        bool | None, Option("--one-way/--two-way", help="Whether the other site only receives.")
    ] = None,
    name: Annotated[str | None, Option(metavar="ID", help="A name for this site.")] = None,
    advertise: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Where other sites reach this one.")
    ] = None,
    max_backlog: Annotated[
        str | None, Option(metavar="SIZE", help="Seed a site again if it is this far behind.")
    ] = None,
    wait: Annotated[bool, Option(help="Wait until the other site is seeded.")] = True,
    other_name: Annotated[str | None, _other("-name", "ID", "A name for it.")] = None,
    other_advertise: Annotated[
        str | None, _other("-advertise", "HOST:PORT", "Where other sites reach it.")
    ] = None,
    other_token_file: Annotated[
        Path | None, _other("-token-file", "FILE", "Its root token, if not the same.")
    ] = None,
    other_tls_ca: Annotated[
        Path | None, _other("-tls-ca", "FILE", "Its CA, if not the same.")
    ] = None,
) -> None:
    """Create a table at another site, and keep the two in step, in both directions.

    Run it again for a third site, for one that has lost its disk, or to change a setting.

    Examples:
      ostraca replicate orders --server 10.0.0.1:8086 --with 10.1.0.1:8086
    """
    token_file, ca = other_token_file or target.token_file, other_tls_ca or target.tls_ca
    there = replace(target, data=None, server=other, token_file=token_file, tls_ca=ca)
    with target.open() as db, there.open() as peer:
        try:
            peer.replication.statuses()
        except Unauthenticated as error:
            raise Unauthenticated(f"{other}: {error}. Give its own in --with-token-file") from error
        db.replication.add(
            table,
            peer,
            one_way=one_way,
            addresses=(advertise, other_advertise),
            names=(name, other_name),
            max_backlog=max_backlog,
        )
        if wait:
            _await_seed(table, db.replication, peer.replication)
        status = peer.replication.status(table)
    print(f"Table {table!r} is {status.state} at site {status.site}.")
    print(f"Conditions, increments and schema changes go to site {status.primary}.")


def _await_seed(table: str, source: "ReplicationAdmin", seeded: "ReplicationAdmin") -> None:
    sound = time.monotonic()
    with progress("Seeding", "bytes") as advance:
        while (status := seeded.status(table)).state == "seeding":
            advance(status.copied_bytes, status.seed_bytes or None)
            errors = [status.error]
            if status.copied_bytes == status.seed_bytes:
                errors += [peer.error for peer in (*status.peers, *source.status(table).peers)]
            if not any(errors):
                sound = time.monotonic()
            elif time.monotonic() > sound + _PATIENCE_SECONDS:
                raise Unavailable(
                    f"the seeding is held up: {next(filter(None, errors))}. It goes on once that "
                    "is mended; `ostraca replication` shows it"
                )
            time.sleep(_POLL_SECONDS)


@replication.subcommand()
@with_target
def status(
    target: Target,
    table: Annotated[str | None, Argument(metavar="[TABLE]", help="By default, all.")] = None,
    json: Json = False,
) -> None:
    """Show each site of the replicated tables, with its lag, backlog and last error.

    This site has all of a peer's writes but those of the last LAG seconds. BACKLOG is what the
    peer has yet to read from here.

    Examples:
      ostraca replication --server 10.0.0.1:8086
    """
    with target.open() as db:
        found = [db.replication.status(table)] if table else db.replication.statuses()
    if json:
        for each in found:
            print_json(msgspec.to_builtins(each))
    elif found:
        heads = ("TABLE", "SITE", "ADDRESS", "STATE", "LAG", "BACKLOG", "ERROR")
        print_table(heads, [row for each in found for row in _rows(each)])
    else:
        print("No table is replicated.")


def _rows(status: "ReplicationStatus") -> list[tuple[str, ...]]:
    def state(name: str, state: str, read_only: bool) -> str:
        return state + ", primary" * (name == status.primary) + ", read-only" * read_only

    table, own = status.table.rpartition("/")[2], state(status.site, status.state, status.read_only)
    if status.seed_bytes:
        own += f", {show_size(status.copied_bytes)} of {show_size(status.seed_bytes)}"
    rows: list[tuple[str, ...]] = [(table, status.site, "(here)", own, "", "", status.error)]
    for peer in status.peers:
        lag = "" if peer.lag is None else f"{peer.lag:,.1f} s"
        said = (state(peer.name, peer.state, peer.read_only), lag, show_size(peer.backlog))
        rows.append((table, peer.name, peer.address, *said, peer.error))
    return rows


@replication.subcommand()
@with_target
def wait(
    target: Target,
    table: TableName,
    timeout: Annotated[float, Option(metavar="SECONDS", help="How long to wait.")] = 600,
) -> None:
    """Wait until every site has all the writes made so far."""
    with target.open() as db:
        db.replication.wait(table, timeout)
    print(f"Every site of {table!r} has all the writes made so far.")


@replication.subcommand()
@with_target
def pause(target: Target, table: TableName) -> None:
    """Stop sending and receiving changes at this site. It goes on serving the table."""
    with target.open() as db:
        db.replication.pause(table)
    print(f"The replication of {table!r} is paused at this site.")


@replication.subcommand()
@with_target
def resume(target: Target, table: TableName) -> None:
    """Go on after a pause."""
    with target.open() as db:
        db.replication.resume(table)
    print(f"The replication of {table!r} goes on.")


@replication.subcommand()
@with_target
def promote(
    target: Target,
    table: TableName,
    force: Annotated[bool, Option("--force", help="The primary is dead: do not ask it.")] = False,
) -> None:
    """Make this site the primary, which takes conditions, increments and schema changes.

    Examples:
      ostraca replication promote orders --server 10.1.0.1:8086
    """
    with target.open() as db:
        db.replication.promote(table, force=force)
        print(f"Site {db.replication.status(table).site} is the primary of {table!r}.")


@replication.subcommand()
@with_target
def end(
    target: Target,
    table: TableName,
    site: Annotated[
        str | None, Option(metavar="NAME|ADDRESS", help="Take out another site, not this one.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Do not wait to be in step.")] = False,
) -> None:
    """Take a site out of a table's replication. Every site keeps its table.

    Examples:
      ostraca replication end orders --server 10.1.0.1:8086
      ostraca replication end orders --server 10.0.0.1:8086 --site 10.1.0.1:8086
    """
    with target.open() as db:
        db.replication.end(table, site=site, force=force)
    print(
        f"Table {table!r} is no longer replicated with {f'site {site}' if site else 'this site'}."
    )
