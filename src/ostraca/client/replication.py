"""The methods of replication: those that sites call on each other, and those for operators."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.client.backend_rpcs import Int64, Name
from ostraca.client.methods import Rpc
from ostraca.model.limits import KIB, MAX_TIMESTAMP
from ostraca.model.sites import MAX_SITES, Primary, Site

_Time: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_TIMESTAMP)]
# A time for each copy of a table, by its origin.
Times: TypeAlias = Annotated[dict[Int64, _Time], Meta(max_length=MAX_SITES)]


class Sender(Struct, array_like=True):
    """The site that calls, and the table that it means."""

    table: Name
    group: Int64
    site: Name
    origin: Int64


class PullRequest(Struct, array_like=True):
    sender: Sender
    start: Annotated[bytes, Meta(min_length=8, max_length=64 * KIB)]  # A position in the stream.
    received: Times  # Changes from before these are not sent.
    wait: bool  # For a change, if there is none.
    known: tuple[Int64, Int64]  # The id and version of the last table entry that was sent.


class PullAnswer(Struct, array_like=True):
    """Changes, each with its row and its stamp. `table` is as it was after they were read."""

    table: TableEntry | None  # None if it is known.
    wall: int
    refusal: str = ""  # If there is one, it has nothing below.
    changes: list[tuple[bytes, int, int, bytes]] = []  # Key, time, origin and packed change.
    reached: bytes = b""
    head: int = 0
    full: bool = False


class SiteProgress(Struct, array_like=True):
    """How far one site has come."""

    origin: int
    ready: bool
    received: dict[int, int]  # Of each live peer, it has all changes from before this time.
    settled: int  # As it is stored. The site will never ask for an earlier change.
    seen: dict[int, int]  # The last `settled` that each peer has reported.
    primary: Primary


class Seed(Struct, array_like=True):
    """A snapshot, made for the copy that `table` now lists for the caller."""

    table: TableEntry
    tablets: list[TabletEntry] = []  # None at all, if the caller's replication has been ended.
    settled: int = 0  # It has every change from before this, and notes of those since.
    head: int = 0  # It has no change from after this.


class Invitation(Struct, array_like=True):
    table: TableEntry
    secret: str  # Of the token with which the sites call each other.


CopyState: TypeAlias = Literal["ready", "paused", "seeding", "stale"]


class PeerStatus(Struct, frozen=True):
    """Another site, as this one sees it.

    This site has all of the peer's writes but those of the last `lag` seconds. `backlog` is the
    bytes of changes that are kept here because the peer has yet to read them.
    """

    name: str
    address: str
    state: CopyState
    read_only: bool
    lag: float | None
    backlog: int
    error: str


class ReplicationStatus(Struct, frozen=True):
    table: str
    site: str
    state: CopyState
    primary: str
    read_only: bool
    peers: list[PeerStatus]
    copied_bytes: int = 0  # Of `seed_bytes`, while it is being seeded.
    seed_bytes: int = 0
    error: str = ""


PULL: Rpc[PullRequest, PullAnswer] = Rpc("PullChanges", PullRequest, PullAnswer, repeatable=True)
PROGRESS: Rpc[Sender, SiteProgress] = Rpc("SiteProgress", Sender, SiteProgress, repeatable=True)
HEAD: Rpc[Sender, int] = Rpc("SiteHead", Sender, int, repeatable=True)
SEED: Rpc[tuple[Sender, Site], Seed] = Rpc("SeedSite", tuple[Sender, Site], Seed, repeatable=True)
READ_SEED: Rpc[tuple[Sender, str, int, int], bytes] = Rpc(
    "ReadSeed", tuple[Sender, Name, Int64, Int64], bytes, repeatable=True
)
HAND_OVER: Rpc[Sender, TableEntry] = Rpc("HandOver", Sender, TableEntry, repeatable=True)
END_SITE: Rpc[tuple[Sender, str], None] = Rpc("EndSite", tuple[Sender, Name], None, repeatable=True)

# The table, this site, the other site, and the most bytes to keep for a peer (0 for no change).
INVITE: Rpc[tuple[str, Site, Site, int], Invitation] = Rpc(
    "InviteSite", tuple[Name, Site, Site, _Time], Invitation, repeatable=True
)
JOIN: Rpc[tuple[Invitation, Site], Site] = Rpc(
    "JoinSites", tuple[Invitation, Site], Site, repeatable=True
)
LIST: Rpc[tuple[str, Site], None] = Rpc("ListSite", tuple[Name, Site], None, repeatable=True)
# Of one table, or with "" of all.
STATUS: Rpc[str, list[ReplicationStatus]] = Rpc(
    "ReplicationStatus", Name, list[ReplicationStatus], repeatable=True
)
PAUSE: Rpc[tuple[str, bool], None] = Rpc(
    "PauseReplication", tuple[Name, bool], None, repeatable=True
)
PROMOTE: Rpc[tuple[str, bool], None] = Rpc("PromoteSite", tuple[Name, bool], None, repeatable=True)
END: Rpc[tuple[str, str, bool], None] = Rpc("EndReplication", tuple[Name, Name, bool], None)
HEADS: Rpc[str, dict[int, int]] = Rpc("ReplicationHeads", Name, Times, repeatable=True)
# What keeps the sites from having passed those heads, or nothing.
BEHIND: Rpc[tuple[str, dict[int, int]], str] = Rpc(
    "SitesBehind", tuple[Name, Times], str, repeatable=True
)
