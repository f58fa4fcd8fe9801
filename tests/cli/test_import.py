import gzip
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ostraca
from ostraca.runtime.future import Future
from ostraca.tabletserver.server import TabletServer

PEOPLE = {"u1": {"data:name": "Zoë", "data:zip": "007"}, "u2": {"data:name": "B, b;"}}


def save(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('id,name,zip\nu1,Zoë,007\nu2,"B, b;",\n', ""),
        ('\ufeffid,name,zip\r\nu1,Zoë,007\r\n\r\n  \r\nu2,"B, b;",\r\n,,\r\n', ""),
        ('id,name,zip\ru1,Zoë,007\ru2,"B, b;",', ""),
        ('id;name;zip\nu1;Zoë;007\nu2;"B, b;";\n', ""),
        ("id\tname\tzip\nu1\tZoë\t007\nu2\tB, b;\t\n", ""),
        ("sep=~\nid~name~zip\nu1~Zoë~007\nu2~B, b;~\n", ""),
        ('id, name, zip\nu1, Zoë, 007\nu2, "B, b;", \n', ""),
        ('"id","name ","zip",\n"u1","Zoë","007",\n"u2","B, b;","",\n', ""),
        ('name,zip,id\nZoë,007,u1\n"B, b;",,u2\n', "key=id"),
        ('Report\n\nid,name,zip\nu1,Zoë,007\nu2,"B, b;",\n', "--skip-lines 1"),
        (',data,\n,name,zip\nu1,Zoë,007\nu2,"B, b;",\n', ""),
        (',name,zip\nu1,Zoë,007\nu2,"B, b;",\n', "column-family=data"),
        ('id,name,zip\nu1,Zoë,007\nu2,"B, b;",\n'.encode("utf-16"), "--encoding utf-16"),
    ],
)
def test_csv_as_people_save_it(shell, text, options):
    save("t.CSV", text)
    assert "2 rows (3 cells)" in shell(f"import t t.CSV {options}")
    assert shell.newest("t") == PEOPLE


def test_csv_values_are_never_changed(shell):
    values = [" a ", "1.50", "1e3", "NaN", "=1+1", "C:\\x41", "me@1", "a\r\nb", 'say "hi"']
    quoted = ",".join('"{}"'.format(value.replace('"', '""')) for value in values)
    save("t.csv", f"id,a,b,c,d,e,f,g,h,i\nk,{quoted}\n")
    shell("import t t.csv")
    assert list(shell.newest("t")["k"].values()) == values


def test_cbts_families_hold_until_the_next_and_values_may_carry_times(shell):
    save("t.csv", ",f,,g\n,a,b,c\nk,1,2@5000,x@y\n")
    shell("import t t.csv timestamp=value-encoded")
    assert shell.newest("t") == {"k": {"f:a": "1", "f:b": "2", "g:c": "x@y"}}
    assert shell.keys("read t at=5000") == ["k"]


def test_columns_find_their_families(users):
    save("t.csv", "id,profile:name,extra:x,visits:total\nada,Augusta,1,12345678\n")
    assert "New families: extra" in users("import users t.csv")
    users("import users t.csv")
    assert users.newest("users")["ada"] == {
        "profile:city": "Paris",
        "profile:name": "Augusta",
        "visits:total": 12345678,
        "extra:x": "1",
    }
    save("t.csv", "id,name\nada,Ada\n")
    assert "--column-family" in users.fails("import users t.csv", 2)
    save("t.csv", "id,visits:total\nada,1.5\n")
    assert "line 2: the family 'visits' holds whole" in users.fails("import users t.csv", 2)


