"""The daily backups that a table's `automated_backup_policy` asks for."""

import logging
from contextlib import suppress
from datetime import UTC, datetime

from ostraca.catalog.tables import TableEntry
from ostraca.frontends.bigtable.admin import instance_store, paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.backup_store import attributes_of
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import micros_of, timestamp
from ostraca.frontends.bigtable.admin.table_settings import attribute_of, stored_settings
from ostraca.host.host import Host
from ostraca.model.errors import AlreadyExists, Error, TableNotFound
from ostraca.runtime.tasks import PeriodicTask
from ostraca.service import audit
from ostraca.service.profile_check import ProfileCheck

_ROUND_SECONDS = 600

_log = logging.getLogger(__name__)


class AutomatedBackups:
    """Every node of a cluster runs one. A backup is named for its day, so only one makes it."""

    def __init__(self, host: Host, profiles: ProfileCheck) -> None:
        self._host = host
        self._profiles = profiles
        self._task = PeriodicTask("backups", self.take_due, _ROUND_SECONDS, host.world)
        self._task.start()

    def take_due(self) -> None:
        """One table's failure does not hold up the others. The next round tries it again."""
        for table in self._host.catalog.scan_readable(TableEntry)[0]:
            if attribute_of("automated_backup_policy") in table.attributes:
                try:
                    self._take(table)
                except Exception as error:
                    unforeseen = not isinstance(error, Error)
                    _log.warning("cannot back up %s: %s", table.name, error, exc_info=unforeseen)

    def close(self) -> None:
        self._task.stop()

    def _take(self, table: TableEntry) -> None:
        policy = stored_settings(table).automated_backup_policy
        now = self._host.world.micros()
        admin = AdminContext(self._host, self._host, self._profiles, now)
        instance = instance_store.load(admin, paths.parent_of(table.name))
        day = datetime.fromtimestamp(now // 1_000_000, UTC)
        cluster = instance.clusters[min(instance.clusters)]
        name = f"{cluster.name}/backups/auto.{day:%Y%m%d}.{table.id:016x}"
        if policy.disabled or self._host.backups.snapshots(name):
            return
        backup = pb.Backup(start_time=timestamp(now))
        if hot := micros_of(policy.keep_hot_duration):
            backup.backup_type = backup.HOT
            backup.hot_to_standard_time.CopyFrom(timestamp(now + hot))
        expires = now + micros_of(policy.retention_period)
        with suppress(AlreadyExists, TableNotFound):
            self._host.backups.create_snapshot(table.name, name, expires, attributes_of(backup))
            audit.record("AutomatedBackup", "server", "", table.name, detail=f"as {name}")
