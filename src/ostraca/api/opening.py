"""Opening a folder, or connecting to a server."""

import os
from collections.abc import Iterable
from pathlib import Path

from ostraca.api.database import Database
from ostraca.api.views import views_of
from ostraca.local.folder import open_folder
from ostraca.model.errors import InvalidArgument
from ostraca.tabletserver.options import Options, parse_size


def open(
    path: str | os.PathLike[str],
    *,
    memory: int | str = "512MiB",
    project: str = "local",
    instance: str = "local",
    create: bool = True,
) -> Database:
    """Open the database in a folder, which one process can use at a time.

    A missing or empty folder becomes a new database, unless `create` is off.
    """
    if path == "":  # `Path` would take it for the current folder.
        raise InvalidArgument("the path is empty: name a folder for the database")
    backend = open_folder(Path(path), Options(memory=parse_size(memory)), create=create)
    if any(table.writer or table.dependents for table in backend.admin.cached_tables()):
        views_of(backend)  # Which maintains them from now on.
    return Database(backend, project, instance)


def connect(
    address: str | Iterable[str] = (),
    *,
    sites: Iterable[str] = (),
    project: str = "local",
    instance: str = "local",
    app_profile: str = "default",
    token: str | None = None,
    token_file: str | os.PathLike[str] | None = None,
    tls: bool = False,
    tls_ca: str | os.PathLike[str] | None = None,
    tls_cert: str | os.PathLike[str] | None = None,
    tls_key: str | os.PathLike[str] | None = None,
    patience: float = 10.0,
    timeout: float | None = None,
) -> Database:
    """Connect to a server at HOST:PORT, or to a cluster through any of several nodes.

    With `sites` in place of `address`, calls go to the first of them that can take them.
    Any of the PEM files implies `tls`. A call that has changed nothing is tried again for
    `patience` seconds while the server is away or overloaded. `timeout` limits each attempt.
    """
    # gRPC takes longer to import than all of the library.
    from ostraca.api.connecting import Dial

    files = (token_file, tls_ca, tls_cert, tls_key)
    if address and sites:
        raise InvalidArgument("give an address or sites, not both")
    given = address or sites
    listed = (given if isinstance(given, str) else ",".join(given)).split(",")
    addresses = tuple(each.strip() for each in listed if given)
    dial = Dial(addresses, app_profile, patience, timeout, token, tls, *files, sites=bool(sites))
    return Database(dial.connect(), project, instance)
