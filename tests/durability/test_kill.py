"""Real processes are killed under load, on a real disk."""

import os
import random
import subprocess

import ostraca
from ostraca.local.check import check
from tests.durability.scripts import command

KILLS = int(os.environ.get("OSTRACA_KILLS", 6))
WRITERS = 3


def write_until_killed(path, writers):
    """Each writer counts up, writes the count all over one of its rows, and then says so."""
    import os
    import threading
    from pathlib import Path

    from ostraca.local.folder import open_folder
    from ostraca.tabletserver.options import Options

    db = ostraca.Database(open_folder(Path(path), Options(memory=8 << 20, tablet_size=1 << 20)))
    table = db.table("t")

    def write(writer):
        for _ in range(100_000):
            count = table.increment(f"count{writer}", "a:")
            value = b"%d " % count + os.urandom(8000)
            table.put(f"{count % 97:02}-{writer}", {"a:": value, "b:": value})
            os.write(1, b"%d %d\n" % (writer, count))

    for writer in range(int(writers)):
        threading.Thread(target=write, args=[writer]).start()
    threading.Event().wait(60)


def test_no_acknowledged_write_is_lost_and_no_row_is_half_written(tmp_path):
    chance = random.Random(0)
    families = {"a": "maxversions=1", "b": ostraca.Family(max_versions=1, locality_group="b")}
    with ostraca.open(tmp_path) as db:
        db.create_table("t", families)
    acknowledged = {}
    for kill in range(KILLS):
        line = command(write_until_killed, tmp_path, WRITERS)
        with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
            said = [process.stdout.readline() for _ in range(chance.randrange(1, 700))]
            process.kill()
            said += process.stdout.readlines()
        for writer, count in (map(int, line.split()) for line in said):
            acknowledged[f"{count % 97:02}-{writer}"] = count
        if kill % 3 == 1 and kill < KILLS - 1:
            continue  # The next process does the recovering, and is killed in its turn.
        assert check(tmp_path).problems == []
        with ostraca.open(tmp_path) as db:
            rows = {row.key.decode(): row for row in db.table("t").scan(end="count")}
        assert all(row["a:"] == row["b:"] for row in rows.values())
        assert all(int(rows[key]["a:"].split()[0]) >= count for key, count in acknowledged.items())
