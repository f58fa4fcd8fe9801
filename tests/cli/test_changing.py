import pytest

from ostraca.cli.gc_explanation import explain
from ostraca.model.gc import parse_policy, tightens


def test_createtable_takes_cbts_forms(shell):
    shell("createtable t 'families=a:maxage=1d||maxversions=2,b,c:never:intmax:hot' splits=g,p")
    shell("createfamily t d:maxversions=1")
    (table,) = shell.json("ls t")
    assert {name: tuple(it.values()) for name, it in table["families"].items()} == {
        "a": ("maxage=1d or maxversions=2", None, "default"),
        "b": ("never", None, "default"),
        "c": ("never", "max", "hot"),
        "d": ("maxversions=1", None, "default"),
    }
    assert shell("ls") == "t\n"
    assert "already exists" in shell.fails("createtable t", 4)


@pytest.mark.parametrize("line", ["a/b", "t families=a:maxage=1y", "t families=a,a"])
def test_a_bad_createtable_makes_no_folder(shell, tmp_path, line):
    shell.fails(f"createtable {line}", 2)
    assert list(tmp_path.iterdir()) == []


def test_set_keeps_an_at_sign_that_starts_no_timestamp(users):
    users("set users k profile:mail=a@b.example profile:sum=1=1 profile:=")
    assert users.newest("users")["k"] == {
        "profile:": "",
        "profile:mail": "a@b.example",
        "profile:sum": "1=1",
    }


def test_set_writes_all_cells_or_none(users):
    assert "nope" in users.fails("set users k profile:a=1 nope:b=2", 3)
    assert "FAMILY:QUALIFIER=VALUE" in users.fails("set users k profile:a=1 oops", 2)
    assert users("count users") == "3\n"


def test_set_refuses_an_expired_cell_unless_told(users):
    users("createfamily users brief:maxage=1h")
    assert "--allow-expired" in users.fails("set users k brief:a=1@1700000000000000", 2)
    users("set users k brief:a=1@1700000000000000 --allow-expired")


def test_addtocell_keeps_a_running_total(users):
    users("addtocell users ada visits:total=-7")
    assert users.newest("users")["ada"]["visits:total"] == -2
    assert "whole number" in users.fails("addtocell users ada visits:total=1.5", 2)


def test_deletes_within_a_row_do_not_ask(users):
    users("deletecolumn users ada profile city")
    users("deleterow users alan")
    assert users.newest("users") == {
        "ada": {"profile:name": "Ada", "visits:total": 5},
        "grace": {"profile:name": "Grace"},
    }


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("deleteprefix users a", ["grace"]),
        ("deleteallrows users", []),
        ("deletefamily users profile", ["ada"]),
        ("setgcpolicy users profile maxage=1d", ["ada"]),
    ],
)
def test_wider_deletes_need_consent(users, line, left):
    before = users.everything("users")
    assert "--yes" in users.fails(line, 1, input="y\n")
    assert users.everything("users") == before
    users(f"{line} --yes")
    assert users.keys("read users") == left


def test_an_empty_prefix_deletes_nothing(users):
    assert "deleteallrows" in users.fails("deleteprefix users '' --yes", 2)


def test_a_deleted_table_comes_back_protected(users):
    before = users.everything("users")
    users.fails("deletetable users", 1)
    users("deletetable users -y")
    assert users("ls") == ""
    users("undeletetable users")
    assert users.everything("users") == before
    assert "protection" in users.fails("deletetable users -y", 1)
    users("updatetable users deletion-protection=false")
    users("deletetable users -y --purge")
    users.fails("undeletetable users", 3)


def test_a_table_is_found_again_behind_a_deleted_namesake(users):
    before = users("read users")
    users("deletetable users -y")
    users("createtable users")
    users("deletetable users -y")
    assert len(users("ls --deleted --json").splitlines()) == 2
    assert "undeletetable users --as NAME" in users("undeletetable users")
    assert "Still deleted" not in users("undeletetable users as=found")
    users.fails("renametable found users", 4)
    users("renametable users empty")
    users("renametable found users")
    assert users("read users") == before


def test_only_a_tighter_rule_asks_and_it_is_explained_first(users):
    users("setgcpolicy users profile maxversions=5")
    said = users.fails("setgcpolicy users profile maxversions=1", 1)
    assert "currently drops all but the newest 5 versions" in said
    assert "new rule drops all but the newest version" in said


@pytest.mark.parametrize(
    ("old", "new", "tighter"),
    [
        ("never", "maxversions=9", True),
        ("maxversions=9", "never", False),
        ("maxage=2d", "maxage=1d", True),
        ("maxage=1d", "maxage=1d and maxversions=1", False),
        ("maxage=1d", "maxage=1d or maxversions=99", True),
        ("maxage=1d and maxversions=1", "maxage=1d", True),
    ],
)
def test_which_rules_are_tighter(old, new, tighter):
    assert tightens(parse_policy(old), parse_policy(new)) is tighter


def test_a_rule_in_words():
    assert explain(parse_policy("maxage=30d and maxversions=1")) == (
        "drops cells older than 30 days, except the newest version of each column"
    )


def test_compact_keeps_the_rows(users):
    before = users.everything("users")
    assert users("compact users").startswith("Compacted 'users' from")
    assert users.everything("users") == before


@pytest.mark.parametrize("value", ["react@18", "x@0", "x@-1", "x@1798761600", f"x@{'9' * 20}"])
def test_a_value_that_may_or_may_not_end_in_a_timestamp_is_refused(users, value):
    text = value.replace("@", r"\x40")
    assert text in users.fails(f"set users k profile:pkg={value}", 2)
    users.fails("lookup users k", 3)
    users(f"set users k 'profile:pkg={text}'")
    assert f'"value":"{value}"' in users("lookup users k --json")


def test_a_value_may_end_in_a_date_in_microseconds(users):
    users("set users k profile:a=me@home@1798761600000000 profile:b=react@18.2")
    assert "2027-01-01T00:00:00.000000Z  me@home\n" in users("lookup users k")
    assert "react@18.2\n" in users("lookup users k")


@pytest.mark.parametrize(
    "line",
    [
        "set users ada profile:name=x timestamp=1798761600",
        "set users ada profile:name=x timestamp=1798761600s",
        "addtocell users ada visits:total=1@1798761600",
        "addtocell users ada visits:total=1 timestamp=1798761600000",
        "read users at=1798761600",
        "count users since=1798761600000000000",
        "restore copies --at 1798761600",
    ],
)
def test_a_time_in_another_unit_is_refused(users, line):
    assert "microseconds" in users.fails(line, 2)


@pytest.mark.parametrize(
    "line", ["createtable t --data :memory:", "createtable t --data ''", "backup 127.0.0.1:8086"]
)
def test_no_folder_is_named_after_what_is_not_one(users, tmp_path, line):
    assert "not a folder" in users.fails(line, 2)
    assert [it.name for it in tmp_path.iterdir()] == ["data"]
