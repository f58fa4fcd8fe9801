# Compiled by mypyc.
"""Finding the table of a data call, and checking the call's app profile."""

from collections.abc import Callable
from functools import partial

from ostraca.backend.interface import Backend
from ostraca.catalog.tables import TableEntry
from ostraca.client.backend_rpcs import TableRef
from ostraca.model.errors import TableNotFound
from ostraca.model.names import AUTHORIZED_VIEWS
from ostraca.service.access.authorized_backend import authorized
from ostraca.service.calls import Call, Reply
from ostraca.service.profile_check import ProfileCheck


def with_table(
    call: Call,
    handler: Callable[[Call, TableEntry], Reply],
    profiles: ProfileCheck,
    writes: bool = False,
    transactional: bool = False,
    ref: TableRef | None = None,
) -> Reply:
    """Memory is enough to accept a call. It is refused only once the catalog has been asked."""
    table = backend_for(call, call.table).admin.cached_table(call.table)
    if (
        table is not None
        and (ref is None or _matches(table, ref))
        and profiles.allows(call.table, call.app_profile, writes, transactional)
    ):
        if table.replication is not None:
            profiles.check_site(table, call.app_profile)
        return handler(call, table)
    found = call.defer(partial(_confirm, call, profiles, writes, transactional, ref))
    return found.then(partial(handler, call))


def backend_for(call: Call, name: str) -> Backend:
    """The call's backend. If `name` is an authorized view's, that narrows even for root."""
    if AUTHORIZED_VIEWS in name:
        call.backend = authorized(call.backend, call.caller)
    return call.backend


def resolve(backend: Backend, ref: TableRef) -> TableEntry:
    """The table that a request means, which has the key order that its keys are in. May wait."""
    if _matches(table := backend.table(ref.name), ref):
        return table
    if _matches(table := backend.admin.describe(ref.name), ref):
        return table
    raise TableNotFound(f"table {table.short_name!r} was deleted, and another now has its name")


def _confirm(
    call: Call, profiles: ProfileCheck, writes: bool, transactional: bool, ref: TableRef | None
) -> TableEntry:
    table = call.backend.table(call.table) if ref is None else resolve(call.backend, ref)
    profiles.check(call.table, call.app_profile, writes, transactional)
    profiles.check_site(table, call.app_profile)
    return table


def _matches(table: TableEntry, ref: TableRef) -> bool:
    return ref.id in (0, table.id) and ref.key_order == table.schema.key_order
