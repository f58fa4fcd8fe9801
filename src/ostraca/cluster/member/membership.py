"""A node's place in the cluster, under one id and one lease."""

import logging
import random
import secrets
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib.metadata import version

from msgspec.structs import replace

from ostraca.backend.placement import LostNode
from ostraca.catalog.catalog import Catalog, decode, encode, key_of
from ostraca.catalog.etcd_client import EtcdClient
from ostraca.catalog.etcd_lease import Lease
from ostraca.catalog.etcd_watch import Changes, Watch
from ostraca.catalog.records import FORMAT_LEVEL, ClockEntry, Record
from ostraca.catalog.tables import TableEntry
from ostraca.client.credentials import new_secret
from ostraca.cluster.catalog_recovery.rollback_detection import WatermarkedKeyValues, establish
from ostraca.cluster.member.settings import NodeSettings
from ostraca.cluster.orders import Order
from ostraca.cluster.records import Identity, LogMark, Mastership, Member, MemberLevel, TableClosing
from ostraca.cluster.routing.peers import Peers
from ostraca.cluster.stores import Stores
from ostraca.model.errors import (
    Conflict,
    DataDamaged,
    Error,
    FailedPrecondition,
    NotServing,
    StorageFailed,
)
from ostraca.runtime.tasks import PeriodicTask
from ostraca.runtime.world import World
from ostraca.storage.objects.bucket import Bucket
from ostraca.storage.objects.log_format import Mark

_logger = logging.getLogger(__name__)

_WATCHED = {
    kind.KIND: kind
    for kind in (Identity, Member, MemberLevel, Mastership, TableEntry, TableClosing, Order)
}

# For calls under way to a node that has gone. One that left in good order will answer them.
_GRACE_OF_DEAD = 0.5
_GRACE_OF_DRAINED = 30.0
_SECONDS_PER_CANDIDATE = 0.0002


