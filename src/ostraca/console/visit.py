"""One request for a page: who asks, and for what."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request

from ostraca.api.arguments import to_micros
from ostraca.api.database import Database
from ostraca.api.micros import Micros
from ostraca.api.table import Table
from ostraca.console.server_parts import ServerParts
from ostraca.model.errors import InvalidArgument
from ostraca.model.escapes import escape, unescape, with_visible_ends
from ostraca.service.access.authorized_backend import authorized
from ostraca.service.access.caller import Caller


class Visit:
    """Pages read tables only through `db`, and whatever else only if the caller is root.

    `backend` is what `db` stands on, for the query service.
    """

    def __init__(self, server: ServerParts, caller: Caller, request: Request) -> None:
        self.server = server
        self.caller = caller
        self.backend = authorized(server.host, caller)
        self.db = Database(self.backend)
        self.placement = self.db.placement
        self.found: Table | None = None  # The page's table, once it is known to exist.
        self.path = request.url.path
        self.query = request.query_params

    def table(self) -> Table:
        self.found = self.db.table_at(self.text("table"))
        return self.found

    def may_read(self, table: str, whole: bool = False) -> bool:
        """Sizes and tablets tell of every family, so they need the right to the `whole`."""
        families = self.caller.rights(table).read
        return families.whole if whole else bool(families.names)

    def text(self, name: str) -> str:
        return self.query.get(name, "")

    def key(self, name: str) -> bytes:
        return unescape(self.text(name).encode())

    def number(self, name: str, default: int = 0) -> int:
        text = self.text(name) or str(default)
        if not (text.isascii() and text.isdigit() and len(text) < 19):
            raise InvalidArgument(f"{name} must be a whole number, not {text[:50]!r}")
        return int(text)

    def time(self, name: str) -> int | None:
        text = self.text(name).strip()
        if text.lower() in ("", "now"):
            return None
        if text.isascii() and text.isdigit() and len(text) < 20:
            return Micros(text)
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            raise InvalidArgument(
                f"{text[:50]!r} is not a time: write it like 2027-01-02 15:04:05, in UTC"
            ) from None
        return Micros(to_micros(time if time.tzinfo else time.replace(tzinfo=UTC)))

    def link(self, path: str, *kept: str, **query: Any) -> str:
        """A page of the same table, with the `kept` parameters of this one."""
        query = {name: self.text(name) for name in ("table", *kept)} | query
        given = {
            k: with_visible_ends(escape(v)) if isinstance(v, bytes) else v
            for k, v in query.items()
            if v
        }
        return f"{path}?{urlencode(given, safe='/:')}" if given else path