def test_a_key_of_two_columns_and_a_time_from_a_third(shell):
    save("t.csv", "site,probe,at,c\nx,1,1970-01-01T00:00:01Z,20\nx,1,2000000,21\n")
    shell("import t t.csv key=site,probe timestamp-column=at")
    (row,) = shell.everything("t")
    cells = [(cell["timestamp"], cell["value"]) for cell in row["cells"]]
    assert (row["key"], cells) == ("x#1", [(2_000_000, "21"), (1_000_000, "20")])


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "Report\nid,a\nk,1\n", "line 1: the header has only one column"),
        ("t.csv", "Report,,\nid,a,b\n", "line 2: column 2 has the value 'a' and no name"),
        ("t.csv", "id,a,a\nk,1,2\n", "line 1: two columns are named 'a'"),
        ("t.csv", "id,a;b\n", "--delimiter"),
        ("t.csv", 'id,a\nj,"1\n1"\nk,1,2\n', "line 4: the header has 2 columns"),
        ("t.csv", "id,a,b\nk,1\n", "line 2: the header has 3 columns"),
        ("t.csv", 'id,a\nk,"1\nl,2\n', "line 2: a quote is unclosed"),
        ("t.csv", "id,a\nk,1\n,2\n", "line 3: the key, 'id', has no value"),
        ("t.csv", f"id,a\n{'k' * 5000},1\n", "line 2: a row key has at most"),
        ("t.csv", f"id,{'a' * 20000}\nk,1\n", "line 2: a qualifier has at most"),
        ("t.csv", "id,a\nk,1\nl,2\nk,3\n", "line 4: the key 'k' is repeated"),
        ("t.csv", b"id,a\nk,1\nl,\xe9\n", "line 3: the text is in another encoding"),
        ("t.csv", "id,a\nk,1\n".encode("utf-16"), "--encoding"),
        ("t.csv", "key,family,qualifier,timestamp,value\nk,f,q,1.8E+15,v\n", "rounded"),
        ("t.csv", "key,family,qualifier,timestamp,value\nk,f,q,1,v\nk,f,q,1,w\n", "line 3"),
        ("t.csv.gz", gzip.compress(b"id,a\nk,1\n", mtime=0)[:-5], "unreadable"),
        ("t.jsonl", '{"id":"k","a":1}\n\n{"id":"l","a":}\n', "line 3"),
        ("t.jsonl", '{"id":"k","a":1}\n{"a":2}\n', "line 2: there is no 'id'"),
        ("t.jsonl", b'{"id":"k","a":"\xe9"}\n', "line 1: the text is in another encoding"),
        ("t.jsonl", '{"key":"k","cells":[{"family":"f","value":"v"}]}\n', "qualifier"),
        ("t.jsonl", '{"id":"k","a":NaN}\n', "at 'NaN}'"),
        ("t.json", '[{"id":"k","a":1},\n{"a":2}]', "item 2: there is no 'id'"),
        ("t.json", '[{"id":"k","a":1},\n{"id"', "not one whole JSON array"),
        ("t.json", '{"rows":[{"id":"k","a":1}]}', "only the array 'rows'"),
        ("t.avro", "id,a\nk,1\n", "not Avro"),
        ("t.seq", "id,a\nk,1\n", "not a SequenceFile"),
        ("t.zip", "id,a\nk,1\n", "not a zip archive"),
        ("t.xls", "", "save the sheet as .xlsx"),
        ("t.tar.gz", "", "unpack"),
        ("t.txt", "", "--format"),
        ("t.parquet", "id,a\nk,1\n", "not Parquet"),
        ("t.xlsx", "", "not an .xlsx workbook"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_file_is_explained_and_leaves_nothing(shell, name, content, words):
    shell("createtable other")
    save(name, content)
    assert words in shell.fails(f"import t {name}", 2)
    assert shell("ls") == "other\n"


def long_file(keys):
    return "id,a\n" + "".join(f"{key},{'x' * 10_000}\n" for key in keys)


def test_a_long_import_says_where_it_stopped_and_goes_on_from_there(shell):
    keys = [f"k{number:03}" for number in range(500)]
    save("t.csv", long_file([*keys, ""]))
    said = shell.fails("import t t.csv --keep-partial", 2)
    written = int(shell("count t"))
    assert "line 502" in said
    assert f"Everything up to line {written + 1} was written" in said
    save("t.csv", long_file([*keys, "last"]))
    shell(f"import t t.csv {said[said.index('--from-line') :].rstrip().rstrip('.')}")
    assert [len(row["cells"]) for row in shell.everything("t")] == [1] * 501


@pytest.mark.parametrize("step", [1, -1])
def test_a_repeat_is_found_however_far_apart(shell, step):
    keys = [f"k{number:03}" for number in range(500)][::step]
    save("t.csv", long_file([*keys, keys[0]]))
    assert f"line 502: the key '{keys[0]}' is repeated" in shell.fails("import t t.csv", 2)


def test_allowed_repeats_become_versions_and_are_counted(shell):
    save("t.csv", "id,a\nk,old\nbare,\nk,new\n")
    assert shell.run("import t t.csv --allow-repeats").stderr.splitlines() == [
        "warning: 1 line repeated an earlier key, first line 4",
        "warning: 1 line had a key and no value, so made no row, first line 3",
    ]
    assert [cell["value"] for cell in shell.everything("t")[0]["cells"]] == ["new", "old"]


def test_a_timestamp_that_is_too_fine_is_found_on_any_line(shell):
    with ostraca.open("data") as db:
        db.create_table("t", ["f"], granularity="millis")
    save("t.csv", "id,at,a\ni,1700000000000000,1\nj,1700000000000001,1\nk,1700000000000000,1\n")
    said = shell.fails("import t t.csv timestamp-column=at", 2)
    assert "line 3" in said
    assert "Nothing was written" in said


def test_an_expired_cell_is_named(shell):
    shell("createtable t families=f:maxage=1d")
    save("t.csv", f"id,at,a\nj,{datetime.now(UTC).isoformat()},1\nk,1700000000000000,1\n")
    said = shell.fails("import t t.csv timestamp-column=at", 2)
    assert "line 3" in said
    assert "Nothing was written" in said
    shell("import t t.csv timestamp-column=at --allow-expired")
    assert shell.keys("read t") == ["j"]


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [
        (ostraca.PermissionDenied("no"), 8, "Nothing was written"),
        (ostraca.OutcomeUnknown("lost"), 6, "Lines 2 to 3 may or may not have been written"),
    ],
)
def test_a_failed_write_is_told_from_an_unknown_one(shell, monkeypatch, error, code, words):
    shell("createtable t")
    answer = Future()
    answer.set_exception(error)
    monkeypatch.setattr(TabletServer, "write", lambda *_: answer)
    assert words in shell.fails("import t - --format csv", code, input="id,a\nk,1\nl,2\n")


