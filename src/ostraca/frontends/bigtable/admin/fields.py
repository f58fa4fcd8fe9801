"""Update masks, times and durations in admin messages."""

from collections.abc import Collection

import xxhash
from google.protobuf.field_mask_pb2 import FieldMask
from google.protobuf.timestamp_pb2 import Timestamp

from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import Conflict, InvalidArgument

HOUR = 3_600_000_000
DAY = 24 * HOUR


def timestamp(micros: int) -> Timestamp:
    return Timestamp(seconds=micros // 1_000_000, nanos=micros % 1_000_000 * 1000)


def micros_of(time: Proto) -> int:
    """Of a timestamp or a duration, however far out of range it is."""
    return int(time.seconds * 1_000_000 + time.nanos // 1000)


def check_span(what: str, micros: int, least_hours: int, most_days: int) -> None:
    if not least_hours * HOUR <= micros <= most_days * DAY:
        raise InvalidArgument(
            f"{what} must be from {least_hours} hours to {most_days} days, "
            f"not {micros / HOUR:.2f} hours"
        )


def pack(message: Proto) -> bytes:
    return bytes(message.SerializeToString(deterministic=True))


def etag_of(message: Proto) -> str:
    return xxhash.xxh64_hexdigest(pack(message))


def check_etag(given: str, message: Proto) -> None:
    if given and given != message.etag:
        raise Conflict(f"the etag is not that of {message.name}")


def masked_fields(mask: FieldMask, allowed: Collection[str]) -> set[str]:
    """The top-level fields that a required mask touches."""
    if not mask.paths:
        raise InvalidArgument("A non-empty 'update_mask' must be specified")
    fields = {path.partition(".")[0] for path in mask.paths}
    if others := fields.difference(allowed):
        raise InvalidArgument(
            f"update_mask cannot name {min(others)[:100]!r}; it may name {', '.join(allowed)}"
        )
    return fields


def apply_mask(mask: FieldMask, allowed: Collection[str], source: Proto, target: Proto) -> set[str]:
    """Make `target` equal to `source` in the masked paths, and return the top-level fields."""
    fields = masked_fields(mask, allowed)
    # Python's messages spell the field `type` with an underscore.
    mask = FieldMask(paths=["type_" if path == "type" else path for path in mask.paths])
    if not mask.IsValidForDescriptor(target.DESCRIPTOR):
        raise InvalidArgument(f"update_mask names a field that {type(target).__name__} lacks")
    for path in mask.paths:
        _copy(path.split("."), source, target)
    return fields


def _copy(path: list[str], source: Proto, target: Proto) -> None:
    # FieldMask.MergeMessage would keep a field whose parent is absent from the source, and would
    # switch a oneof to a member that the source has not set.
    name, *rest = path
    if rest:
        if source.HasField(name) or target.HasField(name):
            _copy(rest, getattr(source, name), getattr(target, name))
        return
    target.ClearField(name)
    for field, value in source.ListFields():
        if field.name == name:
            target.MergeFrom(type(target)(**{name: value}))
