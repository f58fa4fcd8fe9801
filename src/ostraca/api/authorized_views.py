"""From the arguments of `create_authorized_view` to a view, and the way to read through one."""

from collections import defaultdict
from collections.abc import Iterable

from ostraca.api.arguments import Text, split_name, to_bytes, to_column
from ostraca.backend.interface import Backend
from ostraca.host.host import Host
from ostraca.model.authorized_views import AuthorizedView, FamilySubset


def to_view(
    row_prefixes: Text | Iterable[Text],
    columns: Text | Iterable[Text],
    column_prefixes: Text | Iterable[Text],
    deletion_protection: bool,
) -> AuthorizedView:
    named: dict[str, tuple[list[bytes], list[bytes]]] = defaultdict(lambda: ([], []))
    for family, qualifier in map(split_name, _listed(columns)):
        named[family][qualifier is None].append(qualifier or b"")
    for family, prefix in map(to_column, _listed(column_prefixes)):
        named[family][1].append(prefix)
    return AuthorizedView(
        tuple(to_bytes(prefix, "row prefix") for prefix in _listed(row_prefixes)),
        {name: FamilySubset(*map(tuple, named[name])) for name in sorted(named)},
        bool(deletion_protection),
    )


def narrowing(backend: Backend) -> Backend:
    """One that knows authorized views by their names. A server's own does already."""
    if not isinstance(backend, Host):
        return backend
    from ostraca.service.access.authorized_backend import AuthorizedBackend
    from ostraca.service.access.caller import ANYONE

    return AuthorizedBackend(backend, ANYONE)


def _listed(given: Text | Iterable[Text]) -> list[Text]:
    return [given] if isinstance(given, str | bytes) else list(given)
