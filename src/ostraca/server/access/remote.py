"""A server's tokens, over `ostraca.v1`. A new secret is drawn by the client, and never sent."""

from ostraca.client.backend_rpcs import Name
from ostraca.client.connection import Connection
from ostraca.client.methods import Rpc
from ostraca.server.access.tokens import Token

ALL: Rpc[None, tuple[Token, ...]] = Rpc("Tokens", None, tuple[Token, ...], repeatable=True)
ADD: Rpc[Token, None] = Rpc("AddToken", Token, None)
REVOKE: Rpc[str, None] = Rpc("RevokeToken", Name, None)
DISABLE: Rpc[None, None] = Rpc("DisableTokens", None, None, repeatable=True)


class RemoteTokens:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self) -> tuple[Token, ...]:
        return self._connection.call(ALL, None)

    def add(self, token: Token) -> None:
        self._connection.call(ADD, token)

    def revoke(self, name: str) -> None:
        self._connection.call(REVOKE, name)

    def disable(self) -> None:
        self._connection.call(DISABLE, None)
