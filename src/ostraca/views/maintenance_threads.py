"""The threads that maintain a host's materialized views."""

import threading
import time
from contextlib import suppress

from ostraca.catalog.tables import TableEntry
from ostraca.host.host import Host
from ostraca.model.errors import Error
from ostraca.runtime.tasks import PeriodicTask
from ostraca.views.interface import NewView, await_writes
from ostraca.views.maintainer import Maintainer
from ostraca.views.stored import StoredViews, leftovers

_REVIEW_SECONDS = 0.5
_starting = threading.Lock()


def maintained_views(host: Host) -> "MaintainedViews":
    """The host's own, which are maintained from the first call until it closes."""
    with _starting:
        if not isinstance(views := host.upkeep, MaintainedViews):
            views = host.upkeep = MaintainedViews(host)
        return views


class MaintainedViews(StoredViews):
    """Has a thread for each view that `Host.maintains`."""

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._lock = threading.Lock()  # Guards `_threads`.
        self._threads: dict[int, _ViewThread] = {}
        self._stopped = False
        self._reviewing = PeriodicTask("views", self._review, _REVIEW_SECONDS, host.world)
        self._reviewing.start()
        self._reviewing.wake()

    def create(self, view: NewView) -> None:
        super().create(view)
        self._reviewing.wake()

    def own(self) -> list[TableEntry]:
        """Those that this process maintains."""
        return [each.view for each in list(self._threads.values())]

    def stop(self, grace: float) -> None:
        """Views that are only a little behind get `grace` seconds to catch up."""
        self._reviewing.stop(wait=grace > 0)
        deadline = time.monotonic() + grace
        if grace:
            with suppress(Error):
                self._review()
                for view in self.own():
                    if view.view and view.view.filled:
                        await_writes(self, view.name, deadline - time.monotonic())
        self._stopped = True
        self._assign({}, wait=grace > 0)

    def _review(self) -> None:
        tables = self._admin.cached_tables()
        self._assign({t.id: t for t in tables if t.view and self._host.maintains(t.id)})
        if any(self._host.maintains(table.id) for table, _ in leftovers(tables)):
            self.remove_leftovers()

    def _assign(self, views: dict[int, TableEntry], wait: bool = False) -> None:
        with self._lock:
            views = {} if self._stopped else views
            leaving = [self._threads.pop(id) for id in self._threads.keys() - views.keys()]
            for id, view in views.items():
                if id not in self._threads:
                    self._threads[id] = _ViewThread(self._host, view)
                self._threads[id].view = view
        for thread in leaving:
            thread.task.stop(wait)


class _ViewThread:
    def __init__(self, host: Host, view: TableEntry) -> None:
        self.view = view
        self._host = host
        self._maintainer: Maintainer | None = None
        self.task = PeriodicTask(f"view {view.short_name}", self._work, 1.0, host.world)
        self.task.start()
        self.task.wake()

    def _work(self) -> bool:
        maintainer, self._maintainer = self._maintainer, None
        try:
            if maintainer is None or not maintainer.is_current():
                if not self._is_wanted():
                    return False
                maintainer = Maintainer(self._host, self.view)
            if not (busy := maintainer.step()):
                maintainer.wait().add_done_callback(lambda _: self.task.wake())
        except Error:
            if not self._is_wanted() or (maintainer is not None and maintainer.is_deposed()):
                return False
            raise
        self._maintainer = maintainer
        return busy

    def _is_wanted(self) -> bool:
        present = self._host.admin.cached_table(self.view.name)
        return bool(present and present.id == self.view.id and self._host.maintains(present.id))
