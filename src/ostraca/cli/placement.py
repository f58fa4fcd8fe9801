"""Commands that show where tablets are and what load they carry, and that change it."""

import dataclasses
from typing import Annotated, Any, Literal

from msgspec.structs import asdict

from ostraca.api.placement import TabletRates
from ostraca.backend.placement import Event, Overview
from ostraca.cli.arguments import Json, RowKey, TableName, parse_bytes
from ostraca.cli.parameters import Argument, Option
from ostraca.cli.printing import print_json, print_table, show_key, show_size, show_time
from ostraca.cli.target import Target, with_target
from ostraca.model.errors import InvalidArgument, PermissionDenied
from ostraca.model.names import split_table_path

_STANDS_OUT = 0.02  # Of a table's load. A lighter row is hard to tell from chance.


@with_target
def tablets(
    target: Target,
    table: TableName,
    json: Annotated[bool, Option("--json", help="Print one JSON list.")] = False,
) -> None:
    """Show a table's tablets: their ranges, owners, sizes and load.

    Rates are per second. Load is in cores.

    Examples:
      ostraca tablets users
    """
    with target.open() as db:
        source = db.table(table)
        found = source.tablets()
        try:
            loads = db.placement.load(source).tablets
        except PermissionDenied:
            loads = None
    listed: list[dict[str, Any]] = []
    for tablet in found:
        rates = dataclasses.asdict((loads or {}).get(tablet.start, TabletRates()))
        listed.append(
            {**_key("start", tablet.start), **_key("end", tablet.end)}
            | {"owner": tablet.owner, "size": tablet.size, "files": tablet.files}
            | (dict.fromkeys(rates) if loads is None else rates)
        )
    if json:
        print_json(listed)
        return
    print_table(
        ("START", "END", "OWNER", "SIZE", "FILES", "READS/S", "WRITES/S", "BYTES/S", "LOAD"),
        (
            (
                *(t["start"] or "(first)", t["end"] or "(last)", t["owner"] or "-"),
                *(show_size(t["size"]), t["files"]),
                *(["?"] * 4 if loads is None else _shown_rates(t)),
            )
            for t in listed
        ),
    )


@with_target
def hot(
    target: Target,
    table: TableName,
    count: Annotated[int, Option(min=1, max=20, help="How many rows to show.")] = 10,
    json: Json = False,
) -> None:
    """Show the rows that have had the most load in the last few seconds.

    The figures come from a sample. Each row of a scan, multi-get or batch has its own share.

    Examples:
      ostraca hot users --server 127.0.0.1:8086
    """
    if not isinstance(target.resolved(), str):
        raise InvalidArgument("only a running server knows its load: give --server HOST:PORT")
    with target.open() as db:
        load = db.placement.load(db.table(table))
    listed: list[dict[str, Any]] = [
        _key("key", row.key)
        | {"requests": row.requests, "load": row.load, "share": row.load / load.load}
        for row in load.hot_rows[:count]
    ]
    if json:
        for row in listed:
            print_json(row)
    elif listed:
        print_table(
            ("ROW", "REQUESTS/S", "SHARE OF LOAD"),
            ((row["key"], _rate(row["requests"]), f"{row['share']:.1%}") for row in listed),
        )
        if load.busy_rows and listed[0]["share"] < _STANDS_OUT:
            first, last = map(show_key, load.busy_rows)
            print(f"No row stands out. Nine tenths of the load is on rows {first} to {last}.")
    else:
        print(f"Table {table!r} has had no requests lately.")


@with_target
def split(target: Target, table: TableName, row: RowKey) -> None:
    """Make a tablet start at a row. No data is copied, and the cut is never merged away.

    Examples:
      ostraca split users m
    """
    with target.open() as db:
        db.table(table).split(parse_bytes(row))