class Membership:
    """Thread-safe. No commit through `keys` or `catalog` takes effect once it has ended."""

    def __init__(self, settings: NodeSettings, stores: Stores, world: World) -> None:
        """Checks that etcd and the store belong together. `announce` makes the node known."""
        self.id = secrets.token_hex(8)
        self.world = world
        self.stores = stores
        self.bucket = bucket = stores.main
        self.members: dict[str, Member] = {}  # Follows etcd. Replaced whole at each change.
        self.master = ""  # Likewise: a node's id, if there is a master.
        self.lost: deque[LostNode] = deque(maxlen=20)
        self.published = LogMark(self.id, Mark(), store=stores.log_url)
        self._masters: deque[str] = deque(maxlen=2)  # The present one, and the one before.
        self._levels: dict[str, int] = {}  # That members understand, by their ids.
        self._watches: list[Watch] = []
        self._lock = threading.Lock()
        self._members_lock = threading.Lock()  # Guards `_levels`, together with `members`.
        with ExitStack() as stack:
            client = EtcdClient(settings.etcd)
            stack.callback(client.close)
            if not settings.trial:
                client.check_versions()
            self.lease = Lease(client, world)
            stack.callback(self.lease.revoke)
            self.keys = self.lease.keys
            self.identity = establish(self.keys, bucket)
            stores.register_log_store(self.identity.cluster_id, self.identity.level)
            self._stack = stack.pop_all()
        self.catalog = Catalog(WatermarkedKeyValues(self.keys, bucket, self.identity.generation))
        secret, digest = new_secret()
        self.record = Member(
            self.id, settings.address, version("ostraca"), digest, settings.capacity, settings.pool
        )
        self.peers = Peers(settings.credentials.as_node(self.id, secret), self.address_of)
        self._stack.callback(self.peers.close)
        self._publisher = ThreadPoolExecutor(1, "ostraca-horizon")
        self._stack.callback(self._publisher.shutdown, wait=False)

    def announce(self, draining: bool, elected: Callable[[], None]) -> None:
        """`elected` is called if this node becomes the master, which it then is to its end."""
        self.record = replace(self.record, draining=draining)
        leased = {key_of(r): encode(r) for r in (self.record, MemberLevel(self.id, FORMAT_LEVEL))}
        mark = {key_of(self.published): encode(self.published)}
        self.keys.commit({}, leased | mark, leased)
        self.watch(Member.KIND, self._members_changed)
        self.watch(f"{Identity.KIND}/", self._identity_changed)
        self.watch(f"{Mastership.KIND}/", lambda _, changes: self._elect(changes, elected))

    def publish_mark(self, mark: Mark) -> None:
        with self._lock:
            self._publish(replace(self.published, mark=mark))

    def publish_clock(self, clock: ClockEntry) -> None:
        """Requests wait for this. So it gives up when the lease lapses, which no commit does."""
        try:
            publishing = self._publisher.submit(self._publish_clock, clock)
            while self.lease.holds():
                with suppress(TimeoutError):
                    return publishing.result(0.05)
        except (Error, RuntimeError) as error:  # The latter once the membership has ended.
            if isinstance(error, FailedPrecondition) and self.lease.holds():  # As when it is full.
                raise StorageFailed(str(error)) from error
        raise NotServing(f"node {self.record.address} has lost touch with etcd")

    def set_state(self, draining: bool, leaving: bool = False) -> None:
        with self._lock:
            self.record = replace(self.record, draining=draining, leaving=leaving)
            key = key_of(self.record)
            self.keys.commit({}, {key: encode(self.record)}, leased=[key])

    def store_of(self, log: LogMark) -> Bucket:
        return self.stores.checked(log.store, self.identity.cluster_id)

    def member(self, node: str) -> Member | None:
        """None only if the node is gone for good."""
        return self.members.get(node) or (self.catalog.get(Member, node) if node else None)

    def address_of(self, node: str) -> str:
        if (member := self.member(node)) is None:
            raise NotServing("the tablet's node is gone, and another has yet to take it over")
        return member.address

    def watch(self, prefix: str, apply: Callable[[int, Changes], None]) -> None:
        """`apply` hears nothing of a change that leaves one of the cluster's records unreadable."""
        self.watch_all(prefix, lambda revision, changes: apply(revision, _readable(changes)))

    def watch_all(self, prefix: str, apply: Callable[[int, Changes], None]) -> None:
        watch = Watch(self.keys, prefix, apply)
        self._watches.append(watch)
        self._stack.callback(watch.stop)

    def repeat(self, name: str, work: Callable[[], object], period: float) -> PeriodicTask:
        """A task, yet to be started, that stops by itself once the lease has ended."""

        def while_member() -> object:
            if self.lease.ended.is_set():
                task.stop()
                return False
            try:
                return work()
            except Exception:
                if self.lease.ended.is_set():  # That is the cause, and it has been logged.
                    return False
                raise

        task = PeriodicTask(name, while_member, period, self.world)
        return task

    def faults(self) -> list[str]:
        return [watch.failure for watch in self._watches if watch.failure]

    def end(self) -> None:
        self._stack.close()

    def _publish_clock(self, clock: ClockEntry) -> None:
        """The horizon is for whoever replays this log, and the rest for nodes that join."""
        with self._lock:
            self._publish(self.published.with_horizon(clock.micros), clock)

    def _publish(self, record: LogMark, *others: Record) -> None:
        self.keys.commit({}, {key_of(each): encode(each) for each in (record, *others)})
        self.published = record

    def _members_changed(self, revision: int, changes: Changes) -> None:
        with self._members_lock:
            before, members = self.members, self.members.copy()
            for key, value in changes.items():
                kind, _, node = key.partition("/")
                if value is None:
                    (members if kind == Member.KIND else self._levels).pop(node, None)
                elif kind == Member.KIND:
                    members[node] = decode(Member, value)
                elif kind == MemberLevel.KIND:
                    self._levels[node] = decode(MemberLevel, value).level
            self.members = members
        for node in before.keys() - members.keys():
            self.peers.forget(node, _GRACE_OF_DRAINED if before[node].draining else _GRACE_OF_DEAD)
            if not before[node].draining:
                lost = LostNode(self.world.micros(), before[node].address, node in self._masters)
                self.lost.append(lost)
        self._expel_older_members()

    def _identity_changed(self, revision: int, changes: Changes) -> None:
        for value in filter(None, changes.values()):
            self.keys.note_format_level(decode(Identity, value).level)
        self._expel_older_members()

    def _expel_older_members(self) -> None:
        """A node may have checked the level just before it rose, and joined just after."""
        level = self.keys.format_level
        with self._members_lock:
            older = [m for m in self.members.values() if self._levels.get(m.name, 1) < level]
        for member in older:
            _logger.warning("node %s is too old for format level %d", member.address, level)
            self.keys.evict(key_of(member))

    def _elect(self, changes: Changes, elected: Callable[[], None]) -> None:
        claim = Mastership(self.id)
        key = key_of(claim)
        if (value := changes.get(key)) is not None:
            before, self.master = self.master, decode(Mastership, value).node
            self._masters.append(self.master)
            if self.master == self.id != before:
                try:
                    elected()
                except BaseException:
                    self.lease.ended.set()  # So that another node becomes the master.
                    raise
            return
        self.master = ""
        # Thousands of candidates must not all write at once.
        self.lease.ended.wait(random.random() * _SECONDS_PER_CANDIDATE * len(self.members))
        if self.keys.get(key) is None:
            with suppress(Conflict):
                self.keys.commit({key: None}, {key: encode(claim)}, leased=[key])


def _readable(changes: Changes) -> Changes:
    readable = {}
    for key, value in changes.items():
        try:
            if value is not None and (kind := _WATCHED.get(key.partition("/")[0])):
                decode(kind, value, key)
            readable[key] = value
        except DataDamaged as error:
            _logger.error("%s", error)
    return readable
