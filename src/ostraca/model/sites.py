"""The sites that have copies of a table, and what each copy may be asked.

Any site may change the list of sites, and lists are merged entry by entry. The schema and the
primary's role change only at the primary, and the others adopt whichever version is the latest.
"""

import re
from typing import Literal, Self, TypeAlias, get_args

from msgspec import Struct
from msgspec.structs import replace

from ostraca.model.errors import (
    Error,
    InvalidArgument,
    NotFound,
    NotPrimary,
    Seeding,
)
from ostraca.model.limits import GIB, KIB
from ostraca.model.names import check_id

MAX_SITES = 5
MAX_SKEW_MICROS = 10_000_000  # Between the clocks of two sites that exchange changes.
DEFAULT_BACKLOG = 8 * GIB

# The others keep their changes for a live copy. A stale one has to be seeded again.
Standing: TypeAlias = Literal["live", "stale", "ended"]


class Site(Struct, frozen=True, omit_defaults=True):
    """A server or a cluster. Each seeding gives it a new copy, with a new `origin`."""

    name: str
    address: str  # At which the other sites reach it. A cluster may have several, with commas.
    tls: bool = False
    ca: str = ""  # PEM. Without it, the authorities that the system trusts.
    read_only: bool = False
    incarnation: int = 0  # Rises with each server that joins under this name.
    generation: int = 0  # Rises with each copy.
    origin: int = 0  # Names the copy in the stamps of its changes.
    standing: Standing = "stale"
    version: int = 0  # Rises with each change of settings.

    @property
    def rank(self) -> tuple[int, ...]:
        """Of two entries for a site, the higher holds. So a copy is never taken back."""
        standing = get_args(Standing).index(self.standing)
        return (self.incarnation, self.generation, self.origin, standing, self.version)

    def with_settings(self, other: "Site") -> Self:
        new = replace(self, address=other.address, tls=other.tls, ca=other.ca)
        new = replace(new, read_only=other.read_only)
        return self if new == self else replace(new, version=self.version + 1)

    def checked(self) -> Self:
        """Only its settings. Without a name, it gets one that will do as a Google cluster's id."""
        name = self.name or re.sub("[^a-z0-9]+", "-", self.address.split(",")[0].lower())[-50:]
        if not 0 < len(self.address) <= KIB or len(self.ca) > 16 * KIB:
            raise InvalidArgument("a site needs an address, and its CA file has at most 16 KiB")
        name = check_id("site", name.strip("-"))
        return type(self)(name, self.address, self.tls, self.ca, self.read_only)


class Primary(Struct, frozen=True, order=True, omit_defaults=True):
    """The site that takes transactions and schema changes. A later state compares higher."""

    term: int = 0  # Rises when a site takes the role without being handed it.
    revision: int = 0  # Rises with each handover, and each change of the schema.
    site: str = ""
    awaiting: str = ""  # The former primary, until its last writes have arrived.

    def revised(self, **fields: str) -> Self:
        return replace(self, revision=self.revision + 1, **fields)


class Replication(Struct, frozen=True, omit_defaults=True):
    """As one site knows it."""

    group: int  # The same at all sites of the table.
    sites: tuple[Site, ...]
    primary: Primary
    # The rest differs from site to site.
    site: str
    origin: int = 0  # Of the copy that is here, if there is one.
    # Until a seeded copy has caught up: its source's origin, and a time after all that it copied.
    source: int = 0
    copied: int = 0
    paused: bool = False
    max_backlog: int = DEFAULT_BACKLOG
    incarnation: int = 0  # That of this server.

    @property
    def own(self) -> Site:
        return self.named(self.site)

    @property
    def peers(self) -> list[Site]:
        return [each for each in self.sites if each.name != self.site and each.standing != "ended"]

    @property
    def live_peers(self) -> list[Site]:
        return [each for each in self.peers if each.standing == "live"]

    @property
    def needs_seed(self) -> bool:
        lost_source = self.source and all(each.origin != self.source for each in self.live_peers)
        return bool(lost_source) or not self.counts_on(self.origin, self.site)

    @property
    def is_ready(self) -> bool:
        return not self.source and not self.needs_seed

    @property
    def is_primary(self) -> bool:
        return self.primary.site == self.site

    @property
    def has_left(self) -> bool:
        """Whether it has been ended for this site, or another server has taken the site's name."""
        return self.own.standing == "ended" or self.own.incarnation > self.incarnation

    @property
    def is_over(self) -> bool:
        """Whether it has been ended for this site, or for all the others that it had."""
        return self.has_left or (len(self.sites) > 1 and not self.peers)

    def named(self, name: str) -> Site:
        """A site may also be given by its address."""
        for site in self.sites:
            if name in (site.name, site.address):
                return site
        names = ", ".join(each.name for each in self.sites if each.standing != "ended")
        raise NotFound(f"the table has no site {name[:100]!r}, only {names}")

    def entry_for(self, given: Site) -> Site:
        """The site with these settings: the listed one that has its name or address, if any."""
        new = given.checked()
        for site in self.sites:
            if site.name == new.name or (not given.name and site.address == new.address):
                return site.with_settings(new)
        return new

    def counts_on(self, origin: int, name: str) -> bool:
        return any((s.name, s.origin, s.standing) == (name, origin, "live") for s in self.sites)

    def merged(self, *sites: Site) -> Self:
        best = {site.name: site for site in sorted((*self.sites, *sites), key=lambda s: s.rank)}
        return replace(self, sites=tuple(best[name] for name in sorted(best)))

    def refusal_of_reads(self) -> Error | None:
        if self.is_ready:
            return None
        return Seeding(f"the table is still being seeded at site {self.site}: use another site")

    def refusal_of_writes(self) -> Error | None:
        if self.is_ready and self.own.read_only:
            return self._not_here("writes: it only receives them from other sites")
        return self.refusal_of_reads()

    def refusal_of(self, what: str) -> Error | None:
        """For what only the primary may do."""
        if not self.is_primary:
            return self._not_here(what)
        if self.primary.awaiting:
            return NotPrimary(
                f"site {self.site} takes no {what} until the last writes of the former primary "
                "have arrived. If `ostraca replication promote` was cut off, run it again"
            )
        return self.refusal_of_reads()

    def _not_here(self, what: str) -> Error:
        primary = self.named(self.primary.site)
        return NotPrimary(
            f"site {self.site} takes no {what}. Send them to the table's primary site, "
            f"{primary.address}, or move that role with `ostraca replication promote`"
        )
