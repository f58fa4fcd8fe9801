# Compiled by mypyc.
"""The audit log: who changed what, and from where, and who was refused."""

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Final, TypeAlias, final

from ostraca.model.errors import Error, PermissionDenied, Unauthenticated
from ostraca.model.limits import MIB
from ostraca.runtime.tasks import PeriodicTask
from ostraca.runtime.world import World
from ostraca.service.access.caller import NODE
from ostraca.service.calls import SMALL_REQUEST, Call, Interceptor
from ostraca.service.request_stats import code_name, method_name

# From a request and whether it succeeded: the name of what it is about, and what it asks for.
# Neither may hold a secret or a cell's value.
Describer: TypeAlias = Callable[[bytes, bool], tuple[str, str]]

SUMMARY_SECONDS: Final = 10.0
_KINDS_PER_SUMMARY: Final = 50
_LARGEST_DESCRIBED: Final = 16 * MIB
_LONGEST_FIELD: Final = 2000

# The action, caller, host, resource and outcome that repeats of an event share.
_Kind: TypeAlias = tuple[str, str, str, str, str]
_OTHERS: Final = "others"

LOGGER: Final = logging.getLogger("ostraca.audit")


def record(
    action: str, caller: str, peer: str, resource: str, outcome: str = "OK", **more: object
) -> None:
    fields = {"action": action, "caller": caller, "peer": peer, "resource": resource[:400]}
    LOGGER.info("audit", extra={**fields, "outcome": outcome, **more})


@final
class AuditLog(Interceptor):
    """An interceptor that sees refused calls too. A call is logged as it ends, by the node that
    its caller reached.

    Every administrative method is logged, unless its describer is None because it only reads.
    """

    def __init__(self, describers: Mapping[str, Describer | None], world: World) -> None:
        self._describers = describers
        self._lock = threading.Lock()
        self._repeats: dict[_Kind, int] = {}  # Since each was last logged.
        self._task = PeriodicTask("audit", self.summarize, SUMMARY_SECONDS, world)
        self._task.start()

    def end(self, call: Call, error: Error | None) -> None:
        administrative = call.method.access == "admin"
        if call.caller is NODE or not (error or administrative or call.deleted_rows > 1):
            return
        action, caller = method_name(call.method.path), call.caller.name if call.caller else ""
        if isinstance(error, Unauthenticated | PermissionDenied):
            small = 0 < len(call.request) <= SMALL_REQUEST
            resource = self._describe(call, False)[0] if small else call.table
            self.note(action, caller, call.peer, resource, code_name(error))
        elif call.deleted_rows > 1:
            outcome = code_name(error or call.failure())
            self.note("DeleteRows", caller, call.peer, call.table, outcome, call.deleted_rows)
        elif administrative and self._describers.get(call.method.path, True):
            resource, detail = self._describe(call, error is None)
            record(action, caller, call.peer, resource, code_name(error), detail=detail)

    def note(
        self, action: str, caller: str, peer: str, resource: str, outcome: str, count: int = 1
    ) -> None:
        """For events that can come in floods. The first is logged at once, and repeats as a sum."""
        kind = (action, caller, peer.rpartition(":")[0] or peer, resource[:400], outcome)
        with self._lock:
            first = kind not in self._repeats
            # Strangers must not be able to crowd out what a known caller does.
            room = _KINDS_PER_SUMMARY * (2 if caller else 1)
            if first and len(self._repeats) >= room:
                kind, first = (_OTHERS, "", "", "", outcome), False
            self._repeats[kind] = 0 if first else self._repeats.get(kind, 0) + count
        if first:
            record(action, caller, peer, resource, outcome, count=count)

    def summarize(self) -> None:
        with self._lock:
            repeats, self._repeats = self._repeats, {}
        for (action, caller, host, resource, outcome), count in repeats.items():
            if count:
                record(action, caller, host, resource, outcome, count=count)

    def close(self) -> None:
        self._task.stop()
        self.summarize()

    def _describe(self, call: Call, succeeded: bool) -> tuple[str, str]:
        describe = self._describers.get(call.method.path)
        if describe is None or len(call.request) > _LARGEST_DESCRIBED:
            return call.table, ""
        try:
            resource, detail = describe(call.request, succeeded)
        except Error:
            return call.table, "a malformed request"
        return resource, detail[:_LONGEST_FIELD]
