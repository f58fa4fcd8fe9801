import csv
import json
import random
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import ostraca

AWKWARD = [b"", b"007", b" a ", b"=1+1", b"-5", b"@x", b'"', b",", b"\r", b"a\r\nb\n", b"\t=1"]
AWKWARD += [b"\\x41", b"\\", b"\0", b"\xff\xfe", "é\u2028\x9b".encode(), b"\x1b[2J", b"12345678"]
AWKWARD += [b"\xef\xbb\xbf", bytes(range(256)), b" ", b"sep=;", b"  =1", b" +a", b"#1"]


def contents(name):
    with ostraca.open("data") as db:
        return [(row.key, row.cells) for row in db.table(name).scan(versions="all")]


@pytest.fixture
def awkward(shell):
    chance = random.Random(1)
    with ostraca.open("data") as db:
        table = db.create_table("t", {"f": None, "n": ostraca.Family(aggregate="sum")})
        with table.batch() as batch:
            for key in AWKWARD[1:]:
                for value in AWKWARD:
                    column = b"f:" + chance.choice(AWKWARD)
                    batch.put(key, {column: value}, timestamp=chance.randrange(4))
                batch.add(key, "n:", chance.choice([-1, 7, int.from_bytes(b"12345678")]))
    return shell


@pytest.mark.parametrize(
    "name", ["t.csv", "t.jsonl", "t.parquet", "t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.jsonl.zst"]
)
def test_export_and_import_keep_every_version_and_byte(awkward, name):
    original = contents("t")
    awkward(f"export t {name}")
    awkward(f"import fresh {name}")
    awkward(f"import t {name}")
    assert contents("fresh") == contents("t") == original


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_through_a_pipe(awkward, format):
    piped = awkward.run(f"export t - --format {format}").stdout_bytes
    awkward(f"import fresh - --format {format}", input=piped)
    assert contents("fresh") == contents("t")


@pytest.mark.parametrize("options", ["", "--wide"])
def test_csv_holds_no_formula_and_no_control_code(awkward, options):
    awkward(f"export t t.csv {options}")
    with Path("t.csv").open(newline="", encoding="utf-8") as file:
        fields = {field for line in csv.reader(file) for field in line}
    assert {f for f in fields if f.lstrip().startswith(tuple("=+-@"))} <= {"-5", "-1"}
    assert not {"\0", "\x1b", "\x9b"} & set("".join(fields))


def test_wide_files_have_the_newest_values(users):
    users("set users alan profile:city==A1")
    assert users("export users - --format csv --wide prefix=a").splitlines() == [
        "key,profile:city,profile:name,visits:total",
        "ada,Paris,Ada,5",
        "alan,'=A1,Alan,",
    ]
    assert "alan,=A1," in users("export users - --format csv --wide --raw-formulas")
    ada = {"key": "ada", "profile:city": "Paris", "profile:name": "Ada", "visits:total": 5}
    assert json.loads(users("export users - --format jsonl --wide prefix=ad")) == ada
    users("export users t.parquet --wide --text prefix=ad")
    assert pq.read_table("t.parquet").to_pylist() == [ada]


def test_a_file_is_replaced_only_with_consent_and_only_whole(users, tmp_path):
    Path("t.parquet").write_text("precious")
    assert "--yes" in users.fails("export users t.parquet", 1)
    users(r"set users k 'profile:name=\xff'")
    users.fails("export users t.parquet --text --yes", 2)
    assert Path("t.parquet").read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "t.parquet"]


def test_a_row_of_more_cells_than_one_write_takes(shell):
    cells = [{"family": "f", "qualifier": str(n), "value": ""} for n in range(100_001)]
    said = shell("import t - --format jsonl", input=json.dumps({"key": "k", "cells": cells}))
    assert "Imported 1 row (100,001 cells)" in said
    assert len(contents("t")[0][1]) == 100_001
