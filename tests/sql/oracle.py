"""Google's own GoogleSQL evaluator, from the `zetasql` package, and a way to compare with it."""

import ctypes
import math
import re
from functools import cache
from unittest import mock

import wasmtime
from zetasql.core import wasm_client
from zetasql.core.exceptions import ServerError
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.proto import options_pb2
from zetasql.wasi._pb2.zetasql.public import options_pb2 as features
from zetasql.wasi._pb2.zetasql.public import type_pb2

from tests.sql.evaluation import REFUSED, outcome

_KINDS = {"DOUBLE": "FLOAT64", "FLOAT": "FLOAT32"}
# Bigtable lacks these types, and their overloads would take literals from the others.
_LEFT_OUT = re.compile("NUMERIC|JSON_TYPE|CIVIL_TIME|INTERVAL_TYPE|RANGE_TYPE|NANOS|PICOS|UUID")


def _cached_config():
    """Compiling the evaluator takes 25 seconds, so the result is kept between runs."""
    config = wasmtime.Config()
    config.cache = True
    config.cranelift_opt_level = "none"
    config.parallel_compilation = False
    return config


class _Client(wasm_client.WasmClient):
    """The package copies messages a byte at a time."""

    def write_bytes(self, ptr, data):
        ctypes.memmove(self._address(ptr), data, len(data))

    def read_bytes(self, ptr, size):
        return ctypes.string_at(self._address(ptr), size)

    def _address(self, ptr):
        return ctypes.addressof(self.memory.data_ptr().contents) + ptr

    def call(self, method, request, answer):
        return self.call_grpc_func(f"ZetaSqlLocalService_{method}", request, answer)


@cache
def _start():
    with mock.patch.object(wasm_client, "Config", _cached_config):
        client = _Client(get_wasm_path())
    wanted = service.LanguageOptionsRequest(maximum_features=True)
    language = client.call("GetLanguageOptions", wanted, options_pb2.LanguageOptionsProto)
    enabled = [*language.enabled_language_features, features.FEATURE_QUALIFY]
    language.enabled_language_features[:] = [
        each for each in enabled if not _LEFT_OUT.search(features.LanguageFeature.Name(each))
    ]
    language.product_mode = features.PRODUCT_EXTERNAL
    language.reserved_keywords.append("QUALIFY")
    catalog = service.RegisterCatalogRequest()
    catalog.simple_catalog.builtin_function_options.language_options.CopyFrom(language)
    id = client.call("RegisterCatalog", catalog, service.RegisterResponse).registered_id
    options = options_pb2.AnalyzerOptionsProto(language_options=language, default_timezone="UTC")
    return client, id, options


def _type(proto):
    kind = type_pb2.TypeKind.Name(proto.type_kind).removeprefix("TYPE_")
    if kind == "ARRAY":
        return f"ARRAY<{_type(proto.array_type.element_type)}>"
    if kind == "STRUCT":
        fields = (f"{f.field_name} {_type(f.field_type)}".strip() for f in proto.struct_type.field)
        return f"STRUCT<{', '.join(fields)}>"
    return _KINDS.get(kind, kind)


def _value(proto):
    kind = proto.WhichOneof("value")
    if kind in ("array_value", "struct_value"):
        return [_value(each) for each in (*proto.array_value.element, *proto.struct_value.field)]
    if kind == "timestamp_value":
        return proto.timestamp_value.ToMicroseconds()
    return kind and getattr(proto, kind)


def expected(query):
    """The result's types and rows, or the kind of failure and its message."""
    client, id, options = _start()
    request = service.EvaluateQueryRequest(sql=query, registered_catalog_id=id, options=options)
    try:
        answer = client.call("EvaluateQuery", request, service.EvaluateQueryResponse)
    except ServerError as error:
        refused = re.search(r"\[at \d+:\d+\]", error.raw_error)
        return (REFUSED if refused else "failed"), error.raw_error
    client.call(
        "UnprepareQuery",
        service.UnprepareQueryRequest(prepared_query_id=answer.prepared.prepared_query_id),
        service.UnprepareQueryRequest,
    ) if answer.prepared.HasField("prepared_query_id") else None
    rows = [[_value(cell) for cell in row.cell] for row in answer.content.table_data.row]
    return [_type(column.type) for column in answer.prepared.columns], rows


def _same(left, right):
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_same, left, right))
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=1e-9, abs_tol=1e-12) or repr(left) == repr(right)
    return type(left) is type(right) and left == right


def disagreement(query, ordered=True):
    """None if both give the same rows, or both fail. A literal may be found bad at any stage."""
    (kind, ours), (other_kind, theirs) = outcome(query), expected(query)
    if isinstance(kind, str) and isinstance(other_kind, str):
        return None
    if kind == "failed" and "in ACOSH of -" in ours:
        return None  # GoogleSQL documents this error, and the evaluator's C library misses it.
    if kind == other_kind:
        if not ordered:
            ours, theirs = (sorted(rows, key=_order) for rows in (ours, theirs))
        if _same(ours, theirs):
            return None
    return f"{query}\n    ours:   {kind} {ours!r:.300}\n    theirs: {other_kind} {theirs!r:.300}"


def _order(value):
    if isinstance(value, list):
        return str([_order(each) for each in value])
    return f"{value + 0.0:.6g}" if isinstance(value, float) else repr(value)
