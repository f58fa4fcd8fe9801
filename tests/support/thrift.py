"""A server in this process that also speaks HBase's Thrift API."""

import socket
from contextlib import closing, contextmanager

import happybase

from ostraca.frontends.thrift.port import ThriftPort
from tests.support.servers import serve_folder


@contextmanager
def serve_thrift(folder, tls=None, **options):
    """What it gives also has `thrift`, the port, and `thrift_address`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = ThriftPort(listener, "projects/local/instances/local", tls=tls)
        with serve_folder(folder, thrift=port, **options) as running:
            running.thrift, running.thrift_address = port, port.address
            yield running


def hbase_client(address, **options):
    host, port = address.split(":")
    return closing(happybase.Connection(host, int(port), timeout=60_000, **options))
