"""What `ostraca.v1` does with requests that our own client would not send."""

import random

import grpc
import msgspec
import pytest
from msgspec.structs import replace

import ostraca
from ostraca.client import backend_rpcs as rpcs
from ostraca.client.backend_rpcs import ReadMessage, TableRef, WriteMessage
from ostraca.client.connection import Connection
from ostraca.client.methods import encode
from ostraca.client.rows import encode_page
from ostraca.model.filters import PASS_ALL, Chain, Latest, TimeRange, ValueRegex
from ostraca.model.gc import MaxVersions
from ostraca.model.page import Page
from ostraca.model.schema import FamilySchema, LocalityGroup, Schema
from tests.support.data_api import refused
from tests.support.servers import serve_folder

TABLE = TableRef("projects/local/instances/local/tables/t", 0, "natural")
CELL = (0, "f", b"q", 1, b"v", 0)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with serve_folder(tmp_path_factory.mktemp("server")) as running, running.connect() as db:
        db.create_table("t", ["f"], key_order="natural").put("item1", {"f:q": "v"})
        yield running


@pytest.fixture
def call(running):
    connection = Connection([running.address])
    yield connection.call
    connection.close()


def read(ranges=((b"", b""),), filter=None, reverse=False, limit=1):
    return ReadMessage(TABLE, "", list(ranges), filter or encode(PASS_ALL), reverse, limit, 2**63)


def write(key=b"k", count=1, mutations=(CELL,)):
    return WriteMessage(TABLE, "", [(key, count, b"", 0, b"", False)], list(mutations))


def schema(*families, last=10, **fields):
    return (TABLE.name + "2", Schema(families=families, last_family_id=last, **fields), [], [])


MALFORMED = {
    "no ranges": (rpcs.READ, read([])),
    "empty range": (rpcs.READ, read([(b"a", b"a")])),
    "overlapping ranges": (rpcs.READ, read([(b"a", b""), (b"b", b"c")])),
    "ranges against the direction": (rpcs.READ, read([(b"a", b"b"), (b"c", b"d")], reverse=True)),
    "no limit": (rpcs.READ, read(limit=0)),
    "deep filter": (rpcs.READ, read(filter=b"\x92\xa5Chain\x91" * 100_000 + encode(PASS_ALL))),
    "empty key": (rpcs.WRITE, write(b"")),
    "long key": (rpcs.WRITE, write(bytes(4097))),
    "missing mutation": (rpcs.WRITE, write(count=2)),
    "negative count": (rpcs.WRITE, write(count=-1)),
    "spare mutation": (rpcs.WRITE, write(mutations=[CELL, CELL])),
    "inverted drop": (rpcs.DROP_RANGE, (TABLE, (b"z", b"a"))),
    "empty split": (rpcs.SPLIT, (TABLE, b"")),
    "bad name": (rpcs.CREATE_TABLE, ("../x", Schema(), [], [])),
    "odd id": (rpcs.CREATE_TABLE, schema(FamilySchema(3, "f"))),
    "id used twice": (rpcs.CREATE_TABLE, schema(FamilySchema(2, "f"), FamilySchema(2, "g"))),
    "id to be used again": (rpcs.CREATE_TABLE, schema(FamilySchema(12, "f"))),
    "hidden family's id": (rpcs.CREATE_TABLE, schema(last=0x7FFF_FFFC)),
    "missing group": (rpcs.CREATE_TABLE, schema(FamilySchema(2, "f", group=1))),
    "no groups": (rpcs.CREATE_TABLE, schema(groups=())),
    "group twice": (rpcs.CREATE_TABLE, schema(groups=(LocalityGroup("default"),) * 2)),
    "bad family name": (rpcs.CREATE_TABLE, schema(FamilySchema(2, "a:b"))),
    "bad rule": (rpcs.CREATE_TABLE, schema(FamilySchema(2, "f", MaxVersions(0)))),
}


@pytest.mark.parametrize(("rpc", "message"), MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_request_is_refused(call, rpc, message):
    with pytest.raises(ostraca.InvalidArgument):
        call(rpc, message)


def test_a_claim_of_millions_of_mutations_is_refused_before_any_is_built(running):
    message = encode(replace(write(), mutations=[]))[:-1] + b"\xdd\x00\x10\x00\x00" + bytes(1 << 20)
    with running.channel() as channel, refused("INVALID_ARGUMENT", "length"):
        channel.unary_unary(rpcs.WRITE.path)(message)


def test_damaged_requests_cause_no_internal_error_and_leave_the_table_readable(running, caplog):
    filter = encode(Chain((ValueRegex(b"v"), Latest(1), TimeRange(0, 5))))
    conditional = WriteMessage(TABLE, "", [(b"k7", 1, filter, 1, b"12345678", True)], [CELL] * 2)
    chance = random.Random(2)
    with running.channel() as channel:
        for rpc, request in ((rpcs.READ, read(filter=filter)), (rpcs.WRITE, conditional)):
            whole = encode(request)
            for _ in range(400):
                at = chance.randrange(len(TABLE.name), len(whole))
                noise = chance.choice([chance.randbytes(1), b"\xd3" + chance.randbytes(8)])
                try:
                    msgspec.msgpack.decode(
                        channel.unary_unary(rpc.path)(whole[:at] + noise + whole[at + 1 :])
                    )
                except grpc.RpcError as error:
                    assert error.code().name in ("INVALID_ARGUMENT", "NOT_FOUND")  # noqa: PT017
    assert not caplog.text
    with running.connect() as db:
        assert b"item1" in [row.key for row in db.table("t").scan()]


def test_a_handle_follows_a_table_that_another_client_makes_anew(running):
    with running.connect() as db, running.connect() as other:
        table = db.create_table("anew", ["f"])
        other.delete_table("anew")
        other.create_table("anew", ["g", "f"])
        table.put("k", {"f:": "v"})
        assert table.get("k", "f:") == b"v"
        other.delete_table("anew")
        other.create_table("anew", ["f"], key_order="descending")
        with pytest.raises(ostraca.NotFound, match="another now has its name"):
            table.put("k", {"f:": "in the wrong order"})
        table.put("k", {"f:": "v"})
        assert [row.key for row in other.table("anew").scan()] == [b"k"]


def test_a_page_with_a_large_row_is_encoded_as_any_other():
    page = Page({2: "f"})
    page.keys, page.rows, page.reached = [b"a", b"b"], [b"small", bytes(2 << 20)], b"c"
    page.last_seen, page.rows_seen, page.bytes_seen, page.cells_dropped = b"b", 1, 2, 3
    fields = [page.families, page.keys, page.rows, b"c", b"b", 1, 2, 3]
    assert msgspec.msgpack.decode(encode_page(page)) == fields
