"""The data of each page. Its template has the function's name."""

from typing import Any

from starlette.responses import Response

from ostraca.api.arguments import Versions
from ostraca.cluster.rpcs import STATUS
from ostraca.console.browsing import CELLS_PER_PAGE, list_cells, list_rows
from ostraca.console.heat import ROWS, SHADES, lay_out
from ostraca.console.visit import Visit
from ostraca.model.errors import InvalidArgument, NotFound
from ostraca.model.escapes import escape, unescape
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.names import split_table_path
from ostraca.service.request_stats import method_name

Context = dict[str, Any]

_PER_PAGE = 100
_MEASURES = {"load": "cores", "reads": "reads/s", "writes": "writes/s"}


def tables(visit: Visit) -> Context:
    entries = visit.backend.admin.tables()
    shown, paging = _paged(visit, entries)
    listed = []
    for entry in shown:
        try:
            listed.append(
                (entry, split_table_path(entry.name)[0], visit.backend.admin.tablets(entry))
            )
        except NotFound:
            continue  # Deleted just now.
    nodes = visit.backend.admin.placement().overview().nodes if visit.caller.is_root else []
    return {"tables": listed, "count": len(entries), "nodes": nodes} | paging


def schema(visit: Visit) -> Context:
    return {"table": visit.table()}


def rows(visit: Visit) -> Context:
    table = visit.table()
    prefix, site = visit.key("prefix") or None, visit.key("site") or None
    scan = table.scan(prefix=prefix, site=site, **_selection(visit, 1))
    return {"table": table, "listing": list_rows(scan, visit.key("from"))}


def row(visit: Visit) -> Context:
    table, key, skip = visit.table(), visit.key("key"), visit.number("skip")
    shown = list_cells(table.scan(keys=[key], **_selection(visit, "all")), skip)
    return {"table": table, "key": key, "row": shown, "skip": skip, "step": CELLS_PER_PAGE}


def value(visit: Visit) -> Response:
    """One cell's bytes, as a download that no browser will render."""
    at = visit.time("at") or 0
    cells = visit.table().cells(visit.key("key"), visit.key("column"), since=at, at=at)
    if not cells:
        raise NotFound("the cell does not exist, or no longer does")
    headers = {"content-disposition": 'attachment; filename="value.bin"'}
    return Response(cells[0].value, media_type="application/octet-stream", headers=headers)


def tablets(visit: Visit) -> Context:
    table = visit.table()
    entry = visit.backend.table(table.path)
    everything = visit.backend.admin.tablets(entry)
    loads = visit.backend.admin.placement().load(entry) if visit.caller.is_root else []
    hot = sorted((row for load in loads for row in load.hot), key=lambda row: -row.load)
    shown, paging = _paged(visit, everything)
    return paging | {
        "table": table,
        "tablets": shown,
        "largest": max((tablet.size for tablet in everything), default=0),
        "loads": {load.start: load for load in loads},
        "hot": hot[:10],
    }


def heat(visit: Visit) -> Context:
    visit.caller.require_root("the heat map")
    table = visit.table()
    measure = visit.text("measure") or "load"
    if measure not in _MEASURES:
        raise InvalidArgument(f"measure is one of {', '.join(_MEASURES)}")
    entry = visit.backend.table(table.path)
    starts = [tablet.start for tablet in visit.backend.admin.tablets(entry)]
    laid_out = lay_out(visit.backend.admin.placement().history(entry), starts, measure)
    grid = {"heat": laid_out, "rows": ROWS, "shades": SHADES}
    return grid | {"table": table, "measure": measure, "measures": _MEASURES}


def nodes(visit: Visit) -> Context:
    visit.caller.require_root("the list of nodes")
    orders = {entry.name: entry.schema.key_order for entry in visit.backend.admin.tables()}
    status = None
    if visit.site.lifecycle is not None:
        session = visit.site.lifecycle.live()
        status = session.master.status() if session.master else session.ask_master(STATUS, None)
    return {
        "overview": visit.backend.admin.placement().overview(),
        "status": status,
        "orders": orders,
    }


def requests(visit: Visit) -> Context:
    visit.caller.require_root("the list of requests")
    stats = visit.site.requests
    methods = [(method_name(path), each) for path, each in stats.methods.copy().items()]
    methods.sort(key=lambda method: -sum(method[1].buckets))
    return {"stats": stats, "methods": methods, "slow": list(stats.slow_calls)}


def stored_key(key: bytes, order: str) -> str:
    """A stored key as its user wrote it. One that was cut short may have no such form."""
    try:
        return escape(key and KEY_ORDERS[order].decode(key))
    except ValueError:
        return escape(key)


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
