"""What can be asked about materialized views, of this process or of a server."""

from typing import Protocol

from msgspec import Struct

from ostraca.catalog.tables import TableEntry
from ostraca.runtime.backoff import Backoff


class NewView(Struct, frozen=True):
    name: str  # The full name of the table that is to hold its rows.
    query: str
    protected: bool = False
    indexed: tuple[tuple[str, bytes], ...] = ()  # As in `ViewDefinition`.


class ViewProgress(Struct, frozen=True):
    """Times are commit times of the view's table."""

    now: int  # Every write that was acknowledged before the call has committed before this.
    complete: int  # The view has every change from before this, unless it is `scanning`.
    lag: int
    scanning: bool = False  # Whether it is reading the whole table.
    left_out: int = 0
    reason: str = ""


class MaterializedViews(Protocol):
    """A view goes by the full name of the table that holds its rows."""

    def create(self, view: NewView) -> None:
        """It is filled in the background."""

    def delete(self, name: str) -> None: ...

    def of(self, instance: str) -> list[TableEntry]: ...

    def progress(self, name: str, until: int = 0) -> ViewProgress:
        """With `until`, a time that an earlier answer gave as `now`, it looks no further."""


def await_writes(views: MaterializedViews, name: str, patience: float) -> bool:
    """Says whether the view has, in that many seconds, got every write that was acknowledged."""
    backoff = Backoff(patience, shortest=0.001)
    progress = views.progress(name)
    until = progress.now
    while progress.scanning or progress.complete < until:
        if not backoff.pause():
            return False
        progress = views.progress(name, until)
    return True
