"""Pythons that run anywhere, such as conda's, lack the constants that an old C library lacks."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import os, socket, sys
vars(os).pop("RWF_NOWAIT", None), vars(socket).pop("TCP_NOTSENT_LOWAT", None)
from pathlib import Path
from tests.support.servers import serve_folder

with serve_folder(Path(sys.argv[1])) as server, server.connect() as db:
    table = db.create_table("t", ["f"])
    with table.batch() as batch:
        for key in "ab":
            batch.put(key, {"f:q": key * 100_000})
    table.flush()
    print(*(len(table.get(key, "f:q")) for key in "ab"))
"""


def test_a_server_takes_connections_and_reads_its_files(tmp_path):
    command = [sys.executable, "-c", PROGRAM, tmp_path]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[1]) == b"100000 100000\n"
