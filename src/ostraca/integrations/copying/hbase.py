"""HBase, through its Thrift 1 server, as a place to copy from or to."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from ostraca.api.cell import Cell
from ostraca.frontends.thrift.gc_limits import limits_of, rule_for
from ostraca.integrations.copying.places import TableSpec
from ostraca.integrations.copying.rows import Batcher, RowCopy
from ostraca.model.errors import (
    AlreadyExists,
    FailedPrecondition,
    InvalidArgument,
    TableNotFound,
    Unavailable,
)
from ostraca.model.gc import GcRule
from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.schema import AddFamily, Schema
from ostraca.rpc.addresses import split_address

try:
    import happybase
    from thriftpy2.thrift import TException
    from thriftpy2.transport import TTransportException
except ImportError:
    raise FailedPrecondition("hbase:// needs happybase: pip install happybase") from None

_SCAN_ROWS = 200
_TIMEOUT_MS = 120_000
# Thrift has one error for all of HBase's, with Java's name in its text.
_PASSING = ("RetriesExhausted", "RegionTooBusy", "NotServingRegion", "Timeout", "UnknownScanner")


class HBasePlace:
    """Each call has a connection of its own, since one serves one thread and may not idle."""

    def __init__(self, address: str, transport: str = "buffered", protocol: str = "binary") -> None:
        if transport not in ("buffered", "framed") or protocol not in ("binary", "compact"):
            raise InvalidArgument("transport= is buffered or framed; protocol= binary or compact")
        self._address = address
        self._options = {"timeout": _TIMEOUT_MS, "transport": transport, "protocol": protocol}

    def tables(self) -> list[str]:
        with self._connected() as hbase:
            return sorted(name.decode() for name in hbase.tables())

    def describe(self, table: str) -> TableSpec:
        if table.removeprefix("default:") not in self.tables():
            raise TableNotFound(f"table {table!r} not found in HBase at {self._address}")
        with self._connected() as hbase:
            families = sorted(hbase.table(table).families().items())
        added = [
            AddFamily(name.decode(), rule_for(settings["max_versions"], settings["time_to_live"]))
            for name, settings in families
        ]
        return TableSpec(Schema(granularity="millis").changed(*added))

    def create(self, table: str, spec: TableSpec) -> None:
        if not spec.schema.families:
            raise InvalidArgument(f"{table!r} has no family, and a table in HBase needs one")
        with self._connected() as hbase:
            hbase.create_table(table, {f.name: _settings_for(f.gc) for f in spec.schema.families})

    def split_keys(self, table: str) -> list[bytes]:
        with self._connected() as hbase:
            return sorted({region["start_key"] for region in hbase.table(table).regions()} - {b""})

    def read(self, table: str, start: bytes, end: bytes) -> Generator[list[RowCopy]]:
        """A Thrift scanner gives one version, so the others take a call for each column."""
        rows = Batcher()
        with self._connected() as hbase:
            source = hbase.table(table)
            kept = {name: it["max_versions"] for name, it in source.families().items()}
            bounds = {"row_start": start or None, "row_stop": end or None}
            with closing(
                source.scan(**bounds, include_timestamp=True, batch_size=_SCAN_ROWS)
            ) as scan:
                for key, columns in scan:
                    cells = []
                    for column, newest in sorted(columns.items()):
                        family, _, qualifier = column.partition(b":")
                        versions = [newest]
                        if kept[family] > 1:
                            versions = source.cells(key, column, kept[family], None, True)
                        name = family.decode()
                        cells += [Cell(name, qualifier, _micros(key, t), v) for v, t in versions]
                    if cells:
                        rows.add(RowCopy(key, cells))
                    if rows.is_full():
                        yield rows.take()
        if last := rows.take():
            yield last

    def write(self, table: str, rows: list[RowCopy], schema: Schema) -> None:
        """A call carries one timestamp."""
        by_time: dict[int, dict[bytes, dict[bytes, bytes]]] = defaultdict(lambda: defaultdict(dict))
        for row in rows:
            for cell in row.cells:
                by_time[cell.timestamp // 1000][row.key][cell.column] = cell.value
        with self._connected() as hbase:
            for time, values in sorted(by_time.items()):
                with hbase.table(table).batch(timestamp=time) as batch:
                    for key, columns in values.items():
                        batch.put(key, columns)

    def close(self) -> None:
        pass

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            with closing(
                happybase.Connection(*split_address(self._address), **self._options)
            ) as it:
                yield it
        except (TTransportException, OSError) as error:
            raise Unavailable(
                f"no answer from HBase's Thrift server at {self._address}: {error}. If it is "
                "running, it may need ?transport=framed or ?protocol=compact"
            ) from error
        except TException as error:
            message = getattr(error, "message", None) or str(error)
            text = message.decode(errors="replace") if isinstance(message, bytes) else message
            said = f"HBase at {self._address} says: {text.partition(chr(10))[0][:500]}"
            if type(error).__name__ == "AlreadyExists":
                raise AlreadyExists(said) from error
            passing = any(name in text for name in _PASSING) or "scanner ID is invalid" in text
            raise (Unavailable if passing else FailedPrecondition)(said) from error


def _micros(key: bytes, millis: int) -> int:
    if not 0 <= millis * 1000 <= MAX_TIMESTAMP:
        raise InvalidArgument(
            f"the row {key[:200]!r} has the timestamp {millis}, too large to count in microseconds"
        )
    return millis * 1000


def _settings_for(rule: GcRule | None) -> dict[str, Any]:
    versions, seconds = limits_of(rule)
    usual = {"block_cache_enabled": True, "bloom_filter_type": "ROW"}  # Thrift's are off.
    return {"max_versions": versions, "time_to_live": seconds} | usual
