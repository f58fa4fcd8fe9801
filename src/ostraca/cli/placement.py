"""Commands that show where tablets are and what load they carry, and that change it."""

from typing import Annotated, Any, Literal

from msgspec.structs import asdict

from ostraca.api.database import Database
from ostraca.backend.placement import POOL, Event, Overview
from ostraca.catalog.records import SetAttribute, TableEntry
from ostraca.cli.parameters import Argument, Option
from ostraca.cli.printing import print_json, print_table, show_key, show_size, show_time
from ostraca.cli.target import Target, with_target
from ostraca.cli.words import Json, RowKey, TableName, parse_bytes
from ostraca.model.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.names import check_id, split_table_path

_RATES = ("reads", "writes", "traffic", "cpu", "load")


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
        entry = _entry(db, table)
        statuses = db._backend.admin.tablets(entry)
        try:
            loads = {load.start: load for load in db._backend.admin.placement().load(entry)}
        except PermissionDenied:
            loads = None
    order = KEY_ORDERS[entry.schema.key_order]
    listed: list[dict[str, Any]] = []
    for status in statuses:
        start, end = (key and order.decode(key) for key in (status.start, status.end))
        load = None if loads is None else loads.get(status.start)
        listed.append(
            {**_key("start", start), **_key("end", end)}
            | {"owner": status.owner, "size": status.size, "files": status.files}
            | {name: None if loads is None else getattr(load, name, 0.0) for name in _RATES}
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

    The figures come from a sample. A scan counts against the first row of each page.

    Examples:
      ostraca hot users --server 127.0.0.1:8086
    """
    if not isinstance(target.resolved(), str):
        raise InvalidArgument("only a running server knows its load: give --server HOST:PORT")
    with target.open() as db:
        entry = _entry(db, table)
        loads = db._backend.admin.placement().load(entry)
    order, total = KEY_ORDERS[entry.schema.key_order], sum(load.load for load in loads)
    rows = sorted((row for load in loads for row in load.hot), key=lambda row: -row.load)
    listed: list[dict[str, Any]] = [
        _key("key", order.decode(row.key))
        | {"requests": row.requests, "load": row.load, "share": row.load / total}
        for row in rows[:count]
    ]
    if json:
        for row in listed:
            print_json(row)
    elif listed:
        print_table(
            ("ROW", "REQUESTS/S", "SHARE OF LOAD"),
            ((row["key"], _rate(row["requests"]), f"{row['share']:.1%}") for row in listed),
        )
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
        entry, key = _entry(db, table), parse_bytes(row)
        db._backend.admin.placement().move(
            entry, KEY_ORDERS[entry.schema.key_order].bound(key), node
        )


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
        entry = _entry(db, table)
        nodes = db._backend.admin.placement().overview().nodes
        if name is not None and not any(node.address for node in nodes):
            raise FailedPrecondition("this is not a cluster, so it has no pools of nodes")
        if clear or name is not None:
            value = None if name is None else check_id("pool", name).encode()
            entry = db._backend.admin.alter_table(entry.name, [SetAttribute(POOL, value)])
        if POOL not in entry.attributes:
            print(f"Table {table!r} is kept on no named pool.")
            return
        name = show_key(entry.attributes[POOL])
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
            db._backend.admin.placement().set_balancing(action == "resume")
        overview = db._backend.admin.placement().overview()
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


def _entry(db: Database, table: str) -> TableEntry:
    return db._backend.admin.describe(db.table(table).path)


def _key(name: str, key: bytes) -> dict[str, Any]:
    return {name: show_key(key), f"{name}_hex": key.hex()}


def _shown_rates(tablet: dict[str, Any]) -> list[str]:
    traffic, load = show_size(round(tablet["traffic"])), f"{tablet['load']:.3f}"
    return [_rate(tablet["reads"]), _rate(tablet["writes"]), traffic, load]


def _rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 or rate == 0 else f"{rate:.1f}"
