"""How a client proves who it is, and knows whom it is talking to."""

import hashlib
import os
import re
import secrets
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeAlias

import grpc

from ostraca.model.errors import InvalidArgument
from ostraca.wire.addresses import is_loopback, split_address

File: TypeAlias = str | os.PathLike[str]

NODE_SCHEME = "Node "

_TOKEN = re.compile(r"[!-~]{1,4096}")


@dataclass(frozen=True)
class Credentials:
    """The default is a plain connection with no token."""

    tls: grpc.ChannelCredentials | None = None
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
        """Any of the PEM files implies `tls`. Without `tls_ca`, public authorities are trusted."""
        if token_file is not None:
            if token is not None:
                raise InvalidArgument("give a token or a token file, not both")
            token = read_token(token_file)
        return cls(
            _tls(tls_ca, tls_cert, tls_key) if tls or tls_ca or tls_cert or tls_key else None,
            "" if token is None else f"Bearer {_checked(token, 'the token')}",
        )

    def as_node(self, node_id: str, secret: str) -> Self:
        return replace(self, authorization=f"{NODE_SCHEME}{node_id} {secret}")

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", self.authorization),) if self.authorization else ()

    def channel(self, address: str, options: Sequence[tuple[str, object]] = ()) -> grpc.Channel:
        if self.tls is not None:
            return grpc.secure_channel(address, self.tls, options)
        plain = address.removeprefix("dns:///")
        if self.authorization.startswith("Bearer ") and not is_loopback(split_address(plain)[0]):
            raise InvalidArgument(
                f"the token would travel to {plain} unencrypted: turn on TLS "
                "(tls=True or tls_ca=; on the command line, --tls or --tls-ca)"
            )
        return grpc.insecure_channel(address, options)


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
    """gRPC would log a header that it cannot send."""
    if not _TOKEN.fullmatch(token := token.strip()):
        raise InvalidArgument(f"{what} is empty, or is not one word of ASCII")
    return token


def _tls(ca: File | None, cert: File | None, key: File | None) -> grpc.ChannelCredentials:
    if (cert is None) != (key is None):
        raise InvalidArgument("a TLS certificate and its key must be given together")
    roots, secret, chain = (Path(file).read_bytes() if file else None for file in (ca, key, cert))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:  # Of bad files, grpcio would say only that it cannot connect.
        if ca:
            context.load_verify_locations(ca)
        if cert:
            context.load_cert_chain(cert, key, password="")
    except ssl.SSLError as error:
        files = ", ".join(str(file) for file in (ca, cert, key) if file)
        raise InvalidArgument(
            f"cannot use {files} for TLS: certificates and keys must be PEM, "
            f"and a key unencrypted and its certificate's own ({error})"
        ) from error
    return grpc.ssl_channel_credentials(roots, secret, chain)
