"""The process behind the pytest fixtures: `ostraca serve --temporary`, on a leash.

It applies GC rules only if it is given `--gc`. It prints its address, and empties itself for each
blank line of input. Anything else stops it, and so does the end of its input, so that it cannot
outlive the tests.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from ostraca.catalog.tables import Snapshot
from ostraca.frontends.bigtable.admin.records import forget_everything
from ostraca.local.folder import Folder, open_folder
from ostraca.server.server import Server
from ostraca.tabletserver.options import Options


def _empty(host: Folder, server: Server) -> None:
    with host.admin.lock:
        for table in host.admin.cached_tables():
            host.admin.purge(table)
        host.catalog.change(old=host.catalog.scan(Snapshot))  # Backups, and deleted tables.
        host.admin.remove_leftovers()
    forget_everything(host.catalog)
    server.profiles.reload()
    server.authenticator.tokens.disable()
    server.authenticator.reload()


def main() -> None:
    with (
        tempfile.TemporaryDirectory(prefix="ostraca-") as folder,
        closing(open_folder(Path(folder), Options(collect="--gc" in sys.argv))) as host,
        Server() as server,
    ):
        server.start(host)
        print(server.address, flush=True)
        while sys.stdin.readline() == "\n":
            _empty(host, server)
            print("empty", flush=True)


if __name__ == "__main__":
    main()