@with_target
def move(
    target: Target,
    table: TableName,
    row: RowKey,
    node: Annotated[str, Argument(metavar="NODE", help="The node's HOST:PORT.")],
) -> None:
    """Move the tablet that holds a row to another node. An empty row means the first tablet.

    The master leaves it there for ten minutes. To keep it there longer, pause balancing.

    Examples:
      ostraca move users m 10.0.0.7:8086
    """
    with target.open() as db:
        db.placement.move(db.table(table), parse_bytes(row), node)


@with_target
def pool(
    target: Target,
    table: TableName,
    name: Annotated[str | None, Argument(metavar="[POOL]", help="The pool's name.")] = None,
    clear: Annotated[bool, Option("--clear", help="Keep it on no named pool.")] = False,
) -> None:
    """Keep a table on the nodes that were started with --pool POOL, or show its pool.

    While the pool has no node, the others serve the table.

    Examples:
      ostraca pool users fast
      ostraca pool users --clear
    """
    if clear and name is not None:
        raise InvalidArgument("give a pool's name or --clear, not both")
    with target.open() as db:
        source, nodes = db.table(table), db.placement.overview().nodes
        if clear or name is not None:
            db.placement.set_pool(source, name)
        name = db.placement.pool(source)
    if name is None:
        print(f"Table {table!r} is kept on no named pool.")
        return
    name = show_key(name.encode())
    addresses = ", ".join(node.address for node in nodes if node.pool == name)
    where = addresses or f"it has no node yet; start one with --pool {name}"
    print(f"Table {table!r} is kept on pool {name}: {where}")


@with_target
def balancing(
    target: Target,
    action: Annotated[Literal["pause", "resume"] | None, Argument(metavar="[pause|resume]")] = None,
    count: Annotated[int, Option(min=0, help="How many decisions to show.")] = 20,
    json: Json = False,
) -> None:
    """Show each node's load and the master's latest decisions, or pause or resume balancing.

    During a pause, tablets still leave nodes that fail or stop.

    Examples:
      ostraca balancing
      ostraca balancing pause
    """
    with target.open() as db:
        if action is not None:
            db.placement.set_balancing(action == "resume")
        overview = db.placement.overview()
    decisions = [_decision(event) for event in overview.decisions[-count:] if count]
    if json:
        nodes = [asdict(node) for node in overview.nodes]
        print_json({"balancing": overview.balancing, "nodes": nodes, "decisions": decisions})
        return
    print(f"Balancing is {'on' if overview.balancing else 'off'}.")
    if action is None:
        _print_nodes(overview)
        for d in decisions:
            route = f" to {d['target']}" if d["target"] else ""
            tablet = f"{split_table_path(d['table'])[1]} [{d['start']}, {d['end']})"
            print(f"{show_time(d['time'])[:19]}Z  {d['action']} {tablet}{route}: {d['reason']}")


def _print_nodes(overview: Overview) -> None:
    print()
    print_table(
        ("NODE", "POOL", "CAPACITY", "TABLETS", "SIZE", "READS/S", "WRITES/S", "LOAD"),
        (
            (
                *(node.address or "-", node.pool or "-", f"{node.capacity:g}", node.tablets),
                *(show_size(node.size), _rate(node.reads), _rate(node.writes), f"{node.load:.3f}"),
            )
            for node in overview.nodes
        ),
    )
    if overview.decisions:
        print()


def _decision(event: Event) -> dict[str, Any]:
    return asdict(event) | _key("start", event.start) | _key("end", event.end)


def _key(name: str, key: bytes) -> dict[str, Any]:
    return {name: show_key(key), f"{name}_hex": key.hex()}


def _shown_rates(tablet: dict[str, Any]) -> list[str]:
    traffic, load = show_size(round(tablet["traffic"])), f"{tablet['load']:.3f}"
    return [_rate(tablet["reads"]), _rate(tablet["writes"]), traffic, load]


def _rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 or rate == 0 else f"{rate:.1f}"
