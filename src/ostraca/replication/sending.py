# Compiled by mypyc.
"""Answers another site's request for changes.

It is sent all that was journaled here, also what came from third sites. So when a site is lost,
whatever one of the others had from it reaches them all.
"""

from functools import partial
from typing import Final

from ostraca.backend.streams import ChangesRequest
from ostraca.catalog.tables import TableEntry
from ostraca.client.replication import PullAnswer, PullRequest, Sender
from ostraca.model.changes import (
    ChangePage,
    as_sent,
    check_start,
    is_collection,
    key_of,
    position_at,
    stamp_of,
    time_of,
)
from ostraca.model.limits import MIB
from ostraca.model.ranges import EVERYTHING
from ostraca.replication.local_site import LocalSite, replication_of
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future, completed
from ostraca.runtime.gil import give_way

_BUDGET: Final = 2 * MIB


def pull(site: LocalSite, request: PullRequest, context: Context) -> Future[PullAnswer]:
    """The caller may wait, though no thread waits for changes."""
    table = site.table_for(request.sender)
    if refusal := _refusal(table, request.sender):
        return completed(PullAnswer(table, site.host.world.micros(), refusal))
    assert table.stream is not None
    start = max(check_start(request.start), position_at(table.stream.start))
    changes = ChangesRequest(table, [EVERYTHING], start, budget=_BUDGET)
    read = partial(_answer, site, request, changes, context)
    if not request.wait:
        return completed(read())
    return site.host.streams.wait(changes, context).then(lambda _: context.defer(read))


def _answer(
    site: LocalSite, request: PullRequest, changes: ChangesRequest, context: Context
) -> PullAnswer:
    page = site.host.streams.read(changes, context.waiting()).result()
    # Read afterwards, so that it has every family and every site that the changes depend on.
    table = site.table_for(request.sender)
    known = request.known == (table.id, table.version)
    answer = PullAnswer(None if known else table, site.host.world.micros())
    answer.refusal = _refusal(table, request.sender)
    if not answer.refusal:
        answer.changes = _wanted(page, replication_of(changes.table).origin, request)
        answer.reached, answer.head, answer.full = page.reached, page.head, page.full
    return answer


def _wanted(
    page: ChangePage, own: int, request: PullRequest
) -> list[tuple[bytes, int, int, bytes]]:
    wanted: list[tuple[bytes, int, int, bytes]] = []
    caller, received = request.sender.origin, request.received
    for index, change in enumerate(page.changes):
        position = page.positions[index]
        time, origin = stamp_of(change, time_of(position), own)
        if origin != caller and time >= received.get(origin, 0) and not is_collection(change):
            wanted.append((key_of(position), time, origin, as_sent(change)))
        if index & 255 == 0:
            give_way()
    return wanted


def _refusal(table: TableEntry, sender: Sender) -> str:
    replication = replication_of(table)
    if replication.needs_seed:
        return f"site {replication.site} is being seeded"
    if replication.paused:
        return f"replication is paused at site {replication.site}"
    if not replication.counts_on(sender.origin, sender.site):
        return f"site {replication.site} does not keep its changes for this copy"
    return ""
