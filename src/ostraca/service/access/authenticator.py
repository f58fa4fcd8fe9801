# Compiled by mypyc.
"""Recognizes callers, and holds each call to its caller's rights."""

import hmac
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Final, TypeAlias

from ostraca.catalog.catalog import Catalog
from ostraca.client.credentials import NODE_SCHEME, digest_of
from ostraca.model.errors import Error, PermissionDenied, Unauthenticated
from ostraca.runtime.future import Future
from ostraca.runtime.world import World
from ostraca.service.access.caller import ANYONE, NODE, Caller
from ostraca.service.access.tokens import StoredTokens, Token, TokenList
from ostraca.service.calls import Call, Interceptor
from ostraca.service.peers import ClusterPeers

# Raises unless a caller without the root right may make the call.
AccessRule: TypeAlias = Callable[[Caller, Call], None]

_MAX_STRANGERS: Final = 1024
_MAX_RECOGNIZED: Final = 4096


class Authenticator(Interceptor):
    """An interceptor. With `required`, it lets no stranger in even if all tokens vanish.

    `rules` go by a method's path. One that has none needs the root right.
    """

    def __init__(
        self,
        catalog: Catalog,
        world: World,
        rules: Mapping[str, AccessRule],
        peers: ClusterPeers | None = None,
        required: bool = False,
    ) -> None:
        self.tokens = StoredTokens(catalog)
        self.required = required
        self.enforcing = True
        self._world = world
        self._rules = rules
        self._peers = peers
        self._lock = threading.Lock()
        self._loads = 0
        self._callers: dict[Token, Caller] = {}
        # By ("digest", its value) or ("certificate", a name).
        self._known: dict[tuple[str, str], Caller] = {}
        self._recognized: dict[str, Caller] = {}  # By their header, to spare its digest.
        self._strangers: set[tuple[str, str]] = set()  # Those that the catalog lacked too.
        self._streams: set[Call] = set()  # To cut short if their token is revoked.
        self._still_open: Callable[[], object] = self._refuse_if_enforcing  # Bound only once.
        if peers is not None:
            peers.watch(f"{TokenList.KIND}/", self.reload)
        self.reload()

    def reload(self) -> None:
        """Obey the tokens as they are now."""
        seen = self._loads
        with self._lock:
            if self._loads > seen + 1:  # A whole load has run since this call began.
                return
            tokens = self.tokens.all()
            if list(tokens) != list(self._callers):
                self._adopt(tokens)
            self.enforcing = self.required or bool(tokens)
            self._loads += 1

    def authenticate(
        self, token: str, certificate_names: Sequence[str] = (), may_wait: bool = True
    ) -> Caller:
        """A token, if there is one, counts for more than a certificate."""
        if not self.enforcing:
            return ANYONE
        if token:
            caller = self._find([("digest", digest_of(token))], may_wait)
        else:
            caller = self._find([("certificate", name) for name in certificate_names], may_wait)
        if caller is None:
            raise Unauthenticated(
                "the token is not one of this server's, or has been revoked"
                if token
                else "this server needs a token: pass token= or --token-file, set OSTRACA_TOKEN, "
                "or send the header 'authorization: Bearer TOKEN'"
            )
        return self._unexpired(caller)

    def _unexpired(self, caller: Caller) -> Caller:
        if caller.expires and self._world.micros() >= caller.expires:
            raise Unauthenticated(f"token {caller.name!r} has expired")
        return caller

    def identify(self, call: Call) -> Caller | Future[Caller]:
        """From the headers alone, so that a stranger's request is never read."""
        access = call.method.access
        if access == "open" or not (self.enforcing or self._peers or access == "node"):
            return ANYONE
        try:
            return self._identify(call, False)
        except Unauthenticated:
            if self._peers is None:
                raise
            # Another node may have joined, or stored the token, a moment ago.
            return call.defer(partial(self._identify, call, True))

    def begin(self, call: Call) -> Future[None] | None:
        caller: Caller | Future[Caller] = call.caller or self.identify(call)
        if isinstance(caller, Future):
            return caller.then(partial(self._admit, call))
        self._admit(call, caller)
        return None

    def _admit(self, call: Call, caller: Caller) -> None:
        call.caller, access = caller, call.method.access
        if access == "node" and caller is not NODE:
            raise PermissionDenied("only the cluster's nodes may call this method")
        if not caller.is_root:
            if (rule := self._rules.get(call.method.path)) is None:
                caller.require_root(call.method.path.rpartition("/")[2])
            else:
                rule(caller, call)
        if access != "read" or caller is NODE:
            return
        if caller is ANYONE:
            call.check_caller = self._still_open
        else:
            self._streams.add(call)
            if caller.expires:
                call.check_caller = partial(self._unexpired, caller)

    def _refuse_if_enforcing(self) -> None:
        if self.enforcing:
            raise Unauthenticated("access control has been turned on, so this call needs a token")

    def end(self, call: Call, error: Error | None) -> None:
        self._streams.discard(call)

    def _identify(self, call: Call, may_wait: bool) -> Caller:
        header = call.header("authorization")
        if not header and not self.enforcing:
            return ANYONE
        recognized = self._recognized  # If the tokens change meanwhile, this one is dropped.
        if (caller := recognized.get(header)) is not None:
            return self._unexpired(caller)
        if header.startswith(NODE_SCHEME):
            node_id, _, secret = header.removeprefix(NODE_SCHEME).partition(" ")
            digest = self._peers and self._peers.secret_digest(node_id[:100], may_wait)
            if not (digest and hmac.compare_digest(digest, digest_of(secret))):
                raise Unauthenticated("the caller is not a member of this cluster")
            return NODE
        scheme, _, token = header.partition(" ")
        if scheme.lower() == "bearer":
            caller = self.authenticate(token.strip(), (), may_wait)
            if caller is not ANYONE and len(header) < 256 and len(recognized) < _MAX_RECOGNIZED:
                recognized[header] = caller
            return caller
        return self.authenticate("", call.certificate_names() if self.enforcing else (), may_wait)

    def _find(self, proofs: list[tuple[str, str]], may_wait: bool) -> Caller | None:
        for proof in proofs:
            if (caller := self._known.get(proof)) is not None:
                return caller
        if not may_wait or self._peers is None or self._strangers.issuperset(proofs):
            return None
        self.reload()
        if len(self._strangers) >= _MAX_STRANGERS:
            self._strangers.clear()
        self._strangers.update(proofs)
        return self._find(proofs, False)

    def _adopt(self, tokens: Sequence[Token]) -> None:
        self._callers = {
            token: self._callers.get(token)
            or Caller(
                token.name,
                token.grants,
                token.expires,
                token.profile,
                token.monitor,
                token.replicates,
            )
            for token in tokens
        }
        self._known = {
            ("digest", token.digest) if token.digest else ("certificate", token.certificate): caller
            for token, caller in self._callers.items()
        }
        self._recognized = {}
        self._strangers.clear()
        remaining = set(self._callers.values())
        for call in self._streams.copy():
            call.cancelled |= call.caller not in remaining
