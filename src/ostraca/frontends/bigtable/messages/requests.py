# Compiled by mypyc.
"""What data requests have in common, and the requests that read."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.frontends.bigtable.messages.filters import parse_filter
from ostraca.model.errors import InvalidArgument
from ostraca.model.filters import PASS_ALL, Filter
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MAX_MUTATIONS
from ostraca.model.names import check_profile_id, materialized_table, split_rows_path
from ostraca.model.protobuf import SIZED, VARINT, Fields, fields_of
from ostraca.model.ranges import EVERYTHING, KeyRange, before_end, single_key

_TABLE_NAME: Final = 1 << 3 | SIZED

_ROWS: Final = 2 << 3 | SIZED
_FILTER: Final = 3 << 3 | SIZED
_ROWS_LIMIT: Final = 4 << 3 | VARINT
_STATS_VIEW: Final = 6 << 3 | VARINT
_REVERSED: Final = 7 << 3 | VARINT
_MATERIALIZED_VIEW: Final = 11 << 3 | SIZED
_FULL_STATS: Final = 2

_ROW_KEY: Final = 1 << 3 | SIZED
_ROW_RANGE: Final = 2 << 3 | SIZED

_START_CLOSED: Final = 1 << 3 | SIZED
_START_OPEN: Final = 2 << 3 | SIZED
_END_OPEN: Final = 3 << 3 | SIZED
_END_CLOSED: Final = 4 << 3 | SIZED

_SAMPLED_RANGE: Final = 6 << 3 | SIZED

_MAX_READ_BYTES: Final = 512 << 10
_MAX_NAME_BYTES: Final = 1024
_MAX_FIELDS: Final = 3 * MAX_MUTATIONS

_BYTEWISE: Final = KEY_ORDERS["bytewise"]


@final
class Addressing:
    """The numbers of the fields in which one kind of request says where it goes."""

    def __init__(self, profile: i64, authorized_view: i64, materialized_view: i64 = 0) -> None:
        self._profile: i64 = profile << 3 | SIZED
        self._authorized_view: i64 = authorized_view << 3 | SIZED
        self._materialized_view: i64 = materialized_view << 3 | SIZED

    def read(self, request: bytes) -> tuple[str, str]:
        """The table's or view's name, and the app profile's id. It is quick for any request."""
        table = view = profile = ""
        count: i64 = 0
        field = fields_of(request)
        while field.next():
            tag = field.tag
            count += 1
            if count > _MAX_FIELDS:
                raise InvalidArgument(f"a request has at most {MAX_MUTATIONS} mutations")
            if tag == _TABLE_NAME:
                table = _name(field)
            elif tag == self._profile:
                profile = _name(field)
            elif tag == self._authorized_view:
                view = _name(field)
            elif tag == self._materialized_view and field.number:
                table = materialized_table(_name(field))
        if view:
            if table or not split_rows_path(view)[1]:
                raise InvalidArgument(
                    "authorized_view_name goes in place of table_name, and has the form "
                    "projects/P/instances/I/tables/T/authorizedViews/V"
                )
            table = view
        return table, profile and check_profile_id(profile)


READ_ROWS: Final = Addressing(5, 9, 11)
SAMPLE_ROW_KEYS: Final = Addressing(2, 4, 5)
MUTATE_ROW: Final = Addressing(4, 6)
MUTATE_ROWS: Final = Addressing(3, 5)
CHECK_AND_MUTATE_ROW: Final = Addressing(7, 9)
READ_MODIFY_WRITE_ROW: Final = Addressing(4, 6)


@final
@mypyc_attr(acyclic=True)
class ReadRowsRequest:
    """A ReadRowsRequest. Its ranges are of users' keys, in any order, and may overlap.

    It has none if the caller asked only for ranges that no key can be in.
    """

    def __init__(self, request: bytes) -> None:
        if len(request) > _MAX_READ_BYTES:
            raise InvalidArgument(
                f"Received ReadRowsRequest message too large ({len(request)}, maximum allowed: "
                f"{_MAX_READ_BYTES}): ask for fewer keys and ranges in each call"
            )
        self.ranges: list[KeyRange] = []
        self.filter: Filter = PASS_ALL
        self.limit: i64 = 0
        self.reverse = False
        self.stats = False
        self.names_view = False
        named_rows = False
        field = fields_of(request)
        while field.next():
            tag = field.tag
            if tag == _ROWS:
                named_rows |= _add_rows(self.ranges, field.message())
            elif tag == _FILTER:
                self.filter = parse_filter(field.blob())
            elif tag == _ROWS_LIMIT:
                self.limit = field.number
            elif tag == _REVERSED:
                self.reverse = field.number != 0
            elif tag == _STATS_VIEW:
                self.stats = field.number == _FULL_STATS
            elif tag == _MATERIALIZED_VIEW:
                self.names_view = field.number > 0
        if self.limit < 0:
            raise InvalidArgument(f"rows_limit must not be negative: {self.limit}")
        if not named_rows:
            self.ranges.append(EVERYTHING)


def sampled_range(request: bytes) -> tuple[KeyRange, bytes]:
    """Of a SampleRowKeysRequest: its range, and the range's end key as the caller wrote it."""
    bounds, closed = EVERYTHING, False
    field = fields_of(request)
    while field.next():
        if field.tag == _SAMPLED_RANGE:
            bounds, closed = _row_range(field.message())
    return bounds, bounds[1][:-1] if closed else bounds[1]


def _name(field: Fields) -> str:
    if field.number > _MAX_NAME_BYTES:
        raise InvalidArgument(f"a table's or profile's name has at most {_MAX_NAME_BYTES} bytes")
    return field.text()


def _add_rows(ranges: list[KeyRange], field: Fields) -> bool:
    """Returns whether the RowSet has any key or range."""
    found = False
    while field.next():
        if field.tag == _ROW_KEY:
            found = True
            ranges.append(single_key(_BYTEWISE.stored(field.blob())))
        elif field.tag == _ROW_RANGE:
            found = True
            bounds = _row_range(field.message())[0]
            if before_end(bounds[0], bounds[1]):
                ranges.append(bounds)
    return found


def _row_range(field: Fields) -> tuple[KeyRange, bool]:
    r"""The range, and whether its end was closed. An empty bound is no bound.

    `(k, k\0)` is allowed, though it holds no key: that is how clients resume `[k, k\0)` after `k`.
    """
    start = end = b""
    start_open = end_closed = False
    while field.next():
        tag = field.tag
        if tag == _START_CLOSED or tag == _START_OPEN:
            start, start_open = field.blob(), tag == _START_OPEN and field.number > 0
        elif tag == _END_OPEN or tag == _END_CLOSED:
            end, end_closed = field.blob(), tag == _END_CLOSED and field.number > 0
    if not before_end(start, end) and (start != end or start_open or not end_closed):
        raise InvalidArgument("Error in a row range: start_key must be less than end_key")
    return (start + b"\0" if start_open else start, end + b"\0" if end_closed else end), end_closed
