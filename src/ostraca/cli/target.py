"""The options that say where a command's tables are."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import click

import ostraca
from ostraca.cli.option_groups import option_group
from ostraca.cli.parameters import Option
from ostraca.model.errors import InvalidArgument

if TYPE_CHECKING:
    from ostraca.client.connection import Connection


def _option(metavar: str, help: str, envvar: str | None = None, **more: Any) -> Any:
    return Option(metavar=metavar, help=help, envvar=envvar, panel="Where", **more)


def _folder(word: str) -> Path:
    if not word:  # As from a variable that is not set. `Path` would take it for the current folder.
        raise click.BadParameter("it is empty: not a folder")
    return Path(word)


def _security(name: str, help: str, metavar: str | None = "FILE") -> Any:
    envvar = f"OSTRACA_{name.upper().replace('-', '_')}"
    return Option(f"--{name}", metavar=metavar, help=help, envvar=envvar, panel="With a server")


@dataclass(frozen=True)
class Target:
    """Each field is an option of every command that is marked `@with_target`."""

    # These two read the environment in `resolved`, so that either option overrides both variables.
    data: Annotated[
        Path | None, _option("DIR", "A data folder. Or set OSTRACA_DATA.", parser=_folder)
    ] = None
    server: Annotated[
        str | None, _option("HOST:PORT", "A server or any cluster node. Or set OSTRACA_SERVER.")
    ] = None
    project: Annotated[str, _option("ID", "The tables' project.", "OSTRACA_PROJECT")] = "local"
    instance: Annotated[str, _option("ID", "The tables' instance.", "OSTRACA_INSTANCE")] = "local"
    app_profile: Annotated[str, _security("app-profile", "For data calls.", "ID")] = "default"
    # No option takes the token itself, for other users can see a process's arguments.
    token_file: Annotated[Path | None, _security("token-file", "Or set OSTRACA_TOKEN.")] = None
    tls: Annotated[bool, _security("tls", "Use TLS, trusting the system's CAs.", None)] = False
    tls_ca: Annotated[Path | None, _security("tls-ca", "Use TLS, trusting this CA.")] = None
    tls_cert: Annotated[Path | None, _security("tls-cert", "A client certificate.")] = None
    tls_key: Annotated[Path | None, _security("tls-key", "Its key.")] = None

    def resolved(self) -> Path | str:
        """The folder, or the server's address."""
        data, server = self.data, self.server
        if data is None and server is None:
            folder = os.environ.get("OSTRACA_DATA")
            data, server = Path(folder) if folder else None, os.environ.get("OSTRACA_SERVER")
        if data and server:
            raise InvalidArgument(
                f"both a folder ({data}) and a server ({server}) are given: "
                "choose one, with --data or --server"
            )
        if place := data or server:
            return place
        raise InvalidArgument(
            "say where the tables are: --data DIR or --server HOST:PORT "
            "(or set OSTRACA_DATA or OSTRACA_SERVER)"
        )

    def open(self, *, create: bool = False) -> ostraca.Database:
        """Only commands that make tables may `create` a folder."""
        place = self.resolved()
        if isinstance(place, Path):
            return ostraca.open(place, project=self.project, instance=self.instance, create=create)
        return ostraca.connect(
            place,
            project=self.project,
            instance=self.instance,
            app_profile=self.app_profile,
            **self._credentials(),
        )

    def connection(self) -> "Connection":
        """To the server, for calls that are not about tables."""
        from ostraca.client.connection import Connection
        from ostraca.client.credentials import Credentials

        if isinstance(place := self.resolved(), Path):
            raise InvalidArgument("this command needs a server: --server HOST:PORT")
        addresses = [address.strip() for address in place.split(",")]
        return Connection(addresses, Credentials.load(**self._credentials()))

    def _credentials(self) -> dict[str, Any]:
        token = None if self.token_file else os.environ.get("OSTRACA_TOKEN") or None
        options = ("token_file", "tls", "tls_ca", "tls_cert", "tls_key")
        return {"token": token} | {name: getattr(self, name) for name in options}


with_target = option_group(Target)
