"""The data of each page. Its template has the function's name."""

from contextlib import suppress
from typing import Any

from starlette.responses import Response

from ostraca.api.arguments import Versions
from ostraca.api.table import Table
from ostraca.cluster.rpcs import STATUS
from ostraca.console.browsing import CELLS_PER_PAGE, Browser, Listing, read_value
from ostraca.console.heat import ROWS, SHADES, lay_out
from ostraca.console.server_parts import ServerParts
from ostraca.console.visit import Visit
from ostraca.model.errors import InvalidArgument, NotFound
from ostraca.model.escapes import unescape
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.names import split_table_path
from ostraca.model.ranges import before_end, intersect, single_key
from ostraca.model.value_formats import ColumnFormats
from ostraca.service.request_stats import MethodStats, method_name

Context = dict[str, Any]

_PER_PAGE = 100
_HOUR = 3_500_000_000  # Less a few frames.
_HOUSEKEEPING = {f"Ostraca/{name}" for name in ("Hello", "Time", "Members", "Locate")}
_MEASURES = {"load": "cores", "reads": "reads/s", "writes": "writes/s"}


def tables(visit: Visit) -> Context:
    paths = visit.db.table_paths()
    shown, paging = _paged(visit, paths)
    listed = []
    for path in shown:
        with suppress(NotFound):  # Deleted just now.
            table = visit.db.table_at(path)
            found = table.tablets() if visit.may_read(path, whole=True) else None
            listed.append((table, table.schema, split_table_path(path)[0], found))
    nodes = visit.placement.overview().nodes if visit.caller.is_root else []
    return {"tables": listed, "count": len(paths), "nodes": nodes} | paging


def schema(visit: Visit) -> Context:
    return {"table": visit.table()}


def rows(visit: Visit) -> Context:
    """`start` and `last` are the user's keys. `from` and `before` are stored ones, for paging."""
    table = visit.table()
    order, before = KEY_ORDERS[table.key_order], visit.key("before")
    start, last = visit.key("start"), visit.key("last")
    wanted = (order.bound(start), single_key(order.stored(last))[1] if last else b"")
    if not before_end(*wanted):
        raise InvalidArgument(f"the first key comes after the last in {table.key_order} order")
    prefix, site = visit.key("prefix") or None, visit.key("site") or None
    scan = table.scan(prefix=prefix, site=site, reverse=bool(before), **_selection(visit, 1))
    bounds = intersect(wanted, (visit.key("from"), before))
    listing = (
        _browser(visit, table).rows(scan, bounds, bool(before)) if bounds else Listing([], None)
    )
    earlier, later = (listing.resume, before) if before else (visit.key("from"), listing.resume)
    return {"table": table, "listing": listing, "earlier": earlier, "later": later}


def row(visit: Visit) -> Context:
    table, key, skip = visit.table(), visit.key("key"), visit.number("skip")
    shown = _browser(visit, table).cells(key, skip, **_selection(visit, "all"))
    return {"table": table, "row": shown, "skip": skip, "step": CELLS_PER_PAGE}


def value(visit: Visit) -> Response:
    """One cell's bytes, as a download that no browser will render."""
    cell = visit.key("key"), visit.key("column"), visit.time("at") or 0, visit.text("digest")
    found = read_value(visit.table(), *cell)
    if found is None:
        raise NotFound("the cell does not exist, or no longer does")
    headers = {"content-disposition": 'attachment; filename="value.bin"'}
    return Response(found, media_type="application/octet-stream", headers=headers)


def tablets(visit: Visit) -> Context:
    table = visit.table()
    everything = table.tablets() if visit.may_read(table.path, whole=True) else []
    shown, paging = _paged(visit, everything)
    return paging | {
        "table": table,
        "tablets": shown,
        "largest": max((tablet.size for tablet in everything), default=0),
        "load": visit.placement.load(table) if visit.caller.is_root else None,
    }


def heat(visit: Visit) -> Context:
    table = visit.table()
    visit.caller.require_root("the heat map")
    measure = visit.text("measure") or "load"
    if measure not in _MEASURES:
        raise InvalidArgument(f"measure is one of {', '.join(_MEASURES)}")
    order, frames = KEY_ORDERS[table.key_order], visit.placement.history(table)
    starts = [order.bound(tablet.start) for tablet in table.tablets()]
    grid = {"heat": lay_out(frames, starts, measure), "rows": ROWS, "shades": SHADES}
    past = {"since": frames[0].time, "whole_hour": frames[-1].time - frames[0].time >= _HOUR}
    return grid | past | {"table": table, "order": order, "measure": measure, "measures": _MEASURES}


def nodes(visit: Visit) -> Context:
    visit.caller.require_root("the list of nodes")
    status = None
    if visit.server.lifecycle is not None:
        session = visit.server.lifecycle.live()
        status = session.master.status() if session.master else session.ask_master(STATUS, None)
    return {"overview": visit.placement.overview(), "status": status}


def replication(visit: Visit) -> Context:
    visit.caller.require_monitor()
    return {"tables": visit.server.replicator.status()}


def outage(server: ServerParts) -> Context:
    """What this node knows by itself, for when the others do not answer."""
    if server.lifecycle is None:
        return {"outage": None}
    membership = server.lifecycle.session.membership
    members = membership.members
    addresses = sorted(member.address for member in members.values())
    master = members[membership.master].address if membership.master in members else ""
    lost = [node for node in membership.lost.copy() if node.address not in addresses]
    return {"outage": {"members": addresses, "master": master, "lost": lost}}


def requests(visit: Visit) -> Context:
    visit.caller.require_root("the list of requests")
    stats = visit.server.requests
    methods: dict[bool, list[tuple[str, MethodStats]]] = {False: [], True: []}
    for path, each in sorted(stats.methods.copy().items(), key=lambda m: -sum(m[1].buckets)):
        internal = each.from_nodes == sum(each.buckets) or method_name(path) in _HOUSEKEEPING
        methods[internal].append((method_name(path), each))
    lists = {"failures": list(stats.failures.copy().values()), "slow": list(stats.slow_calls)}
    return {"stats": stats, "methods": methods[False], "internal": methods[True]} | lists


def _browser(visit: Visit, table: Table) -> Browser:
    return Browser(table, ColumnFormats(table.schema, visit.text("show")))


def _selection(visit: Visit, default: Versions) -> dict[str, Any]:
    versions = visit.text("versions") or default
    columns = visit.text("columns").encode().split(b",")
    return {
        "columns": [unescape(name.strip()) for name in columns if name.strip()] or None,
        "versions": "all" if versions == "all" else visit.number("versions", 1),
        "at": visit.time("at"),
    }


def _paged(visit: Visit, items: list[Any]) -> tuple[list[Any], Context]:
    skip = visit.number("skip")
    more = skip + _PER_PAGE < len(items)
    return items[skip : skip + _PER_PAGE], {"skip": skip, "step": _PER_PAGE, "more": more}
