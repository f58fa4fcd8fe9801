"""Typed records and transactions over a key-value store."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

import msgspec

from ostraca.catalog.key_values import KeyValues, Stored, batches
from ostraca.catalog.records import Record, TabletEntry
from ostraca.catalog.unknown_fields import with_unknown_fields
from ostraca.model.errors import Conflict, DataDamaged, FailedPrecondition, InvalidArgument

_logger = logging.getLogger(__name__)

R = TypeVar("R", bound=Record)
T = TypeVar("T")

encode = msgspec.json.Encoder(order="deterministic").encode


def decode(kind: type[R], value: bytes, key: str = "") -> R:
    """Given the `key` under which it is stored, the record must also be the one of that key."""
    try:
        record = msgspec.json.decode(value, type=kind)
        if key and key_of(record) != key:
            raise ValueError("it belongs under another key")
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        which = f"the catalog's record {key[:300]!r}" if key else f"a record in {kind.KIND!r}"
        raise DataDamaged(f"{which} is unreadable: {error}") from error
    return record


def key_of(record: Record) -> str:
    return f"{record.KIND}/{record.key()}"


def in_batches(items: Iterable[T], record: Callable[[T], Record]) -> list[list[T]]:
    """Groups whose records one transaction can replace."""
    return batches(items, lambda item: len(encode(record(item))) + 2 * len(record(item).key()))


class Catalog:
    def __init__(self, store: KeyValues) -> None:
        self.store = store

    @property
    def format_level(self) -> int:
        """Fields and file formats up to this level may be written. It never falls."""
        return self.store.format_level

    def get(self, kind: type[R], key: str) -> R | None:
        key = f"{kind.KIND}/{key}"
        (stored,) = self.store.read([key])
        return None if stored is None else decode(kind, stored.value, key)

    def scan(self, kind: type[R], prefix: str = "") -> list[R]:
        """The records whose keys start with `prefix`, in key order, as of one moment."""
        return [decode(kind, value, key) for key, value in self.store.scan(f"{kind.KIND}/{prefix}")]

    def scan_readable(self, kind: type[R]) -> tuple[list[R], list[str]]:
        """For work that can go on without some: the records, and the keys of unreadable ones."""
        records, unreadable = [], []
        for key, value in self.store.scan(f"{kind.KIND}/"):
            try:
                records.append(decode(kind, value, key))
            except DataDamaged as error:
                _logger.error("%s", error)
                unreadable.append(key.partition("/")[2])
        return records, unreadable

    def tablets(self, table: int) -> list[TabletEntry]:
        return self.scan(TabletEntry, TabletEntry.prefix(table))

    def change(
        self,
        old: Iterable[Record] = (),
        new: Iterable[Record] = (),
        unchanged: Iterable[Record] = (),
        regardless: Mapping[str, Record | None] | None = None,
    ) -> None:
        """Atomically remove `old` and add `new`.

        Raises `Conflict` unless the stored records equal `old`, those of `unchanged` still hold,
        and no other record has the key of one in `new`. A record that takes the key of one in
        `old` inherits its unknown fields. The keys in `regardless` are set whatever they hold.
        """
        removed = {key_of(record): record for record in old}
        kept = {key_of(record): record for record in unchanged}
        added = {key_of(record): self._encode_new(record) for record in new}
        forced = {
            k: None if r is None else self._encode_new(r) for k, r in (regardless or {}).items()
        }
        keys = [*(removed | kept)]
        found = self._read(keys)
        while True:
            changes = dict.fromkeys(removed) | added | forced
            for key, stored in found.items():
                given = removed.get(key) or kept[key]
                if (encoded := encode(given)) == stored.value:
                    continue
                given, present = (
                    decode(type(given), encoded),
                    decode(type(given), stored.value, key),
                )
                if not (given == present if key in removed else given.holds_in(present)):
                    raise _changed(key)
                if key in removed and key in added:
                    changes[key] = with_unknown_fields(stored.value, encode(present), added[key])
            revisions = {key: stored.revision for key, stored in found.items()}
            try:
                return self.store.commit(dict.fromkeys(added) | revisions, changes)
            except Conflict:
                # What was written since the reading may leave all as the caller expects.
                earlier, found = found, self._read(keys)
                if found == earlier:
                    raise

    def put(self, record: Record) -> None:
        """Store a record, whatever is there. It inherits the unknown fields of that."""
        key, value = key_of(record), self._encode_new(record)
        (stored,) = self.store.read([key])
        if stored is not None:
            with suppress(DataDamaged):
                understood = encode(decode(type(record), stored.value))
                value = with_unknown_fields(stored.value, understood, value)
        self.store.commit({}, {key: value})

    def remove(self, records: Iterable[Record]) -> None:
        """Remove whatever has these records' keys."""
        self.store.commit({}, dict.fromkeys(map(key_of, records)))

    def _read(self, keys: list[str]) -> dict[str, Stored]:
        found = {}
        for key, stored in zip(keys, self.store.read(keys), strict=True):
            if stored is None:
                raise _changed(key)
            found[key] = stored
        return found

    def _encode_new(self, record: Record) -> bytes:
        """Nothing checks a record's types as it is made, and a wrong one would count as damage."""
        try:
            value = encode(record)
            msgspec.json.decode(value, type=type(record))
        except (TypeError, ValueError, OverflowError, msgspec.ValidationError) as error:
            raise InvalidArgument(f"a setting has the wrong type or value: {error}") from None
        if record.format_level() > self.format_level:
            raise FailedPrecondition(
                f"this change needs format level {record.format_level()}, and the cluster is at "
                f"level {self.format_level}: upgrade all its nodes first"
            )
        return value


def _changed(key: str) -> Conflict:
    return Conflict(f"the catalog's record {key[:300]!r} has changed")
