"""ListHotTablets, from the hour of load that the heat map shows."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import groupby
from statistics import fmean

from ostraca.catalog.tables import TableEntry
from ostraca.frontends.bigtable.admin import instance_store, paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import micros_of, timestamp
from ostraca.frontends.bigtable.admin.paging import page_of
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import InvalidArgument, TableNotFound
from ostraca.model.escapes import escape
from ostraca.model.key_orders import KEY_ORDERS

_HOT = 0.1  # Cores. A node serves requests with one.
_HOUR = 3_600_000_000


def list_hot_tablets(admin: AdminContext, request: Proto) -> Proto:
    """The hottest first. Each is a stretch of time in which one of today's tablets was hot."""
    instance, id = paths.split(request.parent, paths.CLUSTER)
    instance_store.existing(admin, instance).cluster(id)
    end = micros_of(request.end_time) if request.HasField("end_time") else admin.started
    start = micros_of(request.start_time) if request.HasField("start_time") else end - 24 * _HOUR
    if not 0 < end - start <= 48 * _HOUR:
        raise InvalidArgument("start_time must come before end_time, by at most 48 hours")
    found: list[Proto] = []
    for table in admin.backend.admin.tables(f"{instance}/tables/"):
        with suppress(TableNotFound):
            found += _hot_tablets(admin, request.parent, table)
    found = [hot for hot in found if micros_of(hot.end_time) >= start]
    found = [hot for hot in found if micros_of(hot.start_time) <= end]
    page, token = page_of(
        request, found, lambda hot: (round(hot.node_cpu_usage_percent), hot.name), (True, False)
    )
    return pb.ListHotTabletsResponse(hot_tablets=page, next_page_token=token)


def _hot_tablets(admin: AdminContext, cluster: str, table: TableEntry) -> Iterator[Proto]:
    """Whoever administers an instance may read its keys, so this needs no root right."""
    frames = admin.host.admin.placement().history(table)
    if not any(sum(band.load for band in frame.bands) >= _HOT for frame in frames):
        return
    tablets, order = admin.host.admin.tablets(table), KEY_ORDERS[table.schema.key_order]
    starts = [tablet.start for tablet in tablets]
    loads: defaultdict[int, list[float]] = defaultdict(lambda: [0.0] * len(frames))
    for when, frame in enumerate(frames):
        for band in frame.bands:
            loads[bisect_right(starts, band.start) - 1][when] += band.load
    for index, series in loads.items():
        tablet = tablets[index]
        for hot, run in groupby(enumerate(series), lambda point: point[1] >= _HOT):
            if hot:
                times, cores = zip(*run, strict=True)
                began = frames[max(times[0] - 1, 0)].time
                id = sha256(b"%d %d %b" % (table.id, began, tablet.start)).hexdigest()[:20]
                yield pb.HotTablet(
                    name=f"{cluster}/hotTablets/{id}",
                    table_name=table.name,
                    start_time=timestamp(began),
                    end_time=timestamp(frames[times[-1]].time),
                    start_key=escape(order.row_key(tablet.start)),
                    end_key=escape(order.row_key(tablet.end)),
                    node_cpu_usage_percent=min(100 * fmean(cores), 100),
                )
