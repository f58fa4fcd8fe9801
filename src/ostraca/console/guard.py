"""Keeps other web sites away from the console, and finds out who is asking."""

import asyncio
import base64
import ipaddress
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from ostraca.rpc.tls import certificate_names

# No page has a script, so none may run, whatever a cell holds.
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
        b"base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Guard:
    """Refuses foreign `Host` and `Origin` headers, except at the `unguarded` paths.

    Another site can point a name of its own at this server, but not an IP address.
    """

    def __init__(self, app: ASGIApp, names: Collection[str], unguarded: Collection[str]) -> None:
        self._app = app
        self._names = {"localhost", *(name.lower() for name in names)}
        self._unguarded = unguarded

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        refusal = self._refusal(Headers(scope=scope), scope["path"])
        app = PlainTextResponse(refusal, 403) if refusal else self._app
        await app(scope, receive, send_guarded)

    def _refusal(self, headers: Headers, path: str) -> str:
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not (name in self._names or _is_address(name) or path in self._unguarded):
            return "The console does not go by this name. To allow it, serve with --http-name.\n"
        foreign = headers.get("origin", f"//{host}").lower().partition("//")[2] != host
        # A link may lead here, but another site may not fetch or embed a page.
        embedded = (
            headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and headers.get("sec-fetch-dest") != "document"
        )
        return "Other sites may not use the console.\n" if foreign or embedded else ""


class CertificateProtocol(H11Protocol):
    """Puts the names in the client's certificate into each request's `state`, as ASGI does not."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        tls = transport.get_extra_info("ssl_object")
        self.app_state = {"certificate_names": certificate_names(tls) if tls else []}


def token_of(headers: Headers) -> str:
    """A bearer token, or the password that a browser asked its user for."""
    scheme, _, proof = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return proof.strip()
    try:
        user, _, password = base64.b64decode(proof).decode().partition(":")
    except ValueError:
        return ""
    return (password or user).strip()


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
