"""`ostraca token`."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

import click
from msgspec.structs import asdict

from ostraca.cli.arguments import Json, Yes
from ostraca.cli.parameters import Argument, Group, Option
from ostraca.cli.printing import print_json, print_table, show_time
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import confirm
from ostraca.local.folder import open_folder
from ostraca.model.errors import Error, InvalidArgument, OutcomeUnknown
from ostraca.model.gc import parse_duration
from ostraca.model.names import instance_path, short_name
from ostraca.service.access.grants import ROOT, Grant, Right
from ostraca.service.access.tokens import StoredTokens, Token, Tokens
from ostraca.tabletserver.options import Options

token = Group("token", help="Create and revoke the tokens that callers need.")

Name = Annotated[str, Argument(metavar="NAME", help="The token's name, which is no secret.")]


def _scopes(help: str) -> Any:
    return Option(metavar="SCOPE", help=help)


@token.subcommand()
@with_target
def create(
    target: Target,
    name: Name,
    read: Annotated[list[str] | None, _scopes("May read rows and schemas.")] = None,
    write: Annotated[list[str] | None, _scopes("May write and delete, but not read.")] = None,
    admin: Annotated[list[str] | None, _scopes("May do both, and change schemas.")] = None,
    root: Annotated[bool, Option("--root", help="May do anything, anywhere.")] = False,
    monitor: Annotated[bool, Option("--monitor", help="May read /metrics.")] = False,
    expires: Annotated[str | None, Option(metavar="DURATION", help="Such as 12h or 90d.")] = None,
    profile: Annotated[
        str, Option(metavar="ID", help="Count all its calls against this app profile.")
    ] = "",
    certificate: Annotated[
        str, Option(metavar="NAME", help="No secret: a client certificate with this name.")
    ] = "",
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Put the secret in a new, private file.")
    ] = None,
) -> None:
    """Create a token and print its secret, which cannot be shown again.

    A SCOPE is TABLE, TABLE:FAMILY, TABLE/VIEW for an authorized view, or '*' for the instance.
    Repeat an option for several. The first token must be a root token, and turns access control on.

    Examples:
      ostraca token create operator --root --output operator.token
      ostraca token create crawler --read webtable:anchor --write webtable --expires 90d
      ostraca token create prometheus --monitor --output prometheus.token
    """
    from ostraca.client.credentials import new_secret
    from ostraca.server.startup import write_secret

    instance = instance_path(target.project, target.instance)
    asked: dict[Right, list[str] | None] = {"read": read, "write": write, "admin": admin}
    grants = [Grant.parse(right, s, instance) for right in asked for s in asked[right] or ()]
    if certificate and output:
        raise InvalidArgument("a token for a certificate has no secret to write to --output")
    secret, digest = ("", "") if certificate else new_secret()
    now = time.time_ns() // 1000
    new = Token(
        name=name,
        grants=(ROOT,) if root else tuple(dict.fromkeys(grants)),
        digest=digest,
        certificate=certificate,
        created=now,
        expires=0 if expires is None else min(now + parse_duration(expires), 2**63 - 1),
        profile=profile,
        monitor=monitor,
    )
    if root and (grants or monitor):
        raise InvalidArgument("--root already has every right: leave it out, or the others")
    with _tokens(target, create=root) as tokens:
        if output:  # First, so that no token exists whose secret could not be kept.
            write_secret(output, secret)
        try:
            tokens.add(new)
        except OutcomeUnknown:
            _reveal(secret, output)
            raise
        except Error:
            if output:
                output.unlink()
            raise
    _reveal(secret, output)


@token.subcommand("list")
@with_target
def list_(target: Target, json: Json = False) -> None:
    """List the tokens and their rights."""
    with _tokens(target) as tokens:
        found = tokens.all()
    instance = instance_path(target.project, target.instance)
    if json:
        for each in found:
            print_json(
                {
                    "name": each.name,
                    "rights": [asdict(grant) for grant in each.grants],
                    "monitor": each.monitor,
                    "replicates": each.replicates or None,
                    "certificate": each.certificate or None,
                    "profile": each.profile or None,
                    "created": each.created,
                    "expires": each.expires or None,
                }
            )
    elif found:
        print_table(["NAME", "EXPIRES", "RIGHTS"], [_describe(each, instance) for each in found])
    else:
        click.echo("There are no tokens: access control is off.", err=True)


@token.subcommand()
@with_target
def revoke(target: Target, name: Name) -> None:
    """Revoke a token at once, and end its running scans."""
    with _tokens(target) as tokens:
        tokens.revoke(name)


@token.subcommand()
@with_target
def disable(target: Target, yes: Yes = False) -> None:
    """Remove every token, and so turn access control off."""
    with _tokens(target) as tokens:
        confirm("Anyone who can reach the server will be able to read and change everything.", yes)
        tokens.disable()


@contextmanager
def _tokens(target: Target, create: bool = False) -> Iterator[Tokens]:
    if isinstance(place := target.resolved(), Path):
        with closing(open_folder(place, Options(), create=create)) as host:
            yield StoredTokens(host.catalog)
    else:
        from ostraca.frontends.native.tokens import RemoteTokens

        with closing(target.connection()) as connection:
            yield RemoteTokens(connection)


def _reveal(secret: str, output: Path | None) -> None:
    if secret and not output:
        print(secret)


def _describe(token: Token, instance: str) -> list[str]:
    words = ["--root" if g == ROOT else f"--{g.right} {g.scope(instance)}" for g in token.grants]
    if token.monitor:
        words.append("--monitor")
    if token.replicates:
        words.append(f"(replicates {short_name(token.replicates)})")
    if token.profile:
        words.append(f"--profile {token.profile}")
    if token.certificate:
        words.append(f"--certificate {token.certificate!r}")
    return [token.name, show_time(token.expires) if token.expires else "never", " ".join(words)]
