"""The tokens in a catalog. Only their digests are stored."""

import re
from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from ostraca.catalog.catalog import Catalog, encode
from ostraca.catalog.records import Record
from ostraca.model.errors import (
    AlreadyExists,
    Conflict,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
)
from ostraca.model.limits import KIB
from ostraca.model.names import check_id, split_rows_path
from ostraca.service.access.grants import ROOT, Grant

_KEY = "tokens"
_MAX_BYTES = 512 * KIB  # A change holds the record twice, and must fit in one etcd request.
_ATTEMPTS = 20


class Token(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Its holder is known by the digest of a secret, or else by a name in a client certificate."""

    name: str
    grants: tuple[Grant, ...]
    digest: str = ""
    certificate: str = ""
    created: int = 0
    expires: int = 0  # Or never.
    profile: str = ""  # The id of the app profile that all its calls count against.
    monitor: bool = False  # Whether it may read the metrics, as a root token may anyway.
    replicates: str = ""  # The full name of the table whose other sites hold it.

    def __post_init__(self) -> None:
        check_id("token", self.name)
        if self.profile:
            check_id("app profile", self.profile)
        if not (self.grants or self.monitor or self.replicates):
            raise InvalidArgument("a token needs at least one right")
        if not re.fullmatch("" if self.certificate else "[0-9a-f]{64}", self.digest):
            raise InvalidArgument("a token has either a SHA-256 digest or a certificate's name")

    @property
    def is_lasting_root(self) -> bool:
        return ROOT in self.grants and not self.expires


class TokenList(Record, frozen=True):
    """Access control is on while this record exists. It always holds a root token."""

    KIND = "access"

    tokens: tuple[Token, ...]

    def key(self) -> str:
        return _KEY

    def format_level(self) -> int:
        resources = [grant.resource for token in self.tokens for grant in token.grants]
        of_views = any(split_rows_path(each)[1] for each in resources)
        return (
            2 if of_views or any(token.monitor or token.replicates for token in self.tokens) else 1
        )


class Tokens(Protocol):
    """A folder's tokens, or a server's."""

    def all(self) -> tuple[Token, ...]: ...

    def add(self, token: Token) -> None: ...

    def revoke(self, name: str) -> None: ...

    def disable(self) -> None:
        """Remove every token, which turns access control off."""


class StoredTokens:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def all(self) -> tuple[Token, ...]:
        record = self._catalog.get(TokenList, _KEY)
        return record.tokens if record else ()

    def add(self, token: Token, replace: bool = False) -> None:
        def change(tokens: dict[str, Token]) -> None:
            if token.name in tokens and not replace:
                raise AlreadyExists(f"token {token.name!r} already exists")
            tokens.pop(token.name, None)
            for other in tokens.values():
                if (other.digest, other.certificate) == (token.digest, token.certificate):
                    raise AlreadyExists(f"token {other.name!r} has the same secret or certificate")
            if not tokens and not token.is_lasting_root:
                raise FailedPrecondition(
                    "the first token turns access control on, so it must be able to manage the "
                    "others: create one with --root, and no expiry"
                )
            tokens[token.name] = token

        self._edit(change)

    def revoke(self, name: str) -> None:
        def change(tokens: dict[str, Token]) -> None:
            if tokens.pop(name, None) is None:
                raise NotFound("no token has that name")  # What was given may be a secret.
            if not any(token.is_lasting_root for token in tokens.values()):
                raise FailedPrecondition(
                    f"{name!r} is the last root token that does not expire: create another first, "
                    "or turn access control off with `ostraca token disable`"
                )

        self._edit(change)

    def disable(self) -> None:
        self._edit(dict.clear)

    def _edit(self, change: Callable[[dict[str, Token]], None]) -> None:
        for _ in range(_ATTEMPTS):
            before = self.all()
            tokens = {token.name: token for token in before}
            change(tokens)
            after = tuple(tokens[name] for name in sorted(tokens))
            if len(encode(after)) > _MAX_BYTES:
                raise FailedPrecondition(f"all tokens together have at most {_MAX_BYTES} bytes")
            try:
                return self._catalog.change(
                    old=[TokenList(before)] if before else [],
                    new=[TokenList(after)] if after else [],
                )
            except Conflict:
                continue
        raise Conflict("too many others are changing tokens; try again")
