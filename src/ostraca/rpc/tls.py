"""TLS: certificates that may be renewed while they are in use, and a connection's encryption."""

import logging
import ssl
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ostraca.model.errors import InvalidArgument

_RECORD_BYTES = 16 * 1024

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class ServerTls:
    """PEM files. With `client_ca`, callers need a certificate that it has signed."""

    cert: Path
    key: Path
    client_ca: Path | None = None
    expires: datetime = field(init=False)

    def __post_init__(self) -> None:
        self._expiry_logged = False
        self._load()

    @classmethod
    def of(cls, cert: Path | None, key: Path | None, client_ca: Path | None) -> "ServerTls | None":
        if cert and key:
            return cls(cert, key, client_ca)
        if cert or key or client_ca:
            raise InvalidArgument("TLS needs both --tls-cert and --tls-key")
        return None

    def context(self, protocol: str = "h2") -> ssl.SSLContext:
        """For a new connection, of "h2" or "http/1.1"."""
        return self._contexts[protocol]

    def expired(self) -> bool:
        return datetime.now(UTC) > self.expires

    def reload(self, always: bool = False) -> None:
        """Take up the files if they have changed. If they are no good, the old ones stay."""
        if always or self._stamps != _stamps(self.cert, self.key, self.client_ca):
            try:
                self._load()
            except InvalidArgument as error:
                _log.error("the old certificate stays in use: %s", error)
            else:
                _log.info("the certificate was loaded", extra={"expires": self.expires.isoformat()})
        if self.expired() and not self._expiry_logged:
            self._expiry_logged = True
            _log.error("the certificate has expired: renew it", extra={"file": self.cert})

    def _load(self) -> None:
        from cryptography.x509 import load_pem_x509_certificate  # Slow, and only for servers.

        self._stamps = _stamps(self.cert, self.key, self.client_ca)
        contexts = {protocol: self._new_context(protocol) for protocol in ("h2", "http/1.1")}
        try:
            expires = load_pem_x509_certificate(self.cert.read_bytes()).not_valid_after_utc
        except (OSError, ValueError) as error:
            raise _unusable(error, self.cert) from error
        if datetime.now(UTC) > expires:
            raise InvalidArgument(
                f"the certificate in {self.cert} expired on {expires:%Y-%m-%d at %H:%M} UTC: "
                "renew it"
            )
        self._contexts, self.expires = contexts, expires
        self._expiry_logged = False

    def _new_context(self, protocol: str) -> ssl.SSLContext:
        context = _context(ssl.PROTOCOL_TLS_SERVER, protocol, self.cert, self.key, self.client_ca)
        if self.client_ca is not None:
            context.verify_mode = ssl.CERT_REQUIRED
        return context


@dataclass(eq=False)
class ClientTls:
    """PEM files. Without `ca`, the authorities that the system trusts are trusted."""

    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    ca_pem: str = ""  # In place of `ca`: what such a file holds.

    def __post_init__(self) -> None:
        if (self.cert is None) != (self.key is None):
            raise InvalidArgument("a TLS certificate and its key must be given together")
        self._load()

    def context(self) -> ssl.SSLContext:
        """For a new connection, from the files as they are now, or as they last were good."""
        if self._stamps != _stamps(self.ca, self.cert, self.key):
            try:
                self._load()
            except InvalidArgument as error:
                _log.warning("the old certificate stays in use: %s", error)
        return self._context

    def _load(self) -> None:
        self._stamps = _stamps(self.ca, self.cert, self.key)
        context = _context(ssl.PROTOCOL_TLS_CLIENT, "h2", self.cert, self.key, self.ca)
        if self.ca_pem:
            context.load_verify_locations(cadata=self.ca_pem)
        elif self.ca is None:
            context.load_default_certs()
        self._context = context


class TlsSession:
    """One connection's encryption, without I/O. Both methods raise `ssl.SSLError`."""

    def __init__(self, context: ssl.SSLContext, server_name: str | None = None) -> None:
        """A client gives the name that the server's certificate must have."""
        self.ready = False  # Whether the handshake is over.
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        is_server = server_name is None
        self._ssl = context.wrap_bio(self._incoming, self._outgoing, is_server, server_name)
        self.decrypt(b"")

    def decrypt(self, data: bytes) -> bytes:
        incoming, records = self._incoming, []
        incoming.write(data)
        try:
            if not self.ready:
                self._ssl.do_handshake()
                self.ready = True
            while incoming.pending and (record := self._ssl.read(_RECORD_BYTES)):
                records.append(record)
            if incoming.pending:
                raise ssl.SSLError("data follows the end of TLS")
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError:
            self.ready = False
            raise
        return b"".join(records)

    def encrypt(self, data: bytes) -> bytes:
        """With whatever the handshake has to send."""
        if data:
            self._ssl.write(data)
        return self._outgoing.read()

    def peer_names(self) -> list[str]:
        return certificate_names(self._ssl)


def certificate_names(connection: ssl.SSLObject) -> list[str]:
    """Those of a verified certificate. As in gRPC, the common name counts only if alone."""
    certificate: Any = connection.getpeercert() or {}
    names = [name for _, name in certificate.get("subjectAltName", ()) if isinstance(name, str)]
    subject = [pair for part in certificate.get("subject", ()) for pair in part]
    return names or [name for kind, name in subject if kind == "commonName"]


def _context(
    side: ssl._SSLMethod, protocol: str, cert: Path | None, key: Path | None, ca: Path | None
) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.options |= ssl.OP_NO_RENEGOTIATION
    context.set_alpn_protocols([protocol])
    try:
        if cert is not None:
            context.load_cert_chain(cert, key, password="")
        if ca is not None:
            context.load_verify_locations(ca)
    except OSError as error:
        raise _unusable(error, cert, key, ca) from error
    return context


def _unusable(error: Exception, *files: Path | None) -> InvalidArgument:
    return InvalidArgument(
        f"cannot use {', '.join(str(file) for file in files if file)} for TLS: certificates and "
        f"keys must be PEM files, and a key unencrypted and its certificate's own ({error})"
    )


def _stamps(*files: Path | None) -> list[object]:
    """Something that changes when any of the files does."""
    try:
        found = [file.stat() for file in files if file]
    except OSError:
        return []
    return [(each.st_ino, each.st_size, each.st_mtime_ns) for each in found]
