"""Both ends of the methods that manage tokens. A client draws a new secret, and never sends it."""

from ostraca.client.backend_rpcs import Name
from ostraca.client.connection import Connection
from ostraca.client.methods import Rpc
from ostraca.frontends.native.backend import serve
from ostraca.model.errors import FailedPrecondition
from ostraca.service.access.authenticator import Authenticator
from ostraca.service.access.tokens import Token
from ostraca.service.calls import Call, Method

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


def token_methods(authenticator: Authenticator) -> list[Method]:
    """This node obeys a change before it answers."""

    def add(call: Call, token: Token) -> None:
        authenticator.tokens.add(token)
        authenticator.reload()

    def revoke(call: Call, name: str) -> None:
        authenticator.tokens.revoke(name)
        authenticator.reload()

    def disable(call: Call, request: None) -> None:
        if authenticator.required:
            raise FailedPrecondition(
                "other machines can reach this server, so access control stays on unless it is "
                "started with --no-auth"
            )
        authenticator.tokens.disable()
        authenticator.reload()

    return [
        serve(ALL, lambda call, request: authenticator.tokens.all()),
        serve(ADD, add),
        serve(REVOKE, revoke),
        serve(DISABLE, disable),
    ]
