# Compiled by mypyc.
"""Runs SQL for a server's calls, a step at a time, whatever their protocol."""

from collections.abc import Callable
from functools import partial
from typing import Any, final

from mypy_extensions import mypyc_attr

from ostraca.backend.interface import Backend
from ostraca.host.host import Host
from ostraca.runtime.future import Future
from ostraca.service.access.authorized_backend import AuthorizedBackend, authorized
from ostraca.service.access.caller import Caller
from ostraca.service.admission.admission import Permit
from ostraca.service.calls import Call, Reply, StreamStep
from ostraca.service.profile_check import ProfileCheck
from ostraca.sql.engine import Distributor, QueryEngine
from ostraca.sql.execution.evaluator import SqlRow
from ostraca.sql.execution.run import QueryRun
from ostraca.sql.logical_views import LogicalViews
from ostraca.sql.table_access import QueryAccess


@final
class QueryService:
    def __init__(self, host: Host, profiles: ProfileCheck, cluster: Distributor | None) -> None:
        self.engine = QueryEngine(host.options.request_bytes)
        self.views = LogicalViews(host)
        self.host = host
        self.profiles = profiles
        self.cluster = cluster

    def access(self, caller: Caller, backend: Backend, instance: str) -> QueryAccess:
        """`backend` is the caller's own."""
        catalog, narrowing = self.host.catalog, partial(authorized, backend, caller)
        if isinstance(backend, AuthorizedBackend):
            reads_all = partial(_reads_all, caller)
            return QueryAccess(instance, catalog, backend, backend.inner, narrowing, reads_all)
        return QueryAccess(instance, catalog, backend, backend, narrowing)

    def distributor(self, call: Call) -> Distributor | None:
        """What other nodes read for a query would pass by its profile's limits."""
        lane = call.lane
        return None if isinstance(lane, Permit) and lane.limited else self.cluster

    def allows(self, call: Call) -> bool:
        return self.profiles.allows(call.table, call.app_profile, False)

    def deferred(self, call: Call, handler: Callable[[], Reply]) -> Reply:
        """Runs `handler` where it may wait, if the call's profile allows queries."""
        return call.defer(partial(self._checked, call, handler))

    def _checked(self, call: Call, handler: Callable[[], Reply]) -> Reply:
        self.profiles.check(call.table, call.app_profile, False)
        return handler()


def _reads_all(caller: Caller, table: str) -> bool:
    return caller.rights(table).read.whole


def any_table_of(instance: str) -> str:
    """A query's table is not known when it is admitted, and admission needs only the instance."""
    return instance + "/tables/"


@mypyc_attr(allow_interpreted_subclasses=True)
class ResultStream:
    """A reply. A subclass makes the run's rows into `messages`.

    Unless every step is `brief`, steps go to the threads that may wait, and so hold up no scan.
    """

    def __init__(self, call: Call, run: QueryRun, brief: bool) -> None:
        self.call = call
        self.run = run
        self.messages: list[bytes] = []
        self.ended = False
        self._brief = brief

    def take(self, rows: list[SqlRow]) -> None:
        """After each step. It sets `ended` once it has added the last message."""
        raise NotImplementedError

    def __iter__(self) -> "ResultStream":
        return self

    def __next__(self) -> StreamStep:
        if self.messages:
            return self.messages.pop(0)
        if self.ended:
            raise StopIteration
        return self.step() if self._brief else self.call.defer(self.step)

    def step(self) -> StreamStep:
        if self.run.wants_input():
            fetched = self.run.fetch(self.call)
            if not fetched.done():
                return fetched.then(_nothing)
            fetched.result()
        self.take(self.run.step())
        return self.messages.pop(0) if self.messages else None


def _nothing(_: Any) -> Future[Any] | None:
    return None
