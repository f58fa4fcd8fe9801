"""Full names of admin resources."""

import re

from ostraca.model.errors import InvalidArgument
from ostraca.model.names import check_id

PROJECT = "projects/P"
INSTANCE = f"{PROJECT}/instances/I"
CLUSTER = f"{INSTANCE}/clusters/C"
TABLE = f"{INSTANCE}/tables/T"
AUTHORIZED_VIEW = f"{TABLE}/authorizedViews/V"
MATERIALIZED_VIEW = f"{INSTANCE}/materializedViews/V"
BACKUP = f"{CLUSTER}/backups/B"
APP_PROFILE = f"{INSTANCE}/appProfiles/A"
LOCATION = f"{PROJECT}/locations/Z"

ANY = "-"  # In a list's parent, stands for every instance or cluster.

# Projects, instances and clusters are not here: in emulator mode, clients make up any id for them.
_CHECKED_IDS = {BACKUP: "backup", APP_PROFILE: "app profile"}


def fits(name: str, shape: str) -> bool:
    """Whether `name` is `shape` with an id in the place of each capital."""
    return re.fullmatch(re.sub(r"\b[A-Z]\b", "[^/]{1,128}", shape), name) is not None


def checked(name: str, shape: str) -> str:
    if not fits(name, shape):
        raise InvalidArgument(f"{name[:400]!r} is not a name of the form {shape}")
    if shape in _CHECKED_IDS:
        check_id(_CHECKED_IDS[shape], id_of(name))
    return name


def id_of(name: str) -> str:
    return name.rpartition("/")[2]


def parent_of(name: str) -> str:
    return name.rsplit("/", 2)[0]


def split(name: str, shape: str) -> tuple[str, str]:
    """The parent's full name, and the resource's own id."""
    return parent_of(checked(name, shape)), id_of(name)


def check_dns_id(kind: str, name: str, longest: int) -> str:
    """Instances and clusters have stricter ids than tables."""
    if not re.fullmatch(rf"[a-z][-a-z0-9]{{4,{longest - 2}}}[a-z0-9]", name):
        raise InvalidArgument(
            f"{name[:100]!r} is not a valid {kind} id: use 6 to {longest} lower-case letters, "
            "digits and '-', starting with a letter and not ending with '-'"
        )
    return name
