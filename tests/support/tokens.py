"""Tokens for a server that runs in this process."""

import secrets

from ostraca.client.credentials import new_secret
from ostraca.service.access.grants import ROOT, Grant
from ostraca.service.access.tokens import Token

INSTANCE = "projects/local/instances/local"


def grants(*rights):
    """Each is "root", or a right and a scope, such as "read t:public"."""
    return tuple(ROOT if r == "root" else Grant.parse(*r.split(), INSTANCE) for r in rights)


def issue(running, *rights, name=None, **settings):
    """Returns the secret."""
    secret, digest = new_secret()
    token = Token(
        name=name or f"t{secrets.token_hex(4)}", grants=grants(*rights), digest=digest, **settings
    )
    running.server.authenticator.tokens.add(token)
    running.server.authenticator.reload()
    return secret


def bearer(secret):
    return [("authorization", f"Bearer {secret}")]
