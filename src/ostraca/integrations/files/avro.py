"""Reads Avro, and writes it in the layout of Google's Dataflow templates."""

from collections.abc import Iterator
from datetime import date, time
from typing import IO, Any

import fastavro
import msgspec

from ostraca.integrations.files.dataflow import AVRO_SCHEMA, is_dataflow, row_record
from ostraca.integrations.files.fields import Mapper
from ostraca.integrations.files.formats import unreadable
from ostraca.integrations.files.records import FilePosition, ImportedRow
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MIB


def read_avro(file: IO[bytes], place: FilePosition, mapper: Mapper) -> Iterator[ImportedRow]:
    with unreadable("Avro"):
        reader = fastavro.reader(file)
        schema: Any = reader.writer_schema
        if not isinstance(schema, dict) or not schema.get("fields"):
            raise InvalidArgument("this Avro file holds single values, and a row needs a record")
        names = [field["name"] for field in schema["fields"]]
        fields = None
        row: Any
        for row in reader:
            place.number += 1
            if not mapper.rules.key and is_dataflow(row):
                yield row_record(row, mapper.rules)
            else:
                fields = fields or mapper.fields(names, names[:1])
                yield fields.record([_as_bytes(row[name]) for name in names])


def _as_bytes(value: object) -> bytes | None:
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, bool | list | dict):
        return msgspec.json.encode(value)
    return (value.isoformat() if isinstance(value, date | time) else str(value)).encode()


def write_avro(rows: Iterator[dict[str, Any]], out: IO[bytes]) -> None:
    """Deflate is the one codec that every reader of Avro must have."""
    fastavro.writer(out, AVRO_SCHEMA, rows, "deflate", MIB, codec_compression_level=1)
