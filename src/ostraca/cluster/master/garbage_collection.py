"""The master's slow duties: checkpoints, and deleting what nothing needs any more.

Whatever is deleted is judged by a checkpoint that is already in the store. So that checkpoint
stays complete, and an etcd that has lost data, which gets no checkpoint, deletes nothing.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from math import inf

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog, in_batches
from ostraca.catalog.etcd import EtcdKeyValues
from ostraca.catalog.journal_records import JournalFile
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import Snapshot, TableEntry
from ostraca.cluster import rpcs
from ostraca.cluster.catalog_recovery.checkpoints import Checkpoint, Checkpointer
from ostraca.cluster.catalog_recovery.rollback_detection import CatalogLost, WatermarkedKeyValues
from ostraca.cluster.member.membership import Membership
from ostraca.cluster.records import LogMark, Member
from ostraca.host.admin import CatalogAdmin
from ostraca.model.errors import Error
from ostraca.runtime.tasks import PeriodicTask
from ostraca.storage.objects.files import ObjectFiles
from ostraca.storage.objects.log_format import Mark
from ostraca.storage.objects.log_recovery import trim

_logger = logging.getLogger(__name__)

# In seconds: while the catalog changes, and otherwise.
_CHECKPOINT_EVERY = (2.0, 30.0)
_COLLECT_EVERY = (15.0, 60.0)
_SHARE_OF_TIME = 0.05  # A large catalog gets them less often.


class GarbageCollector:
    def __init__(self, membership: Membership, keys: EtcdKeyValues, admin: CatalogAdmin) -> None:
        """`keys` commit only for the master."""
        bucket, identity = membership.bucket, membership.identity
        self.checkpointer = Checkpointer(keys, bucket, identity, membership.world)
        self._membership = membership
        self._keys = keys
        self._admin = admin
        self._bucket = bucket
        self._files = ObjectFiles(bucket)
        self._watermarked = WatermarkedKeyValues(keys, bucket, identity.generation)
        self._collecting = threading.Lock()
        self._unused: set[str] = set()  # Files that the last collection found so.
        self._trimmed: dict[str, Mark] = {}
        # Apart, so that a listing of millions of files delays no checkpoint.
        self._tasks = [
            self._schedule("checkpoint", self.checkpointer.save, *_CHECKPOINT_EVERY),
            self._schedule("garbage collection", self.collect, *_COLLECT_EVERY),
        ]

    def start(self) -> None:
        self._tasks[0].wake()
        for task in self._tasks:
            task.start()

    def stop(self) -> None:
        for task in self._tasks:
            task.stop()

    def faults(self) -> list[str]:
        failures = (task.failure for task in self._tasks)
        return [f"the master cannot checkpoint or delete: {why}" for why in failures if why]

    def collect(self) -> bool:
        """A file goes when two collections in a row find it unused, so that running reads can end.

        Returns whether any file awaits the second. An unreadable record may need any file or log,
        so none goes while there is one.
        """
        with self._collecting:
            self._keys.delete_unused_parts()
            self._admin.remove_expired()
            # In this order: a listed file that its node no longer holds back has been committed
            # before the checkpoint, or never will be.
            unused = self._not_held_back(self._files.names())
            with self._admin.lock:
                catalog = self.checkpointer.save()
            tablets = catalog.scan(TabletEntry)
            ids = {table.id for table in catalog.scan(TableEntry)}
            self._trim_logs(catalog, {tablet.log for tablet in tablets if tablet.table in ids})
            unused -= {file.name for tablet in tablets for file in tablet.stored_files()}
            unused -= {each.file.name for each in catalog.scan(JournalFile)}
            doomed, self._unused = unused & self._unused, unused - self._unused
            self._bucket.delete([self._files.path(name) for name in doomed])
            ids |= {snapshot.id for snapshot in catalog.scan(Snapshot)}
            strays = [tablet for tablet in tablets if tablet.table not in ids]
            for part in in_batches(strays, lambda tablet: tablet):
                Catalog(self._watermarked).change(old=part)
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

        with ThreadPoolExecutor(16, "ostraca-uncommitted") as pool:
            return {name for names in pool.map(free, by_writer) for name in names}

    def _trim_logs(self, catalog: Checkpoint, needed: set[str]) -> None:
        for record in catalog.scan(LogMark):
            log, mark = record.name, record.mark
            if mark.seal is not None and log not in needed:
                trim(self._membership.store_of(record), log, replace(mark, released=mark.seal))
                Catalog(self._keys).change(old=[record])
                self._trimmed.pop(log, None)
            elif self._trimmed.get(log, Mark()) != mark:
                trim(self._membership.stores.at(record.store), log, mark)
                self._trimmed[log] = mark

    def _schedule(
        self, name: str, work: Callable[[], object], short: float, long: float
    ) -> PeriodicTask:
        """Every `short` seconds while the catalog changes or `work` returns True, else `long`."""
        now = self._membership.world.monotonic
        due, seen = -inf, -1

        def if_due() -> None:
            nonlocal due, seen
            started, changes = now(), self.checkpointer.changes()
            if started < due and changes == seen:
                return
            due, task.period = -inf, short
            try:
                if work() is not True:
                    due, seen = started + long, changes
                task.period = min(max(short, (now() - started) / _SHARE_OF_TIME), long)
            except CatalogLost as error:
                _logger.error("%s", error)
                self._membership.lease.ended.set()

        task = self._membership.repeat(name, if_due, short)
        return task
