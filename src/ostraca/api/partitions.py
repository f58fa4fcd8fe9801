"""Scans and tables to hand to the workers of a parallel job."""

import os
import uuid
from dataclasses import replace
from functools import cache
from typing import Any, cast
from weakref import WeakValueDictionary

from ostraca.api.connecting import DIALS, Dial
from ostraca.api.scan import Scan
from ostraca.api.table import Table
from ostraca.backend.data import NO_LIMIT
from ostraca.backend.interface import Backend
from ostraca.model.errors import FailedPrecondition

_HERE: "WeakValueDictionary[tuple[int, str], Backend]" = WeakValueDictionary()


class _Portable:
    """A backend that may be pickled: in another process, it connects anew.

    A token stays behind. The worker reads the same token file, or has its own OSTRACA_TOKEN.
    """

    def __init__(self, backend: Backend) -> None:
        # Unique also so that Dask never takes an earlier job's results for this one's.
        self._id = uuid.uuid4().hex
        _HERE[os.getpid(), self._id] = backend
        dial = DIALS.get(backend)
        self._dial = dial and replace(dial, token=None)

    def __getattr__(self, name: str) -> Any:
        if name not in ("data", "admin", "table"):  # Pickle looks for hooks, and must not connect.
            raise AttributeError(name)
        backend = _HERE.get((os.getpid(), self._id))
        if backend is None and self._dial is None:
            raise FailedPrecondition(
                "a folder is open in one process only: use dask.config.set(scheduler='threads'), "
                "or run 'ostraca serve' on it and use ostraca.connect"
            )
        return getattr(backend or _connect(self._dial), name)


@cache
def _connect(dial: Dial) -> Backend:
    token = None if dial.token_file else os.environ.get("OSTRACA_TOKEN")
    return replace(dial, token=token).connect()


def portable(table: Table) -> Table:
    """The table in a form that can be pickled."""
    return Table(cast(Backend, _Portable(table._backend)), table.path)


def partitions(scan: Scan) -> list[Scan]:
    """A scan for each tablet, which can be pickled.

    Tablets may split or move later: the partitions still hold each row once.
    """
    if not isinstance(scan, Scan):
        raise TypeError(f"a source is a scan, such as table.scan(), not {scan!r}")
    tablets = scan._backend.admin.tablets(scan._table)
    whole = scan._narrowed()
    whole._backend = cast(Backend, _Portable(scan._backend))
    if scan._limit != NO_LIMIT:
        return [whole]
    parts = [whole._narrowed((tablet.start, tablet.end)) for tablet in tablets]
    return [part for part in parts[:: -1 if scan._reverse else 1] if part._ranges] or [whole]
