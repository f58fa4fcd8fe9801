"""Serves replication's methods, to other sites and to operators."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from ostraca.catalog.tables import TableEntry
from ostraca.client import replication as rpcs
from ostraca.client.credentials import digest_of
from ostraca.client.methods import Rpc, encode
from ostraca.client.replication import Invitation, ReplicationStatus, Sender
from ostraca.frontends.native.backend import check_schema, serve
from ostraca.model.errors import NotFound
from ostraca.model.sites import Site
from ostraca.replication.replicator import Replicator
from ostraca.replication.seeding import grant_seed, seed_name
from ostraca.replication.sending import pull
from ostraca.runtime.world import World
from ostraca.service.access.authenticator import Authenticator
from ostraca.service.access.tokens import Token
from ostraca.service.calls import Access, Call, Method, Reply

Q = TypeVar("Q")


class PeerTokens:
    """The `SiteTokens` of a server."""

    def __init__(self, authenticator: Authenticator, world: World) -> None:
        self._authenticator = authenticator
        self._world = world

    def admit(self, name: str, table: str, secret: str) -> None:
        if self._authenticator.tokens.all():
            digest, now = digest_of(secret), self._world.micros()
            token = Token(name=name, grants=(), digest=digest, created=now, replicates=table)
            self._authenticator.tokens.add(token, replace=True)
            self._authenticator.reload()

    def dismiss(self, name: str) -> None:
        with suppress(NotFound):
            self._authenticator.tokens.revoke(name)
            self._authenticator.reload()


def replication_methods(replicator: Replicator) -> list[Method]:
    """Adding a site makes the server call an address, so that takes the root right."""
    local, sites, consistency = replicator.local, replicator.sites, replicator.consistency
    describe = local.host.admin.describe

    def read_seed(call: Call, request: tuple[Sender, str, int, int]) -> bytes:
        sender, file, offset, length = request
        call.charge(2 * max(0, length))
        snapshot = seed_name(local.table_for(sender).name, sender.origin)
        return local.host.backups.read_file(snapshot, file, offset, length)

    def join(call: Call, request: tuple[Invitation, Site]) -> Site:
        check_schema(request[0].table.schema)
        return sites.join(*request)

    def status(call: Call, name: str) -> list[ReplicationStatus]:
        if not (name and call.caller.administers(name)):
            call.caller.require_monitor()
        return replicator.status(name)

    def managed(call: Call, name: str) -> str:
        call.caller.require_admin(name)
        return name

    def seen(call: Call, name: str) -> TableEntry:
        return describe(call.backend.admin.describe(name).name)

    return [
        Method(rpcs.PULL.path, partial(_pull, replicator), access="read"),
        _for_peers(rpcs.PROGRESS, lambda c, sender: replicator.progress(sender), "read"),
        _for_peers(rpcs.HEAD, lambda c, sender: local.head(local.table_for(sender)), "read"),
        _for_peers(rpcs.READ_SEED, read_seed, "read"),
        _for_peers(rpcs.SEED, lambda c, request: grant_seed(local, *request)),
        _for_peers(rpcs.HAND_OVER, lambda c, sender: sites.hand_over(sender)),
        _for_peers(rpcs.END_SITE, lambda c, request: sites.end_site(*request)),
        serve(rpcs.INVITE, lambda call, request: sites.invite(*request)),
        serve(rpcs.JOIN, join),
        serve(rpcs.LIST, lambda call, request: sites.list_site(*request)),
        serve(
            rpcs.PAUSE, lambda call, r: sites.pause(managed(call, r[0]), r[1], call.caller.is_root)
        ),
        serve(rpcs.PROMOTE, lambda call, r: sites.promote(managed(call, r[0]), r[1])),
        serve(rpcs.END, lambda call, r: sites.end(managed(call, r[0]), r[1], r[2])),
        serve(rpcs.STATUS, status, "read"),
        serve(rpcs.HEADS, lambda call, name: consistency.heads(seen(call, name)), "read"),
        serve(rpcs.BEHIND, lambda call, r: consistency.behind(seen(call, r[0]), r[1]), "read"),
    ]


def _pull(replicator: Replicator, call: Call) -> Reply:
    request = rpcs.PULL.request(call.request)
    call.caller.require_peer(request.sender.table)
    return pull(replicator.local, request, call).then(encode)


def _for_peers(
    rpc: Rpc[Q, Any], handler: Callable[[Call, Q], Any], access: Access = "admin"
) -> Method:
    """For a request that is a `Sender`, or starts with one."""

    def checked(call: Call, request: Any) -> Any:
        call.caller.require_peer((request if isinstance(request, Sender) else request[0]).table)
        return handler(call, request)

    return serve(rpc, checked, access)
