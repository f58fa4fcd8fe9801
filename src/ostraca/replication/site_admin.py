"""What operators do to a table's sites: adding them, pausing, moving the primary, and ending."""

from contextlib import suppress
from typing import Protocol

from msgspec.structs import replace

from ostraca.catalog.records import TabletEntry
from ostraca.catalog.replica_records import ReplicaCheckpoint
from ostraca.catalog.tables import IMPLICIT_STREAM, SetReplication, TableEntry
from ostraca.client.credentials import new_secret
from ostraca.client.replication import END_SITE, HAND_OVER, HEAD, Invitation, Sender
from ostraca.model.errors import (
    AlreadyExists,
    Error,
    FailedPrecondition,
    InvalidArgument,
    Unavailable,
)
from ostraca.model.sites import MAX_SITES, Primary, Replication, Site
from ostraca.replication.consistency import Consistency
from ostraca.replication.local_site import LocalSite, replication_of, sender_of
from ostraca.replication.seeding import seed_name
from ostraca.runtime.backoff import Backoff

_PATIENCE_SECONDS = 30.0
# A deposed primary may have given out further family ids. Its successor skips up to this many.
_SKIPPED_IDS = 1 << 18


class SiteTokens(Protocol):
    """The server's access control."""

    def admit(self, name: str, table: str, secret: str) -> None:
        """Let whoever has `secret` replicate the table, if callers need tokens here."""

    def dismiss(self, name: str) -> None:
        """Revoke that token, if there is one."""


