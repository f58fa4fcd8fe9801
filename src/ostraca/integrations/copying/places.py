"""What `copy` needs of a system that holds tables, and how the user names one."""

import os
import re
from collections.abc import Collection, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import parse_qsl

import ostraca
from ostraca.api.key_parts import KeyParts
from ostraca.client.status import Unimplemented
from ostraca.integrations.copying.rows import RowCopy
from ostraca.model.errors import InvalidArgument
from ostraca.model.schema import Schema

_ADDRESSES = re.compile(r"[^/]+:[0-9]{1,5}")
_NAMES = ("project", "instance")
_SECURITY = ("app-profile", "token-file", "tls", "tls-ca", "tls-cert", "tls-key")


@dataclass(frozen=True)
class TableSpec:
    schema: Schema
    key_parts: KeyParts | None = None
    omitted: list[str] = field(default_factory=list)  # Settings that these two cannot hold.


class Place(Protocol):
    """Safe to use from many threads. Every failure is one of Ostraca's errors."""

    def tables(self) -> list[str]: ...

    def describe(self, table: str) -> TableSpec:
        """Raises `NotFound` if there is no such table."""

    def create(self, table: str, spec: TableSpec) -> None:
        """As near to `spec` as this system allows, and never with a rule that drops more."""

    def split_keys(self, table: str) -> list[bytes]:
        """Keys, in the table's order, that cut it into ranges of about the same size."""

    def read(self, table: str, start: bytes, end: bytes) -> Generator[list[RowCopy]]:
        """Every version in the rows from `start` up to `end`. An empty key is no bound."""

    def write(self, table: str, rows: list[RowCopy], schema: Schema) -> None:
        """Durable on return, and safe to repeat. `schema` is what `describe` gave."""

    def close(self) -> None: ...


def open_place(text: str, create: bool = False) -> Place:
    """`text` may end in options, as a URL does: `HOST:PORT?instance=shop&tls-ca=ca.pem`."""
    name, _, query = text.partition("?")
    scheme, _, rest = name.rpartition("://")
    if scheme == "hbase" and _ADDRESSES.fullmatch(rest):
        from ostraca.integrations.copying.hbase import HBasePlace

        return HBasePlace(rest, **_options(query, ("transport", "protocol")))
    if scheme == "bigtable" and re.fullmatch(r"[^/]+/[^/]+/?", rest):
        from ostraca.integrations.copying.bigtable import cloud_bigtable

        options = _options(query, ("endpoint", "app-profile", "token-file", "tls-ca"))
        if os.environ.get("BIGTABLE_EMULATOR_HOST") and "endpoint" not in options:
            raise InvalidArgument(
                f"{name} is Google's real service, but BIGTABLE_EMULATOR_HOST is set. Unset it or, "
                "for the emulator, write HOST:PORT?project=PROJECT&instance=INSTANCE"
            )
        return cloud_bigtable(*rest.split("/")[:2], **options)
    if scheme or not name:
        raise InvalidArgument(
            f"{name!r} is not a place: write a folder, HOST:PORT, bigtable://PROJECT/INSTANCE "
            "or hbase://HOST:PORT"
        )
    from ostraca.integrations.copying.ostraca_place import OstracaPlace

    if not _ADDRESSES.fullmatch(name):
        return OstracaPlace(ostraca.open(name, create=create, **_options(query, _NAMES)))
    options = _options(query, _NAMES + _SECURITY)
    try:
        return OstracaPlace(ostraca.connect(name, **options))
    except Unimplemented:
        from ostraca.integrations.copying.bigtable import bigtable_server

        return bigtable_server(name, **options)


def identity(text: str) -> str:
    """The same for any spelling of a folder's path, and whatever the credentials."""
    name, _, query = text.partition("?")
    is_folder = "://" not in name and not _ADDRESSES.fullmatch(name)
    options = dict(parse_qsl(query))
    chosen = [f"{it}={options[it]}" for it in _NAMES if options.get(it, "local") != "local"]
    return " ".join([str(Path(name).resolve()) if is_folder else name, *chosen])


def _options(query: str, known: Collection[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in parse_qsl(query.replace("+", "%2B"), keep_blank_values=True):
        if name not in known:
            raise InvalidArgument(f"this place has no option {name!r}. It has {', '.join(known)}")
        if name == "tls" and value not in ("", "true", "false"):
            raise InvalidArgument(f"tls= takes true or false, not {value!r}")
        options[name.replace("-", "_")] = value != "false" if name == "tls" else value
    return options