def test_json_values_keep_their_spelling(shell):
    lines = '{"id":7,"a":1.50,"b":"\\u00e9\\n","c":null,"d":[1, {"x":1e3}]}\n{"e":"","id":"k"}\n'
    shell("import t - --format jsonl", input=lines)
    assert shell.newest("t") == {
        "7": {"data:a": "1.50", "data:b": "é\n", "data:d": '[1, {"x":1e3}]'},
        "k": {"data:e": ""},
    }


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ('{"id": "k", "a": 1, "a": 2}', "a"),
        ('{"id":"k","id":"l","a":1}', "id"),
        ('{"id":"k","a":1,"\\u0061":null}', "a"),
        ('{"id":"k","a":1,"a":2,"\\u0022\\u0022":3}', "a"),
        ('{"key":"k","cells":[],"cells":[]}', "cells"),
        ('{"key":"k","cells":[{"family":"f","qualifier":"q","value":"1","value":"2"}]}', "value"),
    ],
)
def test_a_json_object_that_repeats_a_field_is_a_bad_line(shell, line, name):
    said = shell.fails("import t - --format jsonl", 2, input=f"\n{line}\n")
    assert f"line 2: the field {name!r} is repeated" in said


def test_a_json_value_may_repeat_a_field_since_it_is_kept_whole(shell):
    shell("import t - --format jsonl", input='{"id":"k","\\u0022":{"a":1,"a":2}}')
    assert shell.newest("t") == {"k": {'data:"': '{"a":1,"a":2}'}}


