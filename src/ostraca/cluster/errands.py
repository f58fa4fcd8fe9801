"""What a node asks of several others: work on a table's tablets, and obeying its entry."""

import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice

from ostraca.catalog.records import TableEntry
from ostraca.cluster import rpcs
from ostraca.cluster.forwarding import connection_to, entries_in, is_misrouted
from ostraca.cluster.records import TABLES_TICK, Member
from ostraca.cluster.routing.router import pause_after
from ostraca.cluster.rpcs import Errand
from ostraca.cluster.session import Session
from ostraca.model.errors import Error, OutcomeUnknown, Unavailable
from ostraca.model.ranges import KeyRange, intersect, subtract, union
from ostraca.node.backend import TabletStatus
from ostraca.wire.backend_rpcs import TableRef

_PATIENCE = 30.0  # Without progress.
_OBEY_SECONDS = 5.0


def tend(
    session: Session, table: TableEntry, errand: Errand, bounds: KeyRange
) -> list[TabletStatus]:
    """Have the owners do an errand on every tablet in `bounds`, however those move meanwhile."""
    done: list[TabletStatus] = []
    try:
        for statuses in _tend_in_parts(session, table, errand, bounds):
            done += statuses
    except Unavailable as error:
        if errand == "drop" and done:
            raise OutcomeUnknown.partly_dropped(error) from error
        raise
    return sorted(done, key=lambda status: status.start)


def _tend_in_parts(
    session: Session, table: TableEntry, errand: Errand, bounds: KeyRange
) -> Iterator[list[TabletStatus]]:
    rpc = rpcs.TEND_ONCE if errand == "drop" else rpcs.TEND
    ref = TableRef.of(table)
    left, since = [bounds], time.monotonic()
    while True:
        reason = "they are not served just now"
        answers: list[Future[list[TabletStatus]]] = []
        for node, ranges in _by_owner(session, table, left).items():
            try:
                answers.append(
                    connection_to(session, node).submit(rpc, (ref, errand, ranges), list)
                )
            except Unavailable as error:
                reason = str(error)
        for answer in answers:
            if (failure := answer.exception()) is not None and is_misrouted(failure):
                reason = str(failure)
            elif statuses := answer.result():
                yield statuses
                since = time.monotonic()
                for covered in union([(status.start, status.end) for status in statuses]):
                    left = [rest for each in left for rest in subtract(each, covered)]
        if not left:
            return
        if (waited := time.monotonic() - since) > _PATIENCE:
            raise Unavailable(f"cannot reach some tablets of {table.short_name!r}: {reason}")
        time.sleep(pause_after(waited))


def make_all_obey(session: Session) -> None:
    """Return once each node obeys the tables' entries as they are now, or has lost its lease."""
    membership = session.membership
    started = time.monotonic()
    try:
        revision = membership.keys.touch(TABLES_TICK)
        left = [member.name for member in membership.catalog.scan(Member)]
        while left := _disobedient(session, left, revision):
            if (waited := time.monotonic() - started) > _PATIENCE:
                raise Unavailable(f"node {membership.address_of(left[0])} does not answer")
            time.sleep(pause_after(waited))
            left = [node for node in left if membership.catalog.get(Member, node)]
    except Error as error:
        raise OutcomeUnknown(f"not every node has confirmed the change: {error}") from error


def _by_owner(
    session: Session, table: TableEntry, left: list[KeyRange]
) -> dict[str, list[KeyRange]]:
    ranges = defaultdict(list)
    first = 0
    for entry in entries_in(session, table, (left[0][0], left[-1][1])):
        while left[first][1] and left[first][1] <= entry.start:
            first += 1
        for each in islice(left, first, None):
            if (part := intersect(entry.bounds, each)) is None:
                break
            ranges[entry.owner].append(part)
    return {node: union(parts) for node, parts in ranges.items()}


def _disobedient(session: Session, nodes: list[str], revision: int) -> list[str]:
    answers = {}
    for node in nodes:
        with suppress(Unavailable):
            connection = session.peers.connection(node, _OBEY_SECONDS)
            answers[node] = connection.submit(rpcs.OBEY, revision, bool)
    return [node for node in nodes if node not in answers or answers[node].exception()]
