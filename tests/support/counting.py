"""A load on a cluster in which every answer is known beforehand."""

from contextlib import closing, contextmanager

import ostraca
from bench import counters
from ostraca.client.connection import Connection
from ostraca.client.remote import RemoteBackend
from ostraca.model.mutations import unpack_int
from tests.support.waiting import eventually


@contextmanager
def counting(cluster, table, keys):
    """Two `Counter`s near each key, of up to 50 increments a second each.

    One goes to the owner, and one through any node. All are answered again before the block ends.
    """
    addresses = [node.address for node in cluster.nodes]
    with closing(Connection(addresses, patience=60)) as connection:
        routes = {
            b"direct": table,
            b"any": ostraca.Table(RemoteBackend(connection, ""), table.path),
        }
        each = [counters.Counter(routes[name], key + name) for key in keys for name in routes]
        with counters.counting(each, pause=0.02):
            yield each
            before = {counter: len(counter.calls) for counter in each}
            eventually(lambda: all(len(one.calls) > calls + 1 for one, calls in before.items()))
    for counter in each:
        stored = unpack_int(table.get(counter.key, "f:count"))
        assert 0 <= stored - len(counter.calls) <= len(counter.errors)
