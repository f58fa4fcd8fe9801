import random

import grpc

from tests.support.data_api import aggregate, append, increment, refused, set_cell


def test_damaged_requests_get_an_answer_and_never_an_internal_error(api):
    mutations = [set_cell(), aggregate(int_value=1), {"delete_from_column": {"family_name": "f"}}]
    filter = {
        "chain": {"filters": [{"value_regex_filter": b"v"}, {"cells_per_row_limit_filter": 9}]}
    }
    rows = {"row_keys": [b"k"], "row_ranges": [{"start_key_open": b"a", "end_key_closed": b"z"}]}
    entry = {"row_key": b"k", "mutations": mutations, "idempotency": {"token": b"12345678"}}
    samples = {
        "ReadRows": {"rows": rows, "filter": filter, "rows_limit": 5},
        "SampleRowKeys": {"row_range": rows["row_ranges"][0]},
        "MutateRow": entry,
        "MutateRows": {"entries": [entry, entry]},
        "CheckAndMutateRow": {
            "row_key": b"k",
            "predicate_filter": filter,
            "true_mutations": mutations,
        },
        "ReadModifyWriteRow": {"row_key": b"k", "rules": [increment(1, b"n"), append(b"x")]},
    }
    chance, codes = random.Random(1), set()
    for rpc, fields in samples.items():
        whole = api.request(rpc, **fields)
        for _ in range(150):
            at = chance.randrange(len(api.table), len(whole))
            noise = chance.choice([chance.randbytes(1), b"\xff" * 9 + b"\x01", b""])
            try:
                answer = api.send(rpc, whole[:at] + noise + whole[at + chance.randrange(2) :])
                codes.add(answer.code().name if rpc.endswith("s") and [*answer] else "OK")
            except grpc.RpcError as error:
                codes.add(error.code().name)
    assert {"OK", "INVALID_ARGUMENT"} <= codes
    assert codes <= {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION", "UNIMPLEMENTED"}


def test_bytes_that_are_no_message_are_refused(api):
    for request in (b"\xff" * 20, b"\x0a\x7f", b"\x0a\x01\xff", b"\x00"):
        with refused("INVALID_ARGUMENT", "not a valid protobuf"):
            api.send("MutateRow", request)


def test_unknown_fields_are_skipped(api):
    unknown = b"\xf8\x07\x01" + b"\xf9\x07" + bytes(8) + b"\xfa\x07\x01x" + b"\xfd\x07" + bytes(4)
    api.send("MutateRow", unknown + api.request("MutateRow", row_key=b"k", mutations=[set_cell()]))
    assert api.keys() == [b"k"]


def test_compressed_requests_are_understood(api):
    value = b"squeezed" * 300_000
    request = api.request("MutateRow", row_key=b"k", mutations=[set_cell(value)])
    api.send("MutateRow", request, compression=grpc.Compression.Gzip)
    assert api.values() == [value]
