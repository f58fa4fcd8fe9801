"""Files from other systems, from spreadsheets, and from other places than a path."""

import gzip
import json
import zipfile
from datetime import date, datetime
from pathlib import Path

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.clusters import new_store_url

SAMPLES = Path(__file__).parent / "samples"
CSV = "id,name\nu1,Ada\nu2,Alan\n"
PEOPLE = {"u1": {"data:name": "Ada"}, "u2": {"data:name": "Alan"}}


def cells(shell, table="t"):
    return [
        (
            row["key"],
            c["family"],
            c["qualifier"],
            c["timestamp"],
            c.get("value_base64", c.get("value")),
        )
        for row in shell.everything(table)
        for c in row["cells"]
    ]


@pytest.mark.parametrize(
    "name",
    ["rows.avro", "rows.parquet", "none.seq", "record.seq", "block.seq", "snappy.seq"],
)
def test_what_javas_writers_export_gives_every_cell(shell, name):
    shell(f"import t {SAMPLES / name}")
    assert cells(shell) == [
        ("a", "f", "q", 1_700_000_000_002_000, "new"),
        ("a", "f", "q", 1_700_000_000_001_000, "old"),
        ("a", "g", "", 5000, "/wA="),
        ("b", "f", "long", 1_700_000_000_000_000, "x" * 300),
    ]


@pytest.mark.parametrize("name", ["rows.avro", "rows.parquet", "none.seq", "block.seq"])
def test_a_file_that_was_cut_short_leaves_nothing(shell, name):
    Path(name).write_bytes((SAMPLES / name).read_bytes()[:-20])
    assert "damaged" in shell.fails(f"import t {name}", 2)
    assert shell("ls") == ""


@pytest.mark.parametrize(
    "text",
    [
        '{"a":{"f":{"q":"new","q":"old"},"g":{"":"1"}}}\n{"b":{"f":{"q":"2"}}}\n',
        '{"rowkey":"a","f:q":"new","f:q":"old","g:":"1"}\n{"rowkey":"b","f:q":"2"}\n',
    ],
)
def test_dataflows_json_gives_the_newest_values_and_counts_the_rest(shell, text):
    Path("t.json").write_text(text)
    assert "left out 1 older version" in shell.run("import t t.json").stderr
    assert shell.newest("t") == {"a": {"f:q": "new", "g:": "1"}, "b": {"f:q": "2"}}


@pytest.mark.parametrize("file", ["t.avro", "t.parquet --dataflow"])
def test_an_export_for_dataflow_never_loses_a_version_silently(shell, file):
    shell("createtable t families=f")
    for time, value in [(5_000, "a"), (6_100, "b"), (6_200, "c")]:
        shell(f"set t k f:q={value} timestamp={time}")
    name = file.split()[0]
    assert "row 'k', the column f:q has two versions" in shell.fails(f"export t {file}", 1)
    assert not Path(name).exists()
    for choice, said, kept in [
        ("shift", "2 cells moved", [(6000, "c"), (5000, "b"), (4000, "a")]),
        ("newest", "1 cell left out", [(6000, "c"), (5000, "a")]),
    ]:
        assert said in shell.run(f"export t {file} same-millisecond={choice} --yes").stderr
        shell(f"import {choice} {name}")
        assert [cell[3:] for cell in cells(shell, choice)] == kept


def test_exports_have_the_schema_that_javas_writers_have(shell):
    def avro_schema(path):
        with Path(path).open("rb") as file:
            return fastavro.reader(file).writer_schema

    shell(f"import t {SAMPLES / 'rows.avro'}")
    shell("export t t.avro")
    shell("export t t.parquet --dataflow")
    assert avro_schema("t.avro") == avro_schema(SAMPLES / "rows.avro")
    ours, theirs = (pq.read_table(path) for path in ["t.parquet", SAMPLES / "rows.parquet"])
    assert ours.to_pylist() == theirs.to_pylist()
    schemas = [json.loads(it.schema.metadata[b"parquet.avro.schema"]) for it in (ours, theirs)]
    assert schemas[0] == schemas[1]


def test_other_avro_has_a_row_for_each_record(shell):
    kinds = {"id": "long", "a": ["null", "string"], "b": "boolean"}
    kinds["c"] = {"type": "int", "logicalType": "date"}
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    with Path("t.avro").open("wb") as file:
        row = {"id": 7, "a": None, "b": True, "c": date(2027, 1, 2)}
        fastavro.writer(file, {"type": "record", "name": "R", "fields": fields}, [row], "snappy")
    shell("import t t.avro")
    assert shell.newest("t") == {"7": {"data:b": "true", "data:c": "2027-01-02"}}


@pytest.mark.parametrize(
    "text",
    [
        "u1,Ada\nu2,Alan\n",
        "ada,36\nalan,41\n",
        "ada,1815-12-10\n",
        "ada@example.com,Ada\n",
        "ada\tLondon\nalan\tLondon\n",
        "1999,2000\n2001,2002\n",
    ],
)
def test_a_header_that_looks_like_data_is_refused(shell, text):
    Path("t.csv").write_text(text)
    assert "--columns id,name" in shell.fails("import t t.csv", 2)
    shell("import t t.csv columns=id,a")
    assert int(shell("count t")) == text.count("\n")
    assert shell.json("import u t.csv --header")[0]["rows"] == text.count("\n") - 1


@pytest.mark.parametrize("text", ["country,2019,2020\nfr,1,2\n", "id,q1,q2\nu1,a,b\n"])
def test_years_and_numbered_names_are_a_header(shell, text):
    Path("t.csv").write_text(text)
    assert "1 row (2 cells)" in shell("import t t.csv")


