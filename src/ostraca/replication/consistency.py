"""Whether every site has all the writes that were acknowledged, anywhere, before some moment.

The moment is given by *heads*: for each copy, a commit time later than all its writes so far.
"""

from collections.abc import Callable
from contextlib import suppress

from ostraca.catalog.tables import TableEntry
from ostraca.client.replication import HEAD, PROGRESS, ReplicationStatus, Sender, SiteProgress
from ostraca.model.errors import Error, Unavailable
from ostraca.model.sites import Site
from ostraca.replication.local_site import LocalSite, replication_of, sender_of
from ostraca.runtime.backoff import Backoff

_PATIENCE_SECONDS = 2.0  # For the sites to pass a head that was taken only at the check.


class Consistency:
    """`progress` and `status` give this site's own."""

    def __init__(
        self,
        local: LocalSite,
        progress: Callable[[Sender], SiteProgress],
        status: Callable[[str], list[ReplicationStatus]],
    ) -> None:
        self._local = local
        self._progress = progress
        self._status = status

    def heads(self, table: TableEntry) -> dict[int, int]:
        """By origin. Sites that do not answer are left out, and asked again at each check."""
        heads = {}
        for site in table.replication.sites if table.replication else ():
            if site.standing == "live":
                with suppress(Error):
                    heads[site.origin] = self._head_of(table, site)
        return heads

    def readiness(self, table: TableEntry) -> dict[str, bool]:
        """Whether each site has a whole copy, as far as this one knows. By name."""
        if (own := table.replication) is None:
            return {}
        peers = self._status(table.name)[0].peers
        return {own.site: own.is_ready} | {peer.name: peer.state == "ready" for peer in peers}

    def behind(self, table: TableEntry, heads: dict[int, int]) -> str:
        """Why the sites have not all passed `heads`, or nothing if they have."""
        if (replication := table.replication) is None:
            return ""
        sites = {site.origin: site for site in (replication.own, *replication.peers)}
        if stale := [site.name for site in sites.values() if site.standing != "live"]:
            return f"site {stale[0]} has yet to be seeded"
        # What is left of a copy that has gone may be in any other's journal.
        known = heads if heads.keys() <= sites.keys() else {}
        try:
            wanted = {o: known.get(o) or self._head_of(table, site) for o, site in sites.items()}
            patience = 0.0 if wanted == heads else _PATIENCE_SECONDS
            for site in sites.values():
                self.wait(table, site, wanted, patience)
        except Error as error:
            return str(error)
        return ""

    def wait(self, table: TableEntry, site: Site, heads: dict[int, int], patience: float) -> None:
        """Return once one site has passed `heads`, or raise `Unavailable`."""
        backoff = Backoff(patience, shortest=0.02)
        while reason := self._lacking(table, site, heads):
            if not backoff.pause():
                raise Unavailable(f"site {site.name} {reason}")

    def _lacking(self, table: TableEntry, site: Site, heads: dict[int, int]) -> str:
        replication, sender = replication_of(table), sender_of(table)
        try:
            if site.name == replication.site:
                progress = self._progress(sender)
            else:
                progress = self._local.ask(table, site, PROGRESS, sender)
        except Unavailable as error:  # As while a cluster's new master starts its replicas.
            return f"does not say how far it is: {error}"
        if not progress.ready or progress.origin != site.origin:
            return "is being seeded"
        for other in replication.sites:
            received = progress.received.get(other.origin, 0)
            if other.origin != site.origin and received < heads.get(other.origin, 0):
                return f"lacks writes from site {other.name}"
        return ""

    def _head_of(self, table: TableEntry, site: Site) -> int:
        if site.name == replication_of(table).site:
            return self._local.head(table)
        return self._local.ask(table, site, HEAD, sender_of(table))
