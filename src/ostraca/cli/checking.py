"""Commands that look for damage, and repair it."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import click

from ostraca.api.database import Database
from ostraca.cli.arguments import Json
from ostraca.cli.cluster import repair_cluster
from ostraca.cli.cluster_options import Services, with_services
from ostraca.cli.failures import exit_code
from ostraca.cli.printing import counted, print_json
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import Progress, progress
from ostraca.integrations.backups.saving import temporary_snapshot
from ostraca.integrations.backups.stored_files import spans
from ostraca.local import check as folder_check
from ostraca.local import repair as repairing
from ostraca.model.display import show_size
from ostraca.model.errors import DataDamaged, InvalidArgument
from ostraca.model.limits import MIB

_PART = 4 * MIB
_PARTS_AHEAD = 7  # They may be of the files that come next.


@with_target
def check(target: Target, json: Json = False) -> None:
    """Read all stored data, and name the files and rows that are damaged.

    In a folder that nobody has open it checks everything, and changes nothing. Through a server
    it checks the SSTables and the change stream of every table.

    Examples:
      ostraca check --data data
    """
    place = target.resolved()
    with progress("Checking", "bytes") as show:
        if isinstance(place, Path):
            found = folder_check.check(place, show)
        else:
            with target.open() as db:
                found = _check_tables(db, show)
    if json:
        print_json({"files": found.files, "bytes": found.bytes, "problems": found.problems})
    else:
        for problem in found.problems:
            print(f"damaged: {problem}")
        verdict = counted(len(found.problems), "problem") if found.problems else "no damage"
        print(f"Checked {counted(found.files, 'file')} ({show_size(found.bytes)}): {verdict}.")
        if found.problems:
            print("Restore from a backup. Of a folder, `ostraca repair --data` saves what it can.")
    if found.problems:
        raise click.exceptions.Exit(exit_code(DataDamaged()))


@with_target
@with_services
def repair(target: Target, services: Services, json: Json = False) -> None:
    """Make a damaged folder usable again, or rebuild a cluster's catalog, and say what was lost.

    Examples:
      ostraca repair --data data
      ostraca repair --etcd 10.0.0.1:2379 --store s3://bucket/ostraca
    """
    if services.given:
        repair_cluster(services, json)
        return
    if not isinstance(place := target.resolved(), Path):
        raise InvalidArgument(
            "stop the server and give --data, or for a cluster --etcd and --store"
        )
    with progress("Checking", "bytes") as show:
        done = repairing.repair(place, show)
    if json:
        originals = done.originals and str(done.originals)
        print_json(vars(done) | {"originals": originals})
    elif done.originals is None:
        print("No damage was found. Nothing was changed.")
    else:
        for problem in done.problems:
            print(f"damaged: {problem}")
        for loss in done.lost:
            print(f"lost: {loss}")
        for effect in done.effects:
            print(f"{effect}.")
        outcome = "Repaired, with the losses above" if done.lost else "Repaired, with no row lost"
        print(f"{outcome}. The originals are in {done.originals}.")


class _SnapshotFiles:
    """A check reads each file once, nearly in order. So this asks for large parts, and ahead."""

    def __init__(self, db: Database, snapshot: str, sizes: dict[str, int]) -> None:
        self._read = partial(db.backups.read_file, snapshot)
        self._sizes = sizes  # In the order of the check.
        self._order = [(name, n) for name, size in sizes.items() for n in range(-(-size // _PART))]
        self._places = {part: at for at, part in enumerate(self._order)}
        self._threads = ThreadPoolExecutor(_PARTS_AHEAD + 1, "ostraca-check")
        self._part = lru_cache(_PARTS_AHEAD + 5)(self._fetch)

    def read(self, name: str, offset: int, length: int) -> bytes:
        first, last = offset // _PART, (offset + length - 1) // _PART
        parts = [self._part(name, number) for number in range(first, last + 1)]
        after = self._places.get((name, last), len(self._order)) + 1
        for later in self._order[after : after + _PARTS_AHEAD]:
            self._part(*later)
        with suppress(DataDamaged):  # A file that is cut short may still have these bytes.
            start = offset - first * _PART
            data = b"".join(part.result() for part in parts)[start : start + length]
            if len(data) == length:
                return data
        return b"".join(self._read(name, offset + at, part) for at, part in spans(length))

    def _fetch(self, name: str, number: int) -> Future[bytes]:
        length = min(_PART, self._sizes.get(name, 0) - number * _PART)
        return self._threads.submit(
            lambda: self._read(name, number * _PART, length) if length > 0 else b""
        )


def _check_tables(db: Database, show: Progress) -> folder_check.CheckReport:
    found = folder_check.CheckReport()
    for table in db.table_paths():
        with temporary_snapshot(db, table) as snapshot:
            tablets = db.backups.snapshot_tablets(snapshot.name)
            files = {file: f"table {table}" for one in tablets for file in one.stored_files()}
            sizes = {file.name: file.size for file in files}
            found.verify(_SnapshotFiles(db, snapshot.name, sizes), files.items(), show)
        if snapshot.table.stream is not None:
            _check_stream(db, table, found)
    return found


def _check_stream(db: Database, table: str, found: folder_check.CheckReport) -> None:
    """No snapshot has journal files, so they are read as a stream, up to the first damage."""
    try:
        for _ in db.table_at(table).changes().batches():
            pass
    except DataDamaged as error:
        found.note(error, f"the change stream of table {table}")
