"""Keys of several columns, and what an import leaves when it fails or replaces."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from google.cloud.bigtable_admin_v2.types import Type

import ostraca
from ostraca.api.key_parts import ROW_KEY_SCHEMA, KeyParts, stored_parts
from ostraca.integrations.files.fields import Rules
from ostraca.integrations.files.importing import Import, ImportOptions
from ostraca.integrations.files.inputs import find_inputs
from ostraca.integrations.files.sources import Dialect, Source

MONTHS = "site,month,n\n" + "".join(f"x,{month},{month}\n" for month in range(1, 13))


def save(text, name="t.csv"):
    Path(name).write_text(text)


def long_file(keys, header="id,a"):
    return f"{header}\n" + "".join(f"{key},{'x' * 10_000}\n" for key in keys)


def test_numbers_that_would_not_sort_are_refused_with_advice_that_works(shell):
    save(MONTHS)
    assert "Give the key as site,month:2," in shell.fails("import t t.csv key=site,month", 2)
    assert shell("ls") == ""
    shell("import t t.csv key=site,month:2")
    assert shell.keys("read t start=x#01 end=x#03") == ["x#01", "x#02"]
    assert shell.keys("read t")[-1] == "x#12"


def test_names_in_another_case_and_numbers_with_a_point_make_the_same_keys(shell):
    save("Site,Month,n\nx,9.0,1\n")
    shell("import t t.csv key=site,month:2")
    assert shell.keys("read t") == ["x#09"]


def test_the_advice_has_the_widths_of_the_whole_file(shell):
    save(long_file([f"x,{number}" for number in [*range(500), 12345]], "site,n,a"))
    assert "site,n:5," in shell.fails("import t t.csv key=site,n", 2)


@pytest.mark.parametrize("values", [["-1", "2"], ["1.5", "10.5"]])
def test_numbers_that_zeros_cannot_sort_are_kept_as_text_on_request(shell, values):
    save("site,n,a\n" + "".join(f"x,{value},1\n" for value in values))
    assert "site,n:text," in shell.fails("import t t.csv key=site,n", 2)
    assert "takes whole numbers of up to 4" in shell.fails("import t t.csv key=site,n:4", 2)
    shell("import t t.csv key=site,n:text")
    assert shell.keys("read t") == [f"x#{value}" for value in values]


def test_parts_that_are_not_all_numbers_need_no_choice(shell):
    save("site,n,a\nx,1,1\nx,10,1\nx,b,1\n")
    assert shell.run("import t t.csv key=site,n").stderr == ""


def test_a_single_column_and_a_table_with_rows_only_warn(shell):
    save(MONTHS)
    assert "Give the key as month:2," in shell.run("import t t.csv key=month").stderr
    assert "warning: keys sort as text" in shell.run("import t t.csv key=site,month").stderr
    shell("createtable natural --key-order natural")
    assert shell.run("import natural t.csv key=site,month").stderr == ""


def test_later_imports_make_the_same_keys_or_none(shell):
    save(MONTHS)
    shell("import t t.csv key=site,month:2 key-delimiter=/")
    save("n,month,site\nnew,9,x\n")
    for key in ["", "key=site,month"]:
        shell(f"import t t.csv {key}")
        assert (shell("count t"), shell.newest("t")["x/09"]) == ("12\n", {"data:n": "new"})
    for key in ["site,month:3", "site,month,n"]:
        assert "keys are made of site,month:2" in shell.fails(f"import t t.csv key={key}", 2)


def test_a_part_that_holds_the_delimiter_is_a_bad_line(shell):
    save("a,b,n\nx#y,z,1\n")
    assert "line 2: a part of the key" in shell.fails("import t t.csv key=a,b", 2)


def test_the_parts_are_googles_row_key_schema():
    stored = KeyParts(["data", "day:3"], b"/").attributes(["data"])
    text = {"string_type": {"encoding": {"utf8_bytes": {}}}}
    assert Type.Struct.deserialize(stored[ROW_KEY_SCHEMA]) == Type.Struct(
        fields=[{"field_name": name, "type_": text} for name in ["data_", "day"]],
        encoding={"delimited_bytes": {"delimiter": b"/"}},
    )
    assert stored_parts(stored) == KeyParts(["data_", "day:3"], b"/")


def test_a_failed_import_leaves_no_part_of_a_new_table(shell):
    keys = [f"k{number:03}" for number in range(500)]
    save(long_file([*keys, keys[0]]))
    assert "--keep-partial" in shell.fails("import t t.csv", 2)
    assert (shell("ls"), shell.json("ls --deleted")) == ("", [])


def test_imports_side_by_side_all_reach_the_new_table(shell):
    for name in "ab":
        save(f"id,{name}:n\n{name},1\n", f"{name}.csv")
    with ostraca.open("data") as db, ThreadPoolExecutor() as pool:
        sources = [[Source(*find_inputs(f"{name}.csv"), Dialect())] for name in "ab"]
        list(pool.map(Import.run, [Import(db, "t", s, Rules(), ImportOptions()) for s in sources]))
    assert (shell("ls"), shell.newest("t")) == ("t\n", {"a": {"a:n": "1"}, "b": {"b:n": "1"}})


def test_a_dry_run_finds_what_an_import_would_and_writes_nothing(shell):
    save("id,a\nk,1\nl,2\n")
    assert "Would import 2 rows (2 cells) into the new" in shell("import t t.csv --dry-run")
    assert not Path("data").exists()
    shell("createtable t")
    assert "New families: data" in shell("import t t.csv --dry-run")
    assert shell("count t") == "0\n"
    assert "data" not in shell("ls t")
    save("id,a\nk,1\nk,2\n")
    assert "line 3" in shell.fails("import t t.csv --dry-run", 2)


def test_replaced_rows_lose_their_other_cells_once(shell):
    save("id,a,b\nj,1,1\nk,1,1\nl,1,1\n")
    shell("import t t.csv")
    save("id,at,a\nk,1,2\nl,1,\nk,2,3\n")
    shell("import t t.csv timestamp-column=at --replace-rows")
    values = {row["key"]: [cell["value"] for cell in row["cells"]] for row in shell.everything("t")}
    assert values == {"j": ["1", "1"], "k": ["3", "2"]}


def test_going_on_in_a_later_file_keeps_what_the_first_run_replaced(shell):
    shell("createtable t families=data")
    shell("set t k data:old=1")
    save("id,at,a\nk,1,first\n", "1.csv")
    save("id,at,a\nk,,second\n", "2.csv")
    line = "import t 1.csv 2.csv timestamp-column=at --replace-rows"
    assert "add --from-file 1.csv --from-line 3." in shell.fails(line, 2)
    save("id,at,a\nk,2,second\n", "2.csv")
    assert "1 row" in shell(f"{line} --from-file 1.csv --from-line 3")
    assert [cell["value"] for cell in shell.everything("t")[0]["cells"]] == ["second", "first"]
