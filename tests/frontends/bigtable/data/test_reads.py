import base64
import random

import pytest
from google.cloud.bigtable_v2.types import FeatureFlags

from tests.support.data_api import DataApi, merge_chunks, refused, set_cell

IA = "INVALID_ARGUMENT"
MIB = 1 << 20


def fill(api, keys="abcde", value=b"v"):
    keys = [key.encode() if isinstance(key, str) else key for key in keys]
    assert not any(
        status.code for status in api.mutate_rows(*((k, [set_cell(value)]) for k in keys))
    )


def ranges(*bounds, keys=()):
    """Each range is written as in mathematics: "[a,c)"."""
    row_ranges = []
    for text in bounds:
        start, end = text[1:-1].encode().split(b",")
        row_ranges.append(
            {
                "start_key_closed" if text[0] == "[" else "start_key_open": start,
                "end_key_closed" if text[-1] == "]" else "end_key_open": end,
            }
        )
    return {"row_ranges": row_ranges, "row_keys": keys}


def test_a_row_set_is_the_union_of_its_keys_and_ranges(new_table):
    api = new_table(splits=["b", "d"])
    fill(api)
    for rows, expected in [
        (ranges(), b"abcde"),
        (ranges("(,)"), b"abcde"),
        (ranges("[,]"), b"abcde"),
        (ranges("[b,d)"), b"bc"),
        (ranges("(b,d]"), b"cd"),
        (ranges("[c,c]"), b"c"),
        (ranges("(d,)", "[,b)"), b"ae"),
        (ranges("[a,c]", "[b,d)", keys=[b"e", b"zz", b"a", b"e"]), b"abce"),
    ]:
        assert b"".join(api.keys(rows=rows)) == expected
        assert b"".join(api.keys(rows=rows, reversed=True, rows_limit=2)) == expected[::-1][:2]


@pytest.mark.parametrize("size", [1, 50_000, MIB])
@pytest.mark.parametrize("reverse", [False, True])
def test_keys_in_many_tablets_are_each_read_once(new_table, size, reverse):
    api = new_table(splits=list("bcdefg"))
    fill(api, "acdgh", bytes(size))
    wanted = {"rows": ranges(keys=[bytes([key]) for key in b"abcdefgh"]), "reversed": reverse}
    expected = b"hgdca" if reverse else b"acdgh"
    assert b"".join(api.keys(**wanted)) == expected
    assert b"".join(api.keys(**wanted, rows_limit=3)) == expected[:3]
    *_, last = api.call("ReadRows", request_stats_view="REQUEST_STATS_FULL", **wanted)
    counts = last.request_stats.full_read_stats_view.read_iteration_stats
    assert (counts.rows_seen_count, counts.rows_returned_count) == (5, 5)


def test_bad_reads_are_refused(api):
    for bounds in ("[k,k)", "(k,k]", "(k,k)", "[k\0,k]", "[z,a]"):
        with refused(IA, "start_key must be less than end_key"):
            api.cells(rows=ranges(bounds))
    with refused(IA, "Row keys must be non-empty"):
        api.cells(rows=ranges(keys=[b""]))
    with refused(IA, "rows_limit"):
        api.cells(rows_limit=-1)
    with refused("NOT_FOUND"):
        api.cells(table_name=api.table + "x")
    with refused(IA, "materializedViews"):
        api.cells(table_name="", materialized_view_name="view")


def test_ten_thousand_ranges_in_one_request(api):
    fill(api, keys := [b"%05d" % number for number in range(0, 20_000, 4)])
    assert api.keys(rows=ranges(*(f"[{n:05},{n + 1:05})" for n in range(0, 20_000, 2)))) == keys


