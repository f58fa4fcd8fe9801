"""That each RowFilter message becomes the right filter. What filters do is tested below this."""

from tests.support.data_api import refused, set_cell

PASS = {"pass_all_filter": True}
STRIP = {"strip_value_transformer": True}


def chain(*filters):
    return {"chain": {"filters": filters}}


def interleave(*filters):
    return {"interleave": {"filters": filters}}


def label(text):
    return {"apply_label_transformer": text}


def columns(**bounds):
    return {"column_range_filter": {"family_name": "f", **bounds}}


def nested(depth):
    return PASS if depth == 1 else chain(nested(depth - 1), PASS)


# Of a row with f:a = 1 and, older, 2; f:b = 3; and e:a = 4. Labels follow values.
RESULTS = [
    ({}, "1 2 3 4"),
    (PASS, "1 2 3 4"),
    (nested(21), "1 2 3 4"),
    ({"block_all_filter": True}, ""),
    ({"row_key_regex_filter": b"r\\Cw"}, "1 2 3 4"),
    ({"row_key_regex_filter": b"r"}, ""),
    ({"row_sample_filter": 0.999999999}, "1 2 3 4"),
    ({"family_name_regex_filter": "e"}, "4"),
    ({"family_name_regex_filter": "x.*"}, ""),
    ({"column_qualifier_regex_filter": b"a"}, "1 2 4"),
    ({"value_regex_filter": b"[23]"}, "2 3"),
    ({"value_regex_filter": b""}, ""),
    ({"column_qualifier_regex_filter": b""}, ""),
    ({"value_bitmask_filter": {"mask": b"\x02"}}, "2 3"),
    (columns(), "1 2 3"),
    (columns(start_qualifier_open=b"a"), "3"),
    (columns(start_qualifier_closed=b"a", end_qualifier_open=b"b"), "1 2"),
    (columns(end_qualifier_closed=b"b"), "1 2 3"),
    ({"value_range_filter": {"start_value_open": b"1", "end_value_closed": b"3"}}, "2 3"),
    ({"value_range_filter": {"start_value_closed": b"1", "end_value_open": b"3"}}, "1 2"),
    ({"timestamp_range_filter": {"start_timestamp_micros": 1001}}, "1"),
    ({"timestamp_range_filter": {"end_timestamp_micros": 2000}}, "2 3 4"),
    ({"cells_per_row_offset_filter": 0}, "1 2 3 4"),
    ({"cells_per_row_offset_filter": 3}, "4"),
    ({"cells_per_row_limit_filter": 2}, "1 2"),
    ({"cells_per_column_limit_filter": 1}, "1 3 4"),
    (chain(STRIP, label("x")), "x x x x"),
    (interleave(columns(start_qualifier_open=b"a"), PASS), "1 2 3 3 4"),
    (chain({"value_regex_filter": b"4"}, {"sink": True}, {"block_all_filter": True}), "4"),
    ({"condition": {"true_filter": label("t"), "false_filter": label("f")}}, "1t 2t 3t 4t"),
    ({"condition": {"predicate_filter": {"value_regex_filter": b"5"}, "true_filter": PASS}}, ""),
]

REFUSED = [
    {"pass_all_filter": False},
    {"block_all_filter": False},
    chain(),
    chain(PASS),
    interleave(PASS),
    nested(22),
    nested(30),
    {"value_regex_filter": b"("},
    {"value_regex_filter": b"x" * 20_480},
    {"row_key_regex_filter": b""},
    {"row_sample_filter": 1.0},
    {"row_sample_filter": float("nan")},
    {"family_name_regex_filter": "f:"},
    {"family_name_regex_filter": ""},
    chain(PASS, {"family_name_regex_filter": ""}),
    {"column_range_filter": {}},
    columns(family_name="f:q"),
    columns(start_qualifier_closed=b"b", end_qualifier_closed=b"a"),
    {"cells_per_row_limit_filter": 0},
    {"cells_per_row_offset_filter": -1},
    {"cells_per_column_limit_filter": 0},
    label("UPPER"),
    label("x" * 16),
    chain(label("a"), label("b")),
    {"condition": {"predicate_filter": {"sink": True}, "true_filter": PASS}},
]


def test_each_kind_of_filter_gives_its_cells(api):
    newer = set_cell(b"1", b"a", 2000)
    api.mutate(b"row", newer, set_cell(b"2", b"a"), set_cell(b"3", b"b"))
    api.mutate(b"row", set_cell(b"4", b"a", family="e"))
    for filter, expected in RESULTS:
        found = [cell[4].decode() + "".join(cell[5:]) for cell in api.cells(filter=filter)]
        assert " ".join(found) == expected, filter


def test_a_bad_filter_is_refused_although_there_is_nothing_to_read(api, subtests):
    for filter in REFUSED:
        with subtests.test(str(filter)[:80]), refused("INVALID_ARGUMENT"):
            api.cells(filter=filter)


def test_a_filter_that_names_a_missing_family_is_not_found(api):
    for filter in ({"family_name_regex_filter": "nope"}, columns(family_name="nope")):
        with refused("NOT_FOUND", "Requested column family not found"):
            api.cells(filter=filter)