class SiteAdmin:
    """Each method may be called again after an error, and on any node of a cluster."""

    def __init__(self, local: LocalSite, tokens: SiteTokens, consistency: Consistency) -> None:
        self._local = local
        self._host = local.host
        self._tokens = tokens
        self._consistency = consistency

    # Adding a site: `invite`, `join` and `list_site`, in turn.

    def invite(self, name: str, here: Site, there: Site, max_backlog: int) -> Invitation:
        """At a site that has the table. Sites without names keep those that they have."""
        with self._host.admin.lock:
            self.clear_if_over(name)
            table = self._local.change_table(name, lambda t: self._inviting(t, here, there))
            if max_backlog:
                table = self._local.update(name, lambda r: replace(r, max_backlog=max_backlog))
            if self._host.catalog.get(ReplicaCheckpoint, name) is None:
                # Writes from before now have no notes, so only a seed may carry them.
                time, group = self._local.head(table), replication_of(table).group
                self._host.catalog.put(ReplicaCheckpoint(name, group, new_secret()[0], time, time))
            return Invitation(table, self._admit_peers(table))

    def join(self, invitation: Invitation, site: Site) -> Site:
        """At the other site, whose entry it returns. Its table serves nothing until seeded."""
        theirs, admin = invitation.table, self._host.admin
        name, source = theirs.name, replication_of(theirs)
        site = source.entry_for(site)
        with admin.lock:
            self.clear_if_over(name)
            old = self._host.catalog.get(TableEntry, name)
            if old and old.replication and old.replication.group == source.group:
                if old.replication.site != site.name:
                    raise AlreadyExists(f"that server is site {old.replication.site} already")
                self._local.adopt(theirs)
                table = self._local.update(
                    name, lambda r: replace(r.merged(site), max_backlog=source.max_backlog)
                )
                self._admit_peers(table)
                return replication_of(table).own
            if old is not None:
                self._refuse_to_replace(old)
            site = replace(site, generation=site.generation + 1, origin=0, standing="stale")
            site = replace(site, incarnation=site.incarnation + 1)
            own = Replication(source.group, source.sites, source.primary, site.name)
            own = replace(own, incarnation=site.incarnation)
            own = replace(own.merged(site), max_backlog=source.max_backlog)
            changes = [SetReplication(own, IMPLICIT_STREAM)]
            model = TableEntry(name, 0, theirs.schema, 0)
            self._host.catalog.put(ReplicaCheckpoint(name, source.group, invitation.secret))
            if old is not None:
                admin.delete_table(name)
            self._admit_peers(admin.create_like(name, model, [TabletEntry(0, b"", b"")], changes))
            return site

    def list_site(self, name: str, site: Site) -> None:
        """So that it is shown, and waited for, even before it has asked for its seed."""
        self._local.update(name, lambda own: own.merged(site))

    def _inviting(self, table: TableEntry, here: Site, there: Site) -> TableEntry:
        table.refuse_if_derived("replicate")
        if (own := table.replication) is None:
            origin, group = self._host.world.new_id(), self._host.world.new_id()
            here = replace(here.checked(), generation=1, origin=origin, standing="live")
            own = Replication(group, (here,), Primary(site=here.name), here.name, origin)
        elif refusal := own.refusal_of_reads():
            raise refusal
        there = own.entry_for(there)
        if there.name == own.site:
            raise InvalidArgument(f"both sites would be {own.site}: give another address or name")
        if there.read_only and there.name == own.primary.site:
            raise FailedPrecondition(f"site {there.name} is the primary, so it takes writes")
        if len({there.name, own.site, *(site.name for site in own.peers)}) > MAX_SITES:
            raise FailedPrecondition(f"a table has at most {MAX_SITES} sites")
        here = own.own.with_settings(replace(here.checked(), read_only=own.own.read_only))
        return replace(table, replication=own.merged(here)).with_needed_stream()

    def _refuse_to_replace(self, old: TableEntry) -> None:
        if old.replication or old.stream or any(t.size for t in self._host.admin.tablets(old)):
            raise AlreadyExists(
                f"the other site has a table {old.short_name!r} with data of its own: "
                "rename or delete it first"
            )

    def _admit_peers(self, table: TableEntry) -> str:
        """Store the sites' token, if access control is on. Returns its secret."""
        checkpoint = self._local.checkpoint(table)
        self._tokens.admit(_token_name(checkpoint), table.name, checkpoint.secret)
        self._local.changed()
        return checkpoint.secret

    def pause(self, name: str, paused: bool, stores_token: bool) -> None:
        table = self._local.update(name, lambda own: replace(own, paused=paused))
        if stores_token and not paused:
            self._admit_peers(table)

    # The primary's role.

    def promote(self, name: str, force: bool) -> None:
        """Take the role. Without `force`, no write that its holder has made can be missed."""
        table = self._host.admin.describe(name)
        own = replication_of(table)
        if refusal := own.refusal_of_reads():
            raise FailedPrecondition(str(refusal))
        if own.is_primary and not own.primary.awaiting:
            return
        if force:
            self._local.change_table(name, self._taken_over)
            return
        if own.paused:
            raise FailedPrecondition("replication is paused at this site: resume it first")
        former = own.named(own.primary.awaiting if own.is_primary else own.primary.site)
        try:
            self._catch_up(table, former)  # First, so that the role is vacant only for a moment.
            table = self._local.adopt(self._local.ask(table, former, HAND_OVER, sender_of(table)))
            self._catch_up(table, former)
        except Unavailable as error:
            raise FailedPrecondition(
                f"the primary cannot hand its role over ({error}). See `ostraca replication`, "
                "and only if it is dead, add --force"
            ) from error

        def taken(own: Replication) -> Replication:
            if not own.is_primary:
                raise FailedPrecondition(f"site {own.primary.site} has taken the role meanwhile")
            return _as_primary(own, own.primary.revised(awaiting=""))

        self._local.update(name, taken)

    def hand_over(self, sender: Sender) -> TableEntry:
        """At the primary. Once this returns, it commits no more transactions."""

        def handed(own: Replication) -> Replication:
            if (own.primary.site, own.primary.awaiting) == (sender.site, own.site):
                return own
            if refusal := own.refusal_of("handovers"):
                raise refusal
            if not own.counts_on(sender.origin, sender.site):
                raise FailedPrecondition(f"site {sender.site} has to be seeded again")
            return replace(own, primary=own.primary.revised(site=sender.site, awaiting=own.site))

        return self._local.update(self._local.table_for(sender).name, handed)

    def _catch_up(self, table: TableEntry, peer: Site) -> None:
        heads = {peer.origin: self._local.ask(table, peer, HEAD, sender_of(table))}
        self._consistency.wait(table, replication_of(table).own, heads, _PATIENCE_SECONDS)

    def _taken_over(self, table: TableEntry) -> TableEntry:
        own = replication_of(table)
        last = table.schema.last_family_id + 2 * (self._host.world.new_id() % _SKIPPED_IDS + 1000)
        return replace(
            table,
            schema=replace(table.schema, last_family_id=last),
            replication=_as_primary(own, Primary(own.primary.term + 1, 0, own.site)),
        )

    # Ending. Every site keeps its table.

    def end(self, name: str, site: str, force: bool) -> None:
        """For another site or, without a name, for this one, which first waits to be in step."""
        table = self._host.admin.describe(name)
        own = replication_of(table)
        leaving = own.named(site or own.site)
        if leaving.name == own.primary.site and len(own.peers) > 1:
            raise FailedPrecondition(
                f"site {leaving.name} is the primary: promote another site first"
            )
        if leaving.name == own.site and own.is_ready and not force:
            self._await_all(table)
        for peer in own.peers:
            with suppress(Error):  # It will hear of it from the others, if there are any.
                self._local.ask(table, peer, END_SITE, (sender_of(table), leaving.name))
        self.end_site(sender_of(table), leaving.name)

    def end_site(self, sender: Sender, name: str) -> None:
        """The news also comes with a peer's changes, so the replication may be over already."""

        def ended(table: TableEntry) -> TableEntry:
            own = table.replication
            if own is None or own.group != sender.group:
                return table
            left = replace(own.named(name), standing="ended")
            return replace(table, replication=own.merged(left))

        self._local.change_table(sender.table, ended)
        self.clear_if_over(sender.table)

    def clear_if_over(self, name: str) -> bool:
        """Remove what is left of a replication that has ended. Says whether there is none now."""
        with self._host.admin.lock:
            table = self._host.catalog.get(TableEntry, name)
            if table is not None and table.replication is not None:
                if not table.replication.is_over:
                    return False
                self._local.change_table(name, _unreplicated)
            if checkpoint := self._host.catalog.get(ReplicaCheckpoint, name):
                for seed in self._host.backups.snapshots(seed_name(name)):
                    self._host.backups.delete_snapshot(seed.name)
                self._tokens.dismiss(_token_name(checkpoint))
                self._host.catalog.remove([checkpoint])
            return True

    def _await_all(self, table: TableEntry) -> None:
        heads, backoff = self._consistency.heads(table), Backoff(_PATIENCE_SECONDS)
        answering = len(heads) > len(replication_of(table).peers)
        while reason := self._consistency.behind(table, heads):
            if not (answering and backoff.pause()):
                raise FailedPrecondition(
                    f"the sites are not in step: {reason}. To end it anyway, add --force"
                )


def _as_primary(own: Replication, primary: Primary) -> Replication:
    writable = own.own.with_settings(replace(own.own, read_only=False))
    return replace(own.merged(writable), primary=primary)


def _unreplicated(table: TableEntry) -> TableEntry:
    return replace(table, replication=None).with_needed_stream()


def _token_name(checkpoint: ReplicaCheckpoint) -> str:
    return f"replication-{checkpoint.group:016x}"
