# Compiled by mypyc.
"""RowFilter messages to filters. What holds for filters in any form, the engine checks."""

from typing import Any, Final

from google.cloud.bigtable_v2.types import RowFilter
from google.protobuf.message import DecodeError

from ostraca.model import filters
from ostraca.model.errors import InvalidArgument
from ostraca.model.filters import Filter
from ostraca.model.limits import MIB
from ostraca.model.names import check_family_id
from ostraca.runtime.sized_cache import SizedCache

MAX_FILTER_BYTES: Final = 20_480

_parsed: Final = SizedCache(2 * MIB)

_FLAGS: dict[str, Filter] = {
    "sink": filters.Sink(),
    "pass_all_filter": filters.PASS_ALL,
    "block_all_filter": filters.BlockAll(),
    "strip_value_transformer": filters.StripValue(),
}
_WITH_ONE_VALUE: dict[str, Any] = {
    "row_key_regex_filter": filters.KeyRegex,
    "row_sample_filter": filters.Sample,
    "family_name_regex_filter": filters.FamilyRegex,
    "column_qualifier_regex_filter": filters.QualifierRegex,
    "value_regex_filter": filters.ValueRegex,
    "cells_per_row_offset_filter": filters.SkipCells,
    "cells_per_row_limit_filter": filters.FirstCells,
    "cells_per_column_limit_filter": filters.Latest,
    "apply_label_transformer": filters.Label,
}


def parse_filter(message: bytes) -> Filter:
    """An empty message passes everything."""
    if len(message) > MAX_FILTER_BYTES:
        raise InvalidArgument(f"a filter has at most {MAX_FILTER_BYTES} bytes, not {len(message)}")
    if not message:
        return filters.PASS_ALL
    filter: Filter | None = _parsed.get(message)
    if filter is None:
        try:
            filter = _convert(RowFilter.pb().FromString(message))
        except DecodeError as error:
            raise InvalidArgument("the filter is malformed, or is nested too deep") from error
        _parsed.put(message, filter, len(message) * filters.DECODED_BYTES)
    return filter


def _convert(message: Any) -> Filter:
    kind = message.WhichOneof("filter")
    if kind is None:
        # The proto gives an empty filter a meaning. One of a kind that we do not know has none.
        if message.ByteSize():
            raise InvalidArgument("a filter is of an unknown kind")
        return filters.PASS_ALL
    value = getattr(message, kind)
    if kind in _FLAGS:
        if not value:
            raise InvalidArgument(f"{kind} must be true if it is set")
        return _FLAGS[kind]
    match kind:
        case "chain" | "interleave":
            if len(value.filters) < 2:
                raise InvalidArgument(f"{kind.title()} must contain at least two RowFilters")
            members = tuple(map(_convert, value.filters))
            return filters.Chain(members) if kind == "chain" else filters.Interleave(members)
        case "condition":
            then, otherwise = (_branch(value, name) for name in ("true_filter", "false_filter"))
            return filters.Condition(_convert(value.predicate_filter), then, otherwise)
        case "row_key_regex_filter" | "family_name_regex_filter" if not value:
            raise InvalidArgument(f"Error in field '{kind}' : argument must not be empty")
        case "column_range_filter":
            return filters.ColumnRange(
                check_family_id(value.family_name), *_bounds(value, "qualifier")
            )
        case "value_range_filter":
            return filters.ValueRange(*_bounds(value, "value"))
        case "timestamp_range_filter":
            end = value.end_timestamp_micros or None
            return filters.TimeRange(value.start_timestamp_micros, end)
        case "value_bitmask_filter":
            return filters.ValueBitmask(value.mask)
    converted: Filter = _WITH_ONE_VALUE[kind](value)
    return converted


def _branch(condition: Any, name: str) -> Filter:
    return _convert(getattr(condition, name)) if condition.HasField(name) else filters.BlockAll()


def _bounds(message: Any, subject: str) -> tuple[bytes, bytes | None]:
    start, end = b"", None
    if kind := message.WhichOneof(f"start_{subject}"):
        start = getattr(message, kind) + (b"\0" if kind.endswith("open") else b"")
    if kind := message.WhichOneof(f"end_{subject}"):
        end = getattr(message, kind) + (b"\0" if kind.endswith("closed") else b"")
    return start, end
