"""A table's settings. Those that the engine does not read are attributes of the table."""

from collections.abc import Collection, Iterable

from ostraca.catalog.tables import (
    SetAttribute,
    SetChangeStream,
    SetProtection,
    TableChange,
    TableEntry,
)
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.fields import DAY, check_span, micros_of, pack
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import InvalidArgument

SETTINGS = (
    "automated_backup_policy",
    "change_stream_config",
    "deletion_protection",
    "row_key_schema",
    "tiered_storage_config",
)

_ATTRIBUTES = ("automated_backup_policy", "restore_info", "row_key_schema", "tiered_storage_config")

_NOT_SCALAR = (None, "aggregate_type", "array_type", "map_type", "struct_type")
_RESERVED_COLUMNS = ("_key", "_timestamp")


def attribute_of(setting: str) -> str:
    return f"google.{setting}"


def stored_settings(table: TableEntry) -> Proto:
    """A `Table` message with only the settings, and `restore_info`."""
    message = pb.Table(deletion_protection=table.protected)
    if table.stream and not table.stream.implicit:
        message.change_stream_config.retention_period.FromMicroseconds(table.stream.retention)
    for field in _ATTRIBUTES:
        if (value := table.attributes.get(attribute_of(field))) is not None:
            getattr(message, field).SetInParent()
            getattr(message, field).MergeFromString(value)
    return message


def setting_changes(table: Proto, fields: Iterable[str]) -> list[TableChange]:
    """The changes that store these fields of a `Table` message."""
    return [_change(table, field) for field in fields]


def _change(table: Proto, field: str) -> TableChange:
    if field == "deletion_protection":
        return SetProtection(table.deletion_protection)
    value = getattr(table, field) if table.HasField(field) else None
    if field != "change_stream_config":
        return SetAttribute(attribute_of(field), None if value is None else pack(value))
    if value is None:
        return SetChangeStream(None)
    # Only when it is set, since our own API allows retentions that Google's does not.
    check_span("a change stream's retention_period", micros_of(value.retention_period), 24, 7)
    return SetChangeStream(micros_of(value.retention_period))


def settle(table: Proto, families: Collection[str]) -> None:
    """Check the settings in a `Table` message, and fill in their defaults."""
    if table.HasField("automated_backup_policy") and not table.automated_backup_policy.disabled:
        _settle_backup_policy(table.automated_backup_policy)
    cold_age = micros_of(table.tiered_storage_config.infrequent_access.include_if_older_than)
    if table.HasField("tiered_storage_config") and cold_age <= 0:
        raise InvalidArgument("tiered_storage_config needs an infrequent_access age")
    if table.HasField("row_key_schema"):
        check_key_schema(table.row_key_schema, families)


def _settle_backup_policy(policy: Proto) -> None:
    retention = micros_of(policy.retention_period)
    check_span("automated backups' retention_period", retention, 72, 90)
    if micros_of(policy.frequency) not in (0, DAY):
        raise InvalidArgument("the only frequency of automated backups is 24 hours")
    policy.frequency.FromMicroseconds(DAY)
    if policy.HasField("keep_hot_duration"):
        hot = micros_of(policy.keep_hot_duration)
        check_span("keep_hot_duration", hot, 24, min(10, retention // DAY))


def check_key_schema(schema: Proto, families: Collection[str]) -> None:
    encoding = schema.encoding.WhichOneof("encoding")
    if encoding is None:
        raise InvalidArgument("row_key_schema needs an encoding")
    if encoding == "singleton" and len(schema.fields) != 1:
        raise InvalidArgument("a row_key_schema with the singleton encoding has exactly one field")
    if (
        encoding == "delimited_bytes"
        and not 1 <= len(schema.encoding.delimited_bytes.delimiter) <= 50
    ):
        raise InvalidArgument("a row_key_schema's delimiter has 1 to 50 bytes")
    taken = {*families, *_RESERVED_COLUMNS}
    for field in schema.fields:
        name = field.field_name
        if not name:
            raise InvalidArgument("every field of a row_key_schema needs a name")
        if name in taken:
            raise InvalidArgument(
                f"row_key_schema field {name[:100]!r} has the name of another field, "
                "of a column family or of a reserved column"
            )
        taken.add(name)
        if not _is_encoded_scalar(field.type_):
            raise InvalidArgument(
                f"row_key_schema field {name[:100]!r} needs a scalar type with an encoding"
            )


def _is_encoded_scalar(value_type: Proto) -> bool:
    kind = value_type.WhichOneof("kind")
    if kind in _NOT_SCALAR:
        return False
    encoding = getattr(getattr(value_type, kind), "encoding", None)
    return encoding is not None and encoding.WhichOneof("encoding") is not None
