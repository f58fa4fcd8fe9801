"""What a node asks of several others: work on a table's tablets, and agreement on its schema."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ostraca.backend.admin import TabletStatus
from ostraca.catalog.tables import TableEntry
from ostraca.client.backend_rpcs import TableRef
from ostraca.cluster import rpcs
from ostraca.cluster.member.session import Session
from ostraca.cluster.records import TABLES_TICK, Member
from ostraca.cluster.routing.forwarding import connection_to, entries_in, is_misrouted
from ostraca.cluster.rpcs import TabletOperation
from ostraca.model.errors import PARTLY_DROPPED, Error, OutcomeUnknown, Unavailable, run_steps
from ostraca.model.ranges import KeyRange, intersect, subtract, union
from ostraca.runtime.backoff import Backoff
from ostraca.runtime.future import Future

_AGREEMENT_SECONDS = 5.0


def operate_on_tablets(
    session: Session, table: TableEntry, operation: TabletOperation, bounds: KeyRange
) -> list[TabletStatus]:
    """Have the owners do an operation on every tablet in `bounds`, however those move meanwhile."""
    steps = _operate_in_parts(session, table, operation, bounds)
    done = run_steps(steps, PARTLY_DROPPED) if operation == "drop" else steps
    return sorted(done, key=lambda status: status.start)


def _operate_in_parts(
    session: Session, table: TableEntry, operation: TabletOperation, bounds: KeyRange
) -> Iterator[TabletStatus]:
    rpc = rpcs.OPERATE_ONCE if operation == "drop" else rpcs.OPERATE
    ref = TableRef.of(table)
    left, backoff = [bounds], Backoff(2 * session.settings.patience)
    while True:
        reason = "they are not served just now"
        answers: list[Future[list[TabletStatus]]] = []
        for node, ranges in _by_owner(session, table, left).items():
            try:
                answers.append(
                    connection_to(session, node).submit(rpc, (ref, operation, ranges), list)
                )
            except Unavailable as error:
                reason = str(error)
        # What has been done is told before what has failed.
        for answer in sorted(answers, key=lambda each: each.exception() is not None):
            if (failure := answer.exception()) is not None and is_misrouted(failure):
                reason = str(failure)
            elif statuses := answer.result():
                yield from statuses
                backoff.reset()
                for covered in union([(status.start, status.end) for status in statuses]):
                    left = [rest for each in left for rest in subtract(each, covered)]
        if not left:
            return
        if not backoff.pause():
            raise Unavailable(f"cannot reach some tablets of {table.short_name!r}: {reason}")


def await_schema_agreement(session: Session) -> None:
    """Return once each node obeys the tables' entries as they are now, or has lost its lease."""
    membership = session.membership
    backoff = Backoff(2 * session.settings.patience)
    try:
        revision = membership.keys.touch(TABLES_TICK)
        left = [member.name for member in membership.catalog.scan(Member)]
        while left := _lagging(session, left, revision):
            if not backoff.pause():
                raise Unavailable(f"node {membership.address_of(left[0])} does not answer")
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


def _lagging(session: Session, nodes: list[str], revision: int) -> list[str]:
    answers = {}
    for node in nodes:
        with suppress(Unavailable):
            connection = session.peers.connection(node, _AGREEMENT_SECONDS)
            answers[node] = connection.submit(rpcs.AWAIT_SCHEMA, revision, bool)
    return [node for node in nodes if node not in answers or answers[node].exception()]
