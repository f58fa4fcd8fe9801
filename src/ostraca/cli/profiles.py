"""`ostraca profile`."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import asdict

from ostraca.cli.arguments import Json, Yes
from ostraca.cli.parameters import Argument, Group, Option
from ostraca.cli.printing import print_json, print_table, show_size
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import confirm
from ostraca.local.folder import open_folder
from ostraca.model.errors import InvalidArgument
from ostraca.model.names import instance_path
from ostraca.service.instances import Priority, Reservation
from ostraca.tabletserver.options import Options, parse_size

if TYPE_CHECKING:
    from ostraca.frontends.bigtable.admin.reservations import Profiles

profile = Group("profile", help="Give app profiles priorities, shares and limits.")

Id = Annotated[str, Argument(metavar="ID", help="What clients give as their app profile.")]


@profile.subcommand("set")
@with_target
def set_(
    target: Target,
    id: Id,
    priority: Annotated[Priority | None, Option(help="A new profile's is high.")] = None,
    share: Annotated[
        str | None, Option(metavar="PERCENT", help="Reserve this much of each node.")
    ] = None,
    max_requests: Annotated[
        int | None, Option(metavar="N", help="Per second, over all nodes. 0 is no limit.")
    ] = None,
    max_bytes: Annotated[
        str | None, Option(metavar="SIZE", help="Likewise, of reads and writes together.")
    ] = None,
    json: Json = False,
) -> None:
    """Create an app profile, or change the settings that are given.

    Examples:
      ostraca profile set serving --share 50%
      ostraca profile set batch --priority low --max-requests 500 --max-bytes 20MiB
    """
    from ostraca.frontends.bigtable.admin.reservations import ReservationChange

    change = ReservationChange(
        priority,
        None if share is None else _parse_share(share),
        max_requests,
        None if max_bytes is None else parse_size(max_bytes.removesuffix("/s")),
    )
    with _profiles(target) as (profiles, instance):
        _show({id: profiles.set(instance, id, change)}, json)


@profile.subcommand("list")
@with_target
def list_(target: Target, json: Json = False) -> None:
    """List the instance's app profiles."""
    with _profiles(target) as (profiles, instance):
        _show(profiles.all(instance), json)


@profile.subcommand()
@with_target
def delete(target: Target, id: Id, yes: Yes = False) -> None:
    """Delete an app profile."""
    with _profiles(target) as (profiles, instance):
        if id in profiles.all(instance):
            confirm(f"Calls that name the app profile {id!r} will fail.", yes)
        profiles.delete(instance, id)


@contextmanager
def _profiles(target: Target) -> Iterator[tuple["Profiles", str]]:
    # Imported here, so that listing the commands does not load gRPC.
    from ostraca.frontends.bigtable.admin.context import AdminContext
    from ostraca.frontends.bigtable.admin.reservations import StoredProfiles
    from ostraca.frontends.native.profiles import RemoteProfiles
    from ostraca.service.profile_check import ProfileCheck

    instance = instance_path(target.project, target.instance)
    if isinstance(place := target.resolved(), Path):
        with closing(open_folder(place, Options(), create=False)) as host:
            check = ProfileCheck(host.catalog)
            yield StoredProfiles(AdminContext(host, host, check, host.world.micros())), instance
    else:
        with closing(target.connection()) as connection:
            yield RemoteProfiles(connection), instance


def _parse_share(word: str) -> float:
    if match := re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,6})?) *%|(0(?:\.[0-9]{1,8})?)", word):
        return float(match[1]) / 100 if match[1] else float(match[2])
    raise InvalidArgument(f"{word[:50]!r} is not a share: write it like 25% or 0.25")


def _show(profiles: dict[str, Reservation], json: bool) -> None:
    if json:
        for id, each in profiles.items():
            print_json({"profile": id, **asdict(each)})
        return
    rows = [
        [
            id,
            each.priority,
            f"{each.share * 100:g}%" if each.share else "-",
            each.requests or "-",
            show_size(each.bytes) if each.bytes else "-",
        ]
        for id, each in profiles.items()
    ]
    print_table(["PROFILE", "PRIORITY", "SHARE", "REQUESTS/S", "BYTES/S"], rows)