@pytest.mark.parametrize(
    ("time", "unit", "micros"),
    [
        ("1798869600", "s", 1_798_869_600_000_000),
        ("1798869600.25", "s", 1_798_869_600_250_000),
        ("1798869600123", "ms", 1_798_869_600_123_000),
        ("1798869600", "us", 1_798_869_600),
        ("1798869600123456789", "ns", 1_798_869_600_123_456),
    ],
)
def test_a_time_that_may_not_be_microseconds_needs_its_unit(shell, time, unit, micros):
    save("t.csv", f"id,time,a\nk,{time},1\n")
    line = "import t t.csv timestamp-column=time"
    assert "--timestamp-unit" in shell.fails(line, 2)
    shell(f"{line} timestamp-unit={unit}")
    assert shell.everything("t")[0]["cells"][0]["timestamp"] == micros


@pytest.mark.parametrize("options", ["timestamp-unit=s", "timestamp-column=a timestamp-unit=h"])
def test_a_unit_must_be_known_and_have_a_column(shell, options):
    save("t.csv", "k,a\nk,1\n")
    assert "--timestamp-unit is" in shell.fails(f"import t t.csv {options}", 2)


def test_a_cell_file_is_known_with_an_empty_last_column(shell):
    save("t.csv", "key;family;qualifier;timestamp;value;\nk;f;q;;\\x41;\n")
    shell("import t t.csv")
    assert shell.newest("t") == {"k": {"f:q": "A"}}


def test_a_json_key_is_found_in_any_place(shell):
    shell("import t - --format jsonl", input='{"a":1,"id":"k"}')
    assert shell.newest("t") == {"k": {"data:a": "1"}}


@pytest.mark.parametrize(("format", "text"), [("csv", "id,a\n"), ("jsonl", "")])
def test_a_file_without_rows_makes_an_empty_table_and_a_warning(shell, format, text):
    assert "no values" in shell.run(f"import t - --format {format}", input=text).stderr
    assert shell("count t") == "0\n"


def test_parquet_values_become_their_text(shell):
    columns = {"id": [7], "a": ["007"], "b": [Decimal("1.50")], "c": [date(2027, 1, 2)]}
    pq.write_table(pa.table(columns | {"d": [[1, 2]], "e": [None], "f": [True]}), "t.parquet")
    shell("import t t.parquet")
    assert list(shell.newest("t")["7"].values()) == ["007", "1.50", "2027-01-02", "[1,2]", "true"]


def test_a_frames_named_index_is_the_key(shell):
    pd.DataFrame({"id": ["k"], "a": ["1"]}).set_index("id").to_parquet("t.parquet")
    shell("import t t.parquet")
    assert shell.newest("t") == {"k": {"data:a": "1"}}


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("t.csv", "key,family,qualifier,timestamp,value\nk,f,q,1798761600,v\n", ""),
        ("t.csv", "key,f:q\nk,v@1798761600\n", "timestamp=value-encoded"),
        ("t.jsonl", '{"key":"k","cells":[{"family":"f","qualifier":"q","timestamp":1798761600,'
         '"value":"v"}]}\n', ""),
    ],
)  # fmt: skip
def test_a_time_in_seconds_is_a_bad_line_until_its_unit_is_given(shell, name, text, options):
    save(name, text)
    assert "--timestamp-unit" in shell.fails(f"import t {name} {options}", 2)
    shell(f"import t {name} {options} timestamp-unit=s")
    assert "2027-01-01T00:00:00.000000Z  v" in shell("read t")
    assert "seconds" in shell.fails(f"import t {name} timestamp=1798761600", 2)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_a_cell_that_really_is_of_1970_survives_export_and_import(shell, name):
    shell("createtable t families=f")
    shell("set t k f:q=v timestamp=1970-01-01T00:29:58.761600Z")
    shell(f"export t {name}")
    shell(f"import copy {name}")
    assert shell("read copy at=1970-01-02T00:00Z") == shell("read t")