def test_a_read_request_has_at_most_512_kib(api):
    fill(api, keys := [b"%08d" % number for number in range(3)])
    request = api.request("ReadRows", rows=ranges(keys=keys * 17_400), rows_limit=3)
    # Fields of two and three bytes fill the rest.
    request += b"\x20\x83\x00" * (len(request) % 2)
    request += b"\x20\x03" * ((MIB // 2 - len(request)) // 2)
    assert [cell[0] for cell in merge_chunks(api.send("ReadRows", request))] == keys
    with refused(IA, "too large (524289, maximum allowed: 524288)"):
        list(api.send("ReadRows", request[:-2] + b"\x20\x83\x00"))


@pytest.mark.parametrize("key_order", ["bytewise", "natural"])
def test_a_range_that_is_resumed_after_its_only_key_has_no_rows(new_table, key_order):
    api = new_table(key_order=key_order)
    fill(api, ["a", "k", "z"])
    assert api.keys(rows=ranges("[k,k\0)")) == [b"k"]
    assert api.keys(rows=ranges("(k,k\0)")) == []
    assert api.keys(rows=ranges("(k,k\0)"), reversed=True) == []
    assert api.keys(rows=ranges("(k,k\0)", keys=[b"z"])) == [b"z"]
    [last] = api.call("ReadRows", rows=ranges("(k,k\0)"), request_stats_view="REQUEST_STATS_FULL")
    assert last.HasField("request_stats")


def test_reversing_keeps_the_order_within_a_row(api):
    cells = [set_cell(b"3", family="e"), set_cell(b"2"), set_cell(b"1", timestamp=2000)]
    api.mutate_rows((b"a", cells), (b"b", [set_cell(b"0")]))
    assert api.values(reversed=True) == [b"0", b"1", b"2", b"3"]


def test_a_row_that_fits_one_response_is_never_split(api):
    for key, columns in [(b"a", 3), (b"b", 25), (b"c", 7), (b"d", 7)]:
        api.mutate(key, *(set_cell(bytes(100_000), b"%02d" % number) for number in range(columns)))
    responses = api.call("ReadRows")
    assert len(responses) > 1
    assert all(response.chunks[-1].commit_row for response in responses)


@pytest.mark.parametrize("sizes", [[3_600_000], [100_000] * 41, [4 * MIB - 64]])
def test_a_row_is_whole_up_to_grpcs_default_limit(api, sizes):
    fill(api, "az")
    api.mutate(b"k", *(set_cell(bytes(size), b"%02d" % n) for n, size in enumerate(sizes)))
    responses = api.call("ReadRows")
    assert all(response.chunks[-1].commit_row for response in responses)
    assert [len(cell[4]) for cell in merge_chunks(responses)] == [1, *sizes, 1]


@pytest.mark.parametrize(
    "header",
    [
        ("user-agent", "grpc-go/1.75"),
        ("user-agent", "tonic/0.14"),
        ("x-goog-api-client", "gl-node/22"),
    ],
    ids=["go", "rust", "node"],
)
def test_clients_that_cannot_join_pieces_get_any_row_whole(running, api, header):
    values = [bytes(5 * MIB), b"v", bytes(3 * MIB)]
    fill(api, "az")
    api.mutate(b"k", *(set_cell(value, b"%d" % index) for index, value in enumerate(values)))
    agent = header[1] if header[0] == "user-agent" else ""
    with running.channel(
        [("grpc.max_receive_message_length", -1), ("grpc.primary_user_agent", agent)]
    ) as channel:
        client = DataApi(channel, api.table)
        for rows, expected in (ranges(), [b"v", *values, b"v"]), (ranges(keys=[b"k"]), values):
            responses = client.call("ReadRows", [] if agent else [header], rows=rows)
            assert all(response.chunks[-1].commit_row for response in responses)
            assert [chunk.value for each in responses for chunk in each.chunks] == expected


def test_a_row_that_spans_responses_repeats_its_key(api):
    api.mutate(b"k", *(set_cell(bytes(100_000), b"%02d" % number) for number in range(50)))
    responses = api.call("ReadRows")
    assert len(responses) > 1
    assert {response.chunks[0].row_key for response in responses} == {b"k"}
    assert len(merge_chunks(responses)) == 50


@pytest.mark.parametrize(
    ("client", "key"),
    [
        ("gl-python/3.11 gccl/2.35.0-data", b"k"),
        ("gl-python/3.11 gccl/2.35.0", b""),
        ("gl-java/17", b""),
    ],
)
def test_a_value_that_spans_responses_repeats_the_key_for_one_client_alone(api, client, key):
    values = [random.Random(size).randbytes(size) for size in (5 * MIB + 1, MIB, 2 * MIB)]
    api.mutate(b"k", *(set_cell(value, b"%d" % index) for index, value in enumerate(values)))
    for rows in (ranges(), ranges(keys=[b"k"])):
        responses = api.call("ReadRows", [("x-goog-api-client", client)], rows=rows)
        assert responses[1].chunks[0].row_key == key
        assert [cell[4] for cell in merge_chunks(responses)] == values


def test_stats_come_last_even_without_rows(api):
    def stats(**fields):
        *others, last = api.call("ReadRows", request_stats_view="REQUEST_STATS_FULL", **fields)
        assert not any(response.HasField("request_stats") for response in others)
        view = last.request_stats.full_read_stats_view
        assert view.request_latency_stats.frontend_server_latency.ToNanoseconds() > 0
        counts = view.read_iteration_stats
        assert counts.cells_seen_count >= counts.cells_returned_count
        return counts.rows_seen_count, counts.rows_returned_count, counts.cells_returned_count

    assert stats() == (0, 0, 0)
    fill(api)
    api.mutate(b"a", set_cell(b"x", b"1"), set_cell(b"x", b"2"))
    assert stats(filter={"value_regex_filter": b"x"}) == (5, 1, 2)


def test_a_filtered_scan_tells_how_far_it_is_only_to_clients_that_ask(api):
    fill(api, [b"%04d" % number for number in range(2000)], bytes(1000))
    fill(api, [b"0001", b"1999"], b"x")
    flags = FeatureFlags.pb()(last_scanned_row_responses=True).SerializeToString()
    asking = [("bigtable-features", base64.urlsafe_b64encode(flags).decode())]
    only_x = {"value_regex_filter": b"x"}
    # Each has a pattern of its own, or it would skip the rows that the one before found nothing in.
    for reverse, pattern in ((False, b"[x]"), (True, b"x+")):
        wanted = {"value_regex_filter": pattern}
        responses = api.call("ReadRows", asking, filter=wanted, reversed=reverse)
        assert not any(each.last_scanned_row_key and each.chunks for each in responses)
        keys = [each.last_scanned_row_key or each.chunks[0].row_key for each in responses]
        assert len(keys) > 2
        assert keys == sorted(set(keys), reverse=reverse)
    assert len(api.call("ReadRows", [("bigtable-features", "?")], filter=only_x)) == 2


def test_another_key_order_allows_only_single_rows(new_table):
    api = new_table(key_order="natural", splits=["item5"])
    fill(api, ["item2", "item10"])
    assert api.keys(rows=ranges(keys=[b"item10"])) == [b"item10"]
    for rows in (ranges(), ranges(keys=[b"item2", b"item10"])):
        with refused("FAILED_PRECONDITION", "key order"):
            api.cells(rows=rows)
    assert [sample.row_key for sample in api.call("SampleRowKeys")] == [b""]


def test_samples_are_the_splits_and_then_the_end(api, new_table):
    assert [(each.row_key, each.offset_bytes) for each in api.call("SampleRowKeys")] == [(b"", 0)]
    api = new_table(splits=["b", "d", "f"])
    fill(api)
    samples = api.call("SampleRowKeys")
    assert [sample.row_key for sample in samples] == [b"b", b"d", b"f", b""]
    assert 0 < samples[0].offset_bytes < samples[1].offset_bytes < samples[3].offset_bytes
    for bounds, expected in (("[b,f)", b"df"), ("[a,d]", b"bd"), ("(c,e]", b"de")):
        samples = api.call("SampleRowKeys", row_range=ranges(bounds)["row_ranges"][0])
        assert b"".join(sample.row_key for sample in samples) == expected


def test_pings_succeed_and_later_features_are_unimplemented(api):
    api.send("PingAndWarm", b"")
    later = ["GetClientConfiguration", "Nope"]
    for rpc in [*later, "OpenTable"]:
        with refused("UNIMPLEMENTED"):
            api.channel.unary_unary(f"/google.bigtable.v2.Bigtable/{rpc}")(b"")
