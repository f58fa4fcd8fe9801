"""What a site keeps in its catalog about the progress of a replicated table."""

from msgspec import Struct

from ostraca.catalog.records import NamedRecord
from ostraca.model.sites import Primary


class PeerMark(Struct, frozen=True, array_like=True):
    """How far a site has come with one of its peers. All but the last are commit times."""

    received: int  # This site has applied the peer's journal up to here.
    delivered: int = 0  # And the peer this site's.
    settled: int = 0  # The peer's own.
    # From a report of the peer's, once this site has all that the peer had committed by then:
    # it had every site's changes up to `has`, and obeyed the schema of `primary`.
    has: int = 0
    primary: Primary = Primary()


class ReplicaCheckpoint(NamedRecord, frozen=True):
    """What a site keeps about a replicated table besides its entry, under the table's name."""

    KIND = "replicas"

    group: int
    secret: str  # Of the token with which the table's sites call each other.
    settled: int = 0  # No change from before this can still arrive, here or at another site.
    held: int = 0  # Some site may still ask for the journal from here on.
    agreed: Primary = Primary()  # No change made under an earlier schema can still arrive.
    peers: tuple[tuple[int, PeerMark], ...] = ()  # Each with its origin.

    @property
    def marks(self) -> dict[int, PeerMark]:
        return dict(self.peers)

    def format_level(self) -> int:
        return 2
