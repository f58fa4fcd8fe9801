"""The master's slow duties: checkpoints, and deleting what nothing needs any more.

Whatever is deleted is judged by a checkpoint that is already in the store. So that checkpoint
stays complete, and an etcd that has lost data, which gets no checkpoint, deletes nothing.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog, in_batches
from ostraca.catalog.etcd import EtcdKeyValues
from ostraca.catalog.records import Snapshot, TableEntry, TabletEntry
from ostraca.cluster import checkpoints, rpcs
from ostraca.cluster.checkpoints import CHECKPOINTS, Checkpoint
from ostraca.cluster.member.membership import Membership
from ostraca.cluster.records import PASSING, Identity, LogMark, Member
from ostraca.cluster.rollback_detection import (
    WITNESSES,
    CatalogLost,
    Serial,
    Witnessed,
    serials,
    verify,
)
from ostraca.host.admin import CatalogAdmin
from ostraca.model.errors import Error
from ostraca.storage.objects.files import ObjectFiles
from ostraca.storage.objects.log_format import Mark
from ostraca.storage.objects.log_recovery import trim

_logger = logging.getLogger(__name__)

_TICK = 1.0
_CHECKPOINT_EVERY = (2.0, 30.0)
_SWEEP_EVERY = (15.0, 60.0)
_SHARE_OF_TIME = 0.05  # A large catalog gets them less often.
_KEPT_CHECKPOINTS = 3


class Keeper:
    def __init__(self, membership: Membership, keys: EtcdKeyValues, admin: CatalogAdmin) -> None:
        """`keys` commit only for the master."""
        self._membership = membership
        self._keys = keys
        self._admin = admin
        self._bucket = membership.bucket
        self._files = ObjectFiles(membership.bucket)
        self._witnessed = Witnessed(keys, membership.bucket, membership.identity.generation)
        self._failures: dict[str, str] = {}  # By duty.
        self._saving = threading.Lock()
        self._checkpoints = 0
        self._sweeping = threading.Lock()
        self._unused: set[str] = set()  # Files that the last sweep found so.
        self._trimmed: dict[str, Mark] = {}

    def start(self) -> None:
        # Apart, so that a sweep of millions of files delays no checkpoint.
        for duty in (
            (self.checkpoint, *_CHECKPOINT_EVERY, 0.0),
            (self.sweep, *_SWEEP_EVERY, _SWEEP_EVERY[0]),
        ):
            threading.Thread(None, self._repeat, "ostraca-keeper", duty, daemon=True).start()

    def faults(self) -> list[str]:
        return list(self._failures.copy().values())

    def checkpoint(self) -> Checkpoint:
        with self._saving:
            own, found = self._membership.identity, verify(self._keys, self._bucket)
            if found is None or found.at_level(own.level) != own:
                raise CatalogLost("the catalog in etcd has been replaced")
            now, changes = self._membership.world.micros(), self._keys.counted()
            pairs = [pair for pair in self._keys.scan("") if not pair[0].startswith(PASSING)]
            # Read after the pairs, so that it covers whatever they hold.
            level = (Catalog(self._keys).get(Identity, "") or found).level
            checkpoint = Checkpoint(now, changes, pairs, level)
            serial = self._witnessed.witness()
            self._checkpoints += 1
            checkpoints.save(self._bucket, serial, checkpoint)
            older = [s for s in serials(self._bucket, CHECKPOINTS) if s <= serial]
            self._delete(CHECKPOINTS, older[:-_KEPT_CHECKPOINTS])
            included = Serial(serial.generation, changes)
            self._delete(WITNESSES, [s for s in serials(self._bucket, WITNESSES) if s <= included])
            return checkpoint

    def sweep(self) -> bool:
        """A file goes when two sweeps in a row find it unused, so that running reads can end.

        Returns whether any file awaits the second. An unreadable record may need any file or log,
        so none goes while there is one.
        """
        with self._sweeping:
            self._keys.delete_unused_parts()
            self._admin.remove_expired()
            # In this order: a listed file that its node no longer holds back has been committed
            # before the checkpoint, or never will be.
            unused = self._not_held_back(self._files.names())
            with self._admin.lock:
                catalog = self.checkpoint()
            tablets = catalog.scan(TabletEntry)
            ids = {table.id for table in catalog.scan(TableEntry)}
            self._trim_logs(catalog, {tablet.log for tablet in tablets if tablet.table in ids})
            unused -= {ref.file.name for tablet in tablets for ref in tablet.files}
            doomed, self._unused = unused & self._unused, unused - self._unused
            self._bucket.delete([self._files.path(name) for name in doomed])
            ids |= {snapshot.id for snapshot in catalog.scan(Snapshot)}
            strays = [tablet for tablet in tablets if tablet.table not in ids]
            for part in in_batches(strays, lambda tablet: tablet):
                Catalog(self._witnessed).change(old=part)
            return bool(self._unused)

    def _not_held_back(self, names: Iterable[str]) -> set[str]:
        by_writer = defaultdict(set)
        for name in names:
            by_writer[name.partition("-")[0]].add(name)
        living = {key.partition("/")[2] for key, _ in self._keys.scan(f"{Member.KIND}/")}

        def free(writer: str) -> Collection[str]:
            if writer not in living:
                return by_writer[writer]
            try:
                connection = self._membership.peers.connection(writer, timeout=5.0)
                return by_writer[writer].difference(connection.call(rpcs.UNCOMMITTED, None))
            except Error:
                return ()

        with ThreadPoolExecutor(16, "ostraca-keeper") as pool:
            return {name for names in pool.map(free, by_writer) for name in names}

    def _trim_logs(self, catalog: Checkpoint, needed: set[str]) -> None:
        for record in catalog.scan(LogMark):
            log, mark = record.name, record.mark
            if mark.seal is not None and log not in needed:
                trim(self._bucket, log, replace(mark, released=mark.seal))
                Catalog(self._keys).change(old=[record])
                self._trimmed.pop(log, None)
            elif self._trimmed.get(log, Mark()) != mark:
                trim(self._bucket, log, mark)
                self._trimmed[log] = mark

    def _delete(self, folder: str, serials: list[Serial]) -> None:
        self._bucket.delete([f"{folder}/{serial}" for serial in serials])

    def _repeat(self, task: Callable[[], object], short: float, long: float, first: float) -> None:
        """Every `short` seconds while the catalog changes or the task returns True, else `long`."""
        ended = self._membership.lease.ended
        soonest = latest = time.monotonic() + first
        busy, seen = False, -1
        while not ended.is_set():
            started = time.monotonic()
            try:
                if started >= latest or (started >= soonest and (busy or self._changes() != seen)):
                    seen = self._changes()
                    busy = task() is True
                    self._failures.pop(task.__name__, None)
                    latest = started + long
                    soonest = started + max(short, (time.monotonic() - started) / _SHARE_OF_TIME)
            except CatalogLost as error:
                _logger.error("%s", error)
                ended.set()
            except Exception as error:
                failure = f"the master cannot {task.__name__}: {error}"
                if failure != self._failures.get(task.__name__) and not ended.is_set():
                    _logger.warning("%s", failure, exc_info=not isinstance(error, Error))
                self._failures[task.__name__] = failure
                now = time.monotonic()
                soonest = latest = now + min(short, (now - started) / _SHARE_OF_TIME)
            ended.wait(_TICK)

    def _changes(self) -> int:
        """A number that changes with the catalog. The witnesses of checkpoints do not count."""
        return self._keys.counted() - self._checkpoints
