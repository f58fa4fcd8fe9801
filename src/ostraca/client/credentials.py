"""How a client proves who it is, and knows whom it is talking to."""

import hashlib
import os
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeAlias

from ostraca.model.errors import InvalidArgument
from ostraca.rpc.addresses import host_of, is_loopback
from ostraca.rpc.channel import Channel
from ostraca.rpc.tls import ClientTls

File: TypeAlias = str | os.PathLike[str]

NODE_SCHEME = "Node "

_TOKEN = re.compile(r"[!-~]{1,4096}")


@dataclass(frozen=True)
class Credentials:
    """The default is a plain connection with no token."""

    tls: ClientTls | None = None
    authorization: str = field(default="", repr=False)

    @classmethod
    def load(
        cls,
        *,
        token: str | None = None,
        token_file: File | None = None,
        tls: bool = False,
        tls_ca: File | None = None,
        tls_cert: File | None = None,
        tls_key: File | None = None,
    ) -> Self:
        """Any of the PEM files implies `tls`. Without `tls_ca`, the system's authorities count."""
        if token_file is not None:
            if token is not None:
                raise InvalidArgument("give a token or a token file, not both")
            token = read_token(token_file)
        ca, cert, key = (Path(f).absolute() if f else None for f in (tls_ca, tls_cert, tls_key))
        return cls(
            ClientTls(ca, cert, key) if tls or ca or cert or key else None,
            "" if token is None else f"Bearer {_checked(token, 'the token')}",
        )

    def as_node(self, node_id: str, secret: str) -> Self:
        return replace(self, authorization=f"{NODE_SCHEME}{node_id} {secret}")

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", self.authorization),) if self.authorization else ()

    def channel(self, address: str, headers: Sequence[tuple[str, str]] = ()) -> Channel:
        in_clear = self.tls is None and self.authorization.startswith("Bearer ")
        if in_clear and not is_loopback(host_of(address)):
            raise InvalidArgument(
                f"the token would travel to {address} unencrypted: turn on TLS "
                "(tls=True or tls_ca=; on the command line, --tls or --tls-ca)"
            )
        return Channel(address, self.tls, [*self.metadata, *headers])


def new_secret() -> tuple[str, str]:
    """A secret, and the digest by which to recognize it."""
    secret = f"ostraca_{secrets.token_hex(32)}"
    return secret, digest_of(secret)


def digest_of(secret: str) -> str:
    """Secrets are 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def read_token(path: File) -> str:
    # Of a missing file, the name is not repeated: it may be the token itself, given by mistake.
    if os.fspath(path).startswith("ostraca_") and not Path(path).exists():
        raise InvalidArgument("the token file does not exist; give a file's name, not the token")
    return _checked(Path(path).read_text("utf-8-sig", "replace"), f"the token in {path}")


def _checked(token: str, what: str) -> str:
    if not _TOKEN.fullmatch(token := token.strip()):
        raise InvalidArgument(f"{what} is empty, or is not one word of ASCII")
    return token