def test_a_file_for_hbases_importtsv(shell):
    Path("t.tsv").write_text('5\tk\t"a" b\t1\n6\tl\tshort\n')
    shell("import t t.tsv columns=HBASE_TS_KEY,HBASE_ROW_KEY,d:a,d:b")
    assert cells(shell) == [
        ("k", "d", "a", 5000, '"a" b'),
        ("k", "d", "b", 5000, "1"),
        ("l", "d", "a", 6000, "short"),
    ]


@pytest.mark.parametrize(
    ("time", "options", "moment"),
    [
        ("2001-01-01", "timestamp-zone=UTC", "2001-01-01T00:00Z"),
        ("2001-07-01 12:00", "timestamp-zone=Europe/Paris", "2001-07-01T10:00Z"),
        ("2001-07-01T12:00Z", "timestamp-zone=-05:00", "2001-07-01T12:00Z"),
        ("01/02/2001", "timestamp-format=%d/%m/%Y timestamp-zone=+01:00", "2001-01-31T23:00Z"),
        ("20010201+0100", "timestamp-format=%Y%m%d%z", "2001-01-31T23:00Z"),
    ],
)
def test_times_take_a_zone_and_a_format(shell, time, options, moment):
    Path("t.csv").write_text(f"id,at,a\nk,{time},1\n")
    shell(f"import t t.csv timestamp-column=at {options}")
    assert cells(shell)[0][3] == datetime.fromisoformat(moment).timestamp() * 1e6


@pytest.mark.parametrize(
    ("time", "options", "words"),
    [
        ("2001-01-01", "", "--timestamp-zone UTC"),
        ("01/02/2001", "timestamp-zone=UTC", "--timestamp-format"),
        ("13/13/2001", "timestamp-format=%d/%m/%Y", "does not match"),
        ("2001-10-28 02:30", "timestamp-zone=Europe/Paris", "twice or never"),
        ("2001-03-25 02:30", "timestamp-zone=Europe/Paris", "twice or never"),
        ("2001-01-01", "timestamp-zone=Paris", "not a time zone"),
        ("45621", "", "count of days"),
        ("2001", "", "like a year"),
        ("01/02", "timestamp-format=%d/%m", "no year"),
    ],
)
def test_a_time_in_doubt_is_refused_with_the_way_on(shell, time, options, words):
    Path("t.csv").write_text(f"id,at,a\nk,{time},1\n")
    assert words in shell.fails(f"import t t.csv timestamp-column=at {options}", 2)


def test_a_json_array_keeps_its_spelling(shell):
    Path("t.json").write_text('\ufeff\n[\n  {\n    "id": "k",\n    "a": 1.50, "b": "NA"\n  }\n]\n')
    shell("import t t.json null=NA")
    assert shell.newest("t") == {"k": {"data:a": "1.50"}}


def test_a_sheet_gives_what_its_cells_hold(shell):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["Report"])
    sheet.append(["id", "zip", "n", "x", "day", "at", "ok", "none"])
    sheet.append([1, 501, 3.0, 0.1, date(2027, 1, 2), datetime(2027, 1, 2, 3, 4), True])  # noqa: DTZ001
    sheet["B3"].number_format = "00000"
    book.create_sheet("Empty")
    book.save("t.xlsx")
    shell("import t t.xlsx --skip-lines 1")
    assert shell.newest("t")["1"] == {
        "data:zip": "00501",
        "data:n": "3",
        "data:x": "0.1",
        "data:day": "2027-01-02",
        "data:at": "2027-01-02T03:04:00",
        "data:ok": "TRUE",
    }
    for line in CSV.split():
        book["Empty"].append(line.split(","))
    book.save("t.xlsx")
    assert "'Sheet', 'Empty': choose one with --sheet" in shell.fails("import u t.xlsx", 2)
    shell("import u t.xlsx sheet=Empty")
    assert shell.newest("u") == PEOPLE


def test_a_zip_gives_its_one_file_or_those_chosen(shell):
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("people/a.csv", CSV)
        archive.writestr("__MACOSX/people/._a.csv", b"\0")
    shell("import t t.zip")
    pq.write_table(pa.table({"id": ["u3"], "name": ["Grace"]}), "b.parquet")
    with zipfile.ZipFile("t.zip", "a") as archive:
        archive.write("b.parquet")
    assert "--member" in shell.fails("import t t.zip", 2)
    shell("import t t.zip member=*.parquet")
    assert shell.newest("t") == PEOPLE | {"u3": {"data:name": "Grace"}}


def test_a_folder_of_shards_is_one_import(shell):
    Path("out").mkdir()
    Path("out/_SUCCESS").touch()
    Path("out/0.csv").write_text("id,name\nu1,Ada\n")
    Path("out/1.csv.gz").write_bytes(gzip.compress(b"id,name\nu2,Alan\n"))
    shell("import t out")
    assert shell.newest("t") == PEOPLE
    Path("out/2.csv").write_text("id,name\nu1,Again\n")
    assert "2.csv, line 2: the key 'u1' is repeated" in shell.fails("import u out", 2)


def test_objects_in_a_store_are_written_and_read(shell):
    url = new_store_url()
    shell("import t - --format csv", input=CSV)
    shell(f"export t {url}/1.parquet prefix=u1")
    shell(f"export t {url}/2.csv.gz prefix=u2")
    assert "--yes" in shell.fails(f"export t {url}/1.parquet", 1)
    for table, name, keys in [("a", "", "u1 u2"), ("b", "*.gz", "u2"), ("c", "1.parquet", "u1")]:
        shell(f"import {table} {url}/{name}")
        assert shell.newest(table) == {key: PEOPLE[key] for key in keys.split()}
    assert "No such file" in shell.fails(f"import d {url}/3.csv", 3)
