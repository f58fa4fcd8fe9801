"""A node's life under one id: from joining until it leaves, or loses its lease or its log."""

import random
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from ostraca.backend.placement import Placement
from ostraca.client.methods import Rpc
from ostraca.client.remote import RemoteBackend
from ostraca.cluster.master.garbage_collection import GarbageCollector
from ostraca.cluster.master.load_poller import LoadPoller
from ostraca.cluster.master.master import Master
from ostraca.cluster.member import table_cache
from ostraca.cluster.member.clock_skew import check_clock_skew
from ostraca.cluster.member.local_tablets import LocalTablets
from ostraca.cluster.member.membership import Membership
from ostraca.cluster.member.order_executor import OrderExecutor
from ostraca.cluster.member.settings import NodeSettings
from ostraca.cluster.rpcs import REACHES_STORE
from ostraca.cluster.stores import Stores
from ostraca.host.admin import CatalogAdmin
from ostraca.host.uploads import Uploads
from ostraca.model.errors import Error, FailedPrecondition, Unavailable
from ostraca.model.limits import MIB
from ostraca.runtime.tasks import PeriodicTask
from ostraca.runtime.world import World
from ostraca.storage.objects.files import ObjectFiles
from ostraca.tabletserver.options import MIN_MEMORY

Q = TypeVar("Q")
A = TypeVar("A")

# Whoever takes over a tablet reads this much of the log at most, within about a second.
_LOG_SIZE = 32 * MIB
# Of the memory budget, for the log's tail, the store's buffers and the entries of tablets.
_SET_ASIDE = 64 * MIB
_ASKED = 3  # Of the other nodes, whether they reach the store.
_PLACEMENT_PATIENCE = 90.0  # An operator's move waits for a flush.


class Session:
    def __init__(
        self, settings: NodeSettings, stores: Stores, files: ObjectFiles, world: World
    ) -> None:
        """Does not join yet."""
        self.settings = settings
        self.membership = Membership(settings, stores, world)
        self.id = self.membership.id
        self.peers = self.membership.peers
        self.ended = self.membership.lease.ended
        self.master: Master | None = None  # If this node is the master.
        self.garbage_collector: GarbageCollector | None = None  # Likewise.
        self.load_poller: LoadPoller | None = None  # Likewise.
        memory = settings.options.memory
        memory = max(memory - min(memory // 4, _SET_ASIDE), MIN_MEMORY)
        options = replace(settings.options, memory=memory)
        log_size = options.log_size or min(options.log_bytes, _LOG_SIZE)
        options = replace(options, merges=False, commit_delay=True, log_size=log_size)
        self.local = LocalTablets(self.membership, files, options, self._lose)
        self.server = self.local.server
        self.uploads = Uploads(self.server.sstables, world)
        self.order_executor = OrderExecutor(self.membership, self.local, self._lose)
        self._reason = ""
        self._task = PeriodicTask("session checks", self._check, 0.25, world)

    def join(self, admin: CatalogAdmin, draining: bool) -> None:
        def elected() -> None:
            self.master = Master(self.membership)
            self.load_poller = LoadPoller(self.membership, self.master)
            self.garbage_collector = GarbageCollector(self.membership, self.master.keys, admin)
            self.garbage_collector.start()

        check_clock_skew(self.membership)
        self.membership.announce(draining, elected)
        # Only now, so that a change to a table is either in its first reading, or waits for it.
        self.membership.watch(table_cache.PREFIX, self.local.tables.apply)
        self.local.tables.wait_for(1, 30.0)
        self.server.start()
        self.order_executor.start()
        self._task.start()
        self.membership.repeat("store checks", self._check_stores, 0.25).start()

    def trouble(self) -> str:
        """Why the session cannot go on, if so."""
        if self._reason:
            return self._reason
        # A new log takes a new session. Until the store is back, this one can at least read.
        if self.local.log.failure and not self.membership.stores.are_failing():
            return self.local.log.failure
        return "this node's lease in etcd has ended" if self.ended.is_set() else ""

    def faults(self) -> list[str]:
        """What it fails to do although it goes on. Each has been logged."""
        tables = self.local.tables.by_id
        faults = [why for entry, why in self.local.damaged.copy().values() if entry.table in tables]
        faults += ["the store is down"] if self.membership.stores.are_down() else []
        for part in (self.membership, self.master, self.garbage_collector):
            faults += part.faults() if part else []
        return faults

    def ask_master(self, rpc: Rpc[Q, A], request: Q, timeout: float | None = 10.0) -> A:
        if not (master := self.membership.master):
            raise Unavailable("the cluster is electing a master")
        return self.peers.connection(master, timeout).call(rpc, request)

    def placement(self) -> Placement:
        if self.load_poller is not None:
            return self.load_poller
        if (master := self.membership.master) in ("", self.id):
            raise Unavailable("the cluster is electing a master")
        connection = self.peers.connection(master, _PLACEMENT_PATIENCE)
        return RemoteBackend(connection).admin.placement()

    def end(self) -> None:
        """Flushes nothing. Whoever gets the tablets replays the log."""
        self.server.disown()  # Before the lease is revoked, for then others may serve them.
        self.local.log.close()
        self.membership.end()
        self._task.stop()
        self.order_executor.stop()
        self.server.abandon()

    def _lose(self, error: Error) -> None:
        self._reason = self._reason or str(error)
        self.ended.set()

    def _check(self) -> None:
        self.uploads.expire()
        self.server.clock.now()
        if (steps := self.server.clock.steps) != self.local.compared_steps:
            try:
                check_clock_skew(self.membership)
                self.local.compared_steps = steps
            except FailedPrecondition as error:
                self._lose(error)

    def _check_stores(self) -> None:
        """Give up the tablets if other nodes could do more with them. They are asked first, so
        that a store which comes back in between counts against nobody."""
        stores = self.membership.stores
        if stores.are_failing():
            down_for_all = self._is_store_down_for_others()
            if not stores.are_reachable() and not down_for_all and stores.are_down():
                self._lose(Unavailable("this node cannot reach the store"))

    def _is_store_down_for_others(self) -> bool:
        """Also if there are none, but not if none answers."""
        others = [node for node in self.membership.members if node != self.id]
        asked = []
        for node in random.sample(others, min(_ASKED, len(others))):
            with suppress(Error):
                asked.append(self.peers.connection(node, 10.0).submit(REACHES_STORE, None, bool))
        return not others or {each.result() for each in asked if not each.exception()} == {False}
