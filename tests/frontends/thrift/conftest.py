import pytest

from tests.support.thrift import hbase_client, serve_thrift


@pytest.fixture
def server(tmp_path):
    with serve_thrift(tmp_path) as running:
        yield running


@pytest.fixture
def hbase(server):
    with hbase_client(server.thrift_address) as connection:
        yield connection


@pytest.fixture
def table(hbase):
    hbase.create_table("t", {"z": {}, "a": {}})
    return hbase.table("t")
