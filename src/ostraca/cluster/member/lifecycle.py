"""Keeps a process in its cluster, session after session, until it leaves."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from ostraca.cluster.member.session import Session
from ostraca.cluster.member.settings import NodeSettings
from ostraca.cluster.stores import Stores
from ostraca.host.admin import CatalogAdmin
from ostraca.model.errors import Error, Unavailable
from ostraca.runtime.backoff import Backoff
from ostraca.runtime.tasks import PeriodicTask
from ostraca.runtime.world import World
from ostraca.storage.objects.disk_cache import DiskCache
from ostraca.storage.objects.files import ObjectFiles

_logger = logging.getLogger(__name__)

_HANDOVER_PATIENCE = 30.0  # Without a tablet leaving.
_ABSENCE = 1.0
_CHECK_EVERY = 0.1
_REJOIN_EVERY = 1.0
_LINGER = 2.0  # Clients ask each second which of their nodes are still there.


class Lifecycle:
    def __init__(self, settings: NodeSettings, world: World) -> None:
        """Raises if the settings are wrong. It does not join yet."""
        self._settings = settings
        self._world = world
        self.stores = stores = Stores(settings.store, settings.log_store)
        self.files = ObjectFiles(stores.main, DiskCache(settings.cache, settings.cache_size))
        for bucket in stores.own:
            bucket.check_create_if_absent()
        # The latest, which may have ended.
        self.session = Session(settings, stores, self.files, world)
        self.trouble = ""  # While the node is out of the cluster: why.
        self.is_closing = False  # It has handed its tablets over, and is about to close its port.
        self._draining = False
        self._watches: list[tuple[str, Callable[[], None]]] = []
        self._lock = threading.Lock()  # Held to change the session, its watches or `_leaving`.
        self._leaving = threading.Event()
        self._task = PeriodicTask("rejoining", self._rejoin_if_out, _CHECK_EVERY, world)

    def join(self, admin: CatalogAdmin) -> None:
        self.session.join(admin, False)
        self._admin = admin
        self._task.start()

    def live(self) -> Session:
        if (session := self.session).ended.is_set() or self.is_cut_off():
            reason = self.trouble or session.trouble() or "it cannot reach etcd"
            raise Unavailable(f"node {self._settings.address} is out of the cluster: {reason}")
        return session

    def is_leaving(self) -> bool:
        return self._leaving.is_set()

    def is_cut_off(self) -> bool:
        """Whether callers had better try another node than wait for this one."""
        return self.session.membership.lease.lapsed_for() > _ABSENCE

    def watch(self, prefix: str, changed: Callable[[], None]) -> None:
        with self._lock:
            self._watches.append((prefix, changed))
            _follow(self.session, prefix, changed)

    def drain(self, draining: bool) -> None:
        if not self._leaving.is_set():
            self._draining = draining
            self.live().membership.set_state(draining)

    def hand_over(self) -> None:
        """Give the tablets to other nodes, if there are any, and stop being sent requests."""
        with self._lock:
            self._leaving.set()
        # A commit waits for as long as etcd is away, and the process must end even then.
        worker = threading.Thread(target=self._hand_over, name="ostraca-leave", daemon=True)
        worker.start()
        while worker.is_alive() and not self.is_cut_off():
            worker.join(0.1)

    def close(self) -> None:
        with self._lock:
            self._leaving.set()
        self._task.stop(wait=False)
        self.session.end()

    def _hand_over(self) -> None:
        with suppress(Error):
            session = self.live()
            membership = session.membership
            membership.set_state(draining=True)
            left, backoff = -1, Backoff(_HANDOVER_PATIENCE, shortest=0.02)
            while not session.ended.wait(backoff.next_pause()):
                count = len(session.server.tablets()) + len(session.order_executor.orders)
                if count != left:
                    left = count
                    backoff.reset()
                if self.stores.are_down():  # Then no tablet can be flushed.
                    return
                members = membership.members.values()
                takers = any(not each.draining and each.name != session.id for each in members)
                if not count or not takers or backoff.is_spent():
                    break
            session.local.flush_all()  # So that the next owner of what is left starts at once.
            session.server.close()
            membership.set_state(draining=True, leaving=True)
            if takers and not left:
                self.is_closing = True
                self._world.wait(SimpleQueue(), _LINGER)

    def _rejoin_if_out(self) -> None:
        try:
            if (self.trouble or self.session.trouble()) and not self._leaving.is_set():
                self._rejoin()
        except Error as error:
            self._report(str(error))
        except Exception as error:
            _logger.exception("rejoining failed")
            self._report(repr(error))
        self._task.period = _REJOIN_EVERY if self.trouble else _CHECK_EVERY

    def _rejoin(self) -> None:
        self._report(self.trouble or self.session.trouble())
        self.session.end()
        session = Session(self._settings, self.stores, self.files, self._world)
        with self._lock:
            if self._leaving.is_set():
                session.end()
                return
            self.session, self.trouble = session, ""
            for prefix, changed in self._watches:
                _follow(session, prefix, changed)
        try:
            session.join(self._admin, self._draining)
        except BaseException:
            session.end()
            raise
        _logger.info("this node has joined the cluster again, as %s", session.id)

    def _report(self, trouble: str) -> None:
        if trouble != self.trouble:
            _logger.error("this node is out of the cluster, and will try to rejoin: %s", trouble)
        self.trouble = trouble


def _follow(session: Session, prefix: str, changed: Callable[[], None]) -> None:
    session.membership.watch(prefix, lambda revision, changes: changed())
