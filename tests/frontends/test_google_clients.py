"""Google's own Python clients, against the `ostraca serve` command."""

import itertools
import random
import threading
from contextlib import ExitStack, closing

import pytest
from google.cloud.bigtable.column_family import MaxVersionsGCRule

from ostraca.integrations.webtable import find_links, pydoc_pages
from ostraca.model.limits import MAX_VALUE_BYTES
from ostraca.rpc.addresses import split_address
from tests.support.data_api import DataApi, increment, int64
from tests.support.google_clients import CLIENTS, Classic, aimed_at
from tests.support.servers import TRANSPORTS, Authority, serve_process

FAMILIES = {"contents": MaxVersionsGCRule(3), "anchor": None}


@pytest.fixture(params=TRANSPORTS)
def authority(request, tmp_path):
    return Authority(tmp_path / "pem") if request.param == "tls" else None


@pytest.fixture(scope="module")
def crawl():
    """Four visits to some real pages, and their links, in the order in which they are read."""
    cells = []
    for url, html in itertools.islice(pydoc_pages(), 4):
        cells += [(url.encode(), "contents", b"", n * 1000, html + b"%d" % n) for n in range(1, 5)]
        for target, text in find_links(url, html).items():
            cells.append((target.encode(), "anchor", url.encode(), 1000, text.encode()))
    return sorted(cells, key=lambda cell: (cell[0], cell[1] == "anchor", cell[2], -cell[3]))


def test_each_client_builds_a_webtable_that_survives_a_kill(tmp_path, authority, crawl):
    def serve(port=0):
        return serve_process("--data", tmp_path / "data", authority=authority, port=port)

    with ExitStack() as stack:
        with serve() as running:
            stack.enter_context(aimed_at(running))
            clients = [stack.enter_context(closing(kind(kind.__name__))) for kind in CLIENTS]
            for client in clients:
                Classic(type(client).__name__).table.create(column_families=FAMILIES)
                client.write(crawl)
                assert (client.increment(b"~hits", "anchor"), client.claim(b"~lock", "anchor")) == (
                    1,
                    True,
                )
        stack.enter_context(serve(split_address(running.address)[1]))
        page = next(cell[0] for cell in crawl if cell[1] == "contents")
        for client in clients:  # The same ones, which find the server again.
            kept = [cell for cell in crawl if cell[1] == "anchor" or cell[3] > 1000]
            assert client.read(end=b"~") == kept
            earlier = [cell for cell in kept if cell[0] == page and cell[3] < 3000]
            assert client.read(page, page + b"\0", until=3000) == earlier
            assert (client.increment(b"~hits", "anchor"), client.claim(b"~lock", "anchor")) == (
                2,
                False,
            )


def test_no_acknowledged_increment_is_lost_in_a_kill_under_load(tmp_path):
    acknowledged, busy = [0] * 8, threading.Event()

    def count(api, index):
        try:
            for number in range(1, 100_000):
                api.call("ReadModifyWriteRow", row_key=b"%d" % index, rules=[increment(1)])
                acknowledged[index] = number
                if min(acknowledged) > 20:
                    busy.set()
        except Exception:
            busy.set()

    with serve_process("--data", tmp_path) as running, running.connect() as db:
        channel = running.channel()
        api = DataApi(channel, db.create_table("t", ["f"]).path)
        threads = [threading.Thread(target=count, args=[api, index]) for index in range(8)]
        for thread in threads:
            thread.start()
        busy.wait()
    for thread in threads:
        thread.join()
    channel.close()
    assert min(acknowledged) > 20
    with serve_process("--data", tmp_path) as running, running.connect() as db:
        for row, number in zip(db.table("t").scan(), acknowledged, strict=True):
            assert row["f:q"] in (int64(number), int64(number + 1))


def test_the_largest_value_is_written_and_read_back(authority):
    cell = (b"k", "contents", b"", 1000, random.Random(0).randbytes(1 << 20) * 100)
    assert len(cell[4]) == MAX_VALUE_BYTES
    with serve_process("--temporary", authority=authority) as running, aimed_at(running):
        classic = Classic("t")
        classic.table.create(column_families=FAMILIES)
        classic.write([cell])
        for kind in CLIENTS[:2]:
            with closing(kind("t")) as client:
                same = client.read() == [cell]  # Too large for pytest to explain.
                assert same
