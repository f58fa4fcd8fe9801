import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ostraca
from ostraca.cli.arguments import parse_bytes
from ostraca.cli.printing import show_column, show_key, show_value


def test_lookup_prints_newest_values_and_counters_as_numbers(users):
    assert users("lookup users ada").splitlines() == [
        "ada",
        "  profile:city  1970-01-01T00:00:00.002000Z  Paris",
        "  profile:name  1970-01-01T00:00:00.001000Z  Ada",
        "  visits:total  1970-01-01T00:00:00.000000Z  5",
    ]


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ("", "ada alan grace"),
        ("prefix=a", "ada alan"),
        ("--prefix a", "ada alan"),
        ("start=al end=h", "alan grace"),
        ("regex=.*a.e", "grace"),
        ("count=1", "ada"),
        ("count=0", "ada alan grace"),
        ("reversed=true count=2", "grace alan"),
        ("reversed=false count=1", "ada"),
        ("columns=visits", "ada"),
        ("since=2500", "alan"),
        ("at=1970-01-01T01:00:00.001+01:00", "ada grace"),
    ],
)
def test_read_chooses_rows(users, options, keys):
    assert users.keys(f"read users {options}") == keys.split()


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ("columns=profile:city", ["Paris"]),
        ("columns=profile:city cells-per-column=all", ["Paris", "London"]),
        ("columns=profile:city at=1999", ["London"]),
        ("columns=profile:", ["Paris", "Ada"]),
        ("columns=name,visits", ["Ada", 5]),
        ("columns=profile:n.*", ["Ada"]),
        ("columns=profile:n.*,profile:city,visits", ["Paris", "Ada", 5]),
        ("columns=profile:n.*,profile:c.ty", ["Ada"]),
        ("columns=profile:n.*,profile:name,:.*e", ["Ada"]),
        ("columns=profile,profile:n.*", ["Paris", "Ada"]),
    ],
)
def test_lookup_chooses_cells(users, options, values):
    (row,) = users.json(f"lookup users ada {options}")
    assert [cell["value"] for cell in row["cells"]] == values


def test_each_row_is_printed_with_its_own_columns(users):
    users("set users b profile:x=1 timestamp=0")
    users("set users c profile:y=2 timestamp=0")
    users("set users d profile:y= timestamp=0")
    assert users("read users start=b end=e").split() == [
        *("b", "profile:x", "1970-01-01T00:00:00.000000Z", "1"),
        *("c", "profile:y", "1970-01-01T00:00:00.000000Z", "2"),
        *("d", "profile:y", "1970-01-01T00:00:00.000000Z"),
    ]


def test_count(users):
    assert users("count users prefix=a") == "2\n"
    assert users.json("count users") == [{"rows": 3}]


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("lookup users nobody", 3, "no row nobody"),
        ("read nothing", 3, "nothing"),
        ("read users columns=nope:x", 3, "profile, visits"),
        ("read users regex=(", 2, "("),
        ("read users at=2027-01-02", 2, "time zone"),
        ("read users at=soon", 2, "not a time"),
        ("read users cells-per-column=0", 2, "cells-per-column"),
        ("read users keys-only=maybe", 2, "true or false"),
        ("read users start=z end=a", 2, "before"),
        ("read users --data x --server y:1", 2, "choose one"),
    ],
)
def test_a_mistake_is_explained(users, line, code, words):
    assert words in users.fails(line, code)


def test_a_row_key_may_look_like_an_option(users):
    users("set users columns=x profile:name=odd")
    assert users.keys("lookup users columns=x") == ["columns=x"]


def test_a_read_creates_no_folder(shell, tmp_path):
    for line in ["ls", "read t", "count t", "lookup t k", "export t t.csv", "backup copy"]:
        assert "data" in shell.fails(line, 3)
    assert list(tmp_path.iterdir()) == []


@given(st.binary() | st.text(r" -@\x19=," + "\x1b\x9b\u202eé").map(str.encode))
def test_what_is_shown_is_printable_and_reads_back(data):
    for shown in show_key(data), show_value(data), show_column("f", data)[2:]:
        assert shown.isprintable()
        assert parse_bytes(shown) == data


def test_binary_data_can_be_pasted_back(users, tmp_path):
    key, column, value = b"-\x00\xff ", b"profile:a=b,\x1b[2J", b"\x9b\xc2\x9b\\x41 me@1"
    with ostraca.open(tmp_path / "data") as db:
        db.table("users").put(key, {column: value}, timestamp=1)
    shown_key, cell = users("read users count=1").splitlines()
    shown_column, _, shown_value = cell.split(None, 2)
    before = users(f"lookup users {shlex.quote(shown_key)} --json")
    assert before.strip().isprintable()
    users(f"deleterow users {shlex.quote(shown_key)}")
    users(shlex.join(["set", "users", shown_key, f"{shown_column}={shown_value}", "timestamp=1"]))
    assert users("read users count=1 --json") == before


def test_json_holds_no_control_codes(users):
    users(r"set users k 'profile:name=\x1b\x7f\xc2\x9b é'")
    assert users("lookup users k --json").strip().isprintable()
    assert users.newest("users")["k"] == {"profile:name": "\x1b\x7f\x9b é"}


def test_an_unknown_option_in_cbts_form_is_named_with_those_that_exist(users):
    said = users.fails("read users limit=1", 2)
    assert "read has no option limit=" in said
    assert "count=" in said


@pytest.mark.parametrize("line", ["--json ls", "--tls-ca=ca.pem ls"])
def test_an_option_before_the_command_is_told_its_place(shell, line):
    assert "Options go after it" in shell.fails(line, 2)


def test_help_is_also_a_command(shell):
    assert shell("help read") == shell("read --help")
    assert "Usage: ostraca [OPTIONS] COMMAND" in shell("help")


def test_a_key_that_starts_with_a_dash_can_be_given(users):
    users("set users -- -5 profile:name=Minus")
    assert "Minus" in users(r"lookup users '\x2d5'")


def test_a_mistyped_family_does_not_pass_for_an_empty_table(users):
    assert "no family 'profil'" in users.run("read users columns=profil").stderr
    meant = users.run("read users columns=:city")
    assert "Paris" in meant.stdout
    assert meant.stderr == ""


def test_commands_within_a_group_take_cbts_forms_too(users):
    (profile,) = users.json("profile set batch priority=low max-requests=5")
    assert (profile["priority"], profile["requests"]) == ("low", 5)


def test_values_are_shown_as_the_schema_says_unless_a_format_is_chosen(shell):
    shell("createtable t families=f,top:never:intmax")
    shell(r"set t k 'f:utf16=\x00t\x00e\x00x\x00t'")
    shell("addtocell t k top:n=1798892649178023000")

    def values(options=""):
        return [line.split(None, 2)[2] for line in shell(f"lookup t k {options}").splitlines()[1:]]

    assert values() == [r"\x00t\x00e\x00x\x00t", "1798892649178023000"]
    assert values("show-as=f:utf16=integer")[0] == str(0x0074006500780074)
    assert values("show-as=hex")[0].replace(" ", "").endswith("0074006500780074")
    assert "no family 'g'" in shell.run("lookup t k show-as=g=hex").stderr
