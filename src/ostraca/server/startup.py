"""What a server checks, and sets up, before anyone can call it."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ostraca.catalog.catalog import Catalog
from ostraca.client.credentials import digest_of, new_secret, read_token
from ostraca.model.errors import InvalidArgument
from ostraca.rpc.addresses import is_loopback
from ostraca.runtime.world import World
from ostraca.service import audit
from ostraca.service.access.grants import ROOT
from ostraca.service.access.tokens import StoredTokens, Token

if TYPE_CHECKING:
    from ostraca.rpc.tls import ServerTls

_SHORTEST_SECRET = 32
_OR_OPEN = "or add --no-auth to serve anyone there without them"


def check_transport(interface: str, tls: "ServerTls | None") -> bool:
    """Refuse to serve other machines in the clear. Returns whether their callers need tokens."""
    if is_loopback(interface):
        return False
    if tls is None:
        raise InvalidArgument(
            f"other machines can reach {interface}: turn on TLS (--tls-cert, --tls-key) and access "
            f"control (--root-token-file), {_OR_OPEN}"
        )
    return tls.client_ca is None


def check_tokens(catalog: Catalog, world: World, root_file: Path | None, needed: bool) -> None:
    if root_file is not None:
        _install_root_token(catalog, world, root_file)
    if needed and not StoredTokens(catalog).all():
        raise InvalidArgument(
            "other machines can reach this server, and it has no tokens: add --root-token-file "
            f"FILE to make the first, {_OR_OPEN}"
        )


def write_secret(path: Path, secret: str) -> None:
    """A new file that only its owner can read, and that is never seen half written."""
    try:
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
            print(secret, file=file, flush=True)
            os.fsync(file.fileno())
            os.link(file.name, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _install_root_token(catalog: Catalog, world: World, path: Path) -> None:
    """Make the secret in a file that of the token `root`. A missing file gets a new secret."""
    if not path.exists():
        with suppress(FileExistsError):  # Another node has been quicker.
            write_secret(path, new_secret()[0])
    if len(secret := read_token(path)) < _SHORTEST_SECRET:
        raise InvalidArgument(
            f"the token in {path} could be guessed: use {_SHORTEST_SECRET} or more random "
            "characters, or name a file that does not exist, to have one made"
        )
    tokens, digest = StoredTokens(catalog), digest_of(secret)
    if not any(token.digest == digest and token.is_lasting_root for token in tokens.all()):
        root = Token(name="root", grants=(ROOT,), digest=digest, created=world.micros())
        tokens.add(root, replace=True)
        audit.record("--root-token-file", "server", "", "tokens/root")
