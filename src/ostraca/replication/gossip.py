"""What one site takes over from another's entry for a table. Functions of plain data."""

from msgspec.structs import replace

from ostraca.catalog.tables import TableEntry, is_schema_attribute
from ostraca.model.sites import Replication


def adopted(mine: TableEntry, theirs: TableEntry) -> TableEntry:
    own, other = mine.replication, theirs.replication
    if own is None or other is None or own.group != other.group:
        return mine
    # A paused site gives no seed, so a copy that it has given up on serves until it resumes.
    merged = own.merged(*(s for s in other.sites if not (other.paused and s.standing == "stale")))
    if merged.has_left or own.merged(other.own).counts_on(other.origin, other.site):
        if other.primary > own.primary:
            return with_schema_of(replace(mine, replication=merged), theirs)
        return replace(mine, replication=merged)
    given_up = not (other.paused or other.counts_on(own.origin, own.site))
    if given_up and _precedence(other) > _precedence(own):
        # Each has given up on the other. One must be seeded again, and they agree on which.
        return replace(mine, replication=replace(own, sites=other.sites).merged(merged.own))
    return mine


def with_schema_of(mine: TableEntry, theirs: TableEntry) -> TableEntry:
    """Families have the same ids at every site, so changes travel as they are stored."""
    assert mine.replication is not None
    assert theirs.replication is not None
    old, new = mine.schema, theirs.schema
    # What a deposed primary added is dropped, but its ids and its groups' numbers stay taken.
    schema = replace(
        new,
        groups=new.groups + old.groups[len(new.groups) :],
        last_family_id=max(old.last_family_id, new.last_family_id),
    )
    attributes = {k: v for k, v in mine.attributes.items() if not is_schema_attribute(k)}
    attributes |= {k: v for k, v in theirs.attributes.items() if is_schema_attribute(k)}
    replication = replace(mine.replication, primary=theirs.replication.primary)
    if not set(old.families) <= set(new.families):
        mine = mine.with_views_outdated()
    return replace(mine, schema=schema, attributes=attributes, replication=replication)


def _precedence(of: Replication) -> tuple[int, ...]:
    return (of.is_ready, of.primary.term, of.is_primary, of.origin)
