"""`restore` into a live table, and into another instance."""

import pytest

import ostraca


@pytest.fixture
def backed_up(users):
    users("backup copy")
    return users.everything("users")


def test_only_the_wanted_rows_come_back_and_a_repeat_adds_nothing(users, backed_up):
    users("deleteallrows users --yes")
    for _ in range(2):
        assert "Restored 2 rows" in users("restore copy --into users --prefix a --yes")
        assert users.everything("users") == backed_up[:2]


def test_newer_cells_stay_unless_the_rows_are_replaced(users, backed_up):
    users("set users alan profile:name=Mistake profile:extra=x")
    users("set users albert profile:name=Albert")
    users("restore copy --into users --start al --end g --yes")
    assert users.newest("users")["alan"]["profile:name"] == "Mistake"
    users("restore copy --into users --start al --end g --replace --yes")
    assert [row for row in users.everything("users") if row["key"] != "albert"] == backed_up
    assert "albert" in users.keys("read users")


@pytest.mark.parametrize("order", ["bytewise", "descending", "natural"])
def test_bounds_mean_what_they_do_in_a_scan(shell, order):
    with ostraca.open("data") as db:
        table = db.create_table("t", ["f"], key_order=order, splits=["k15", "k3"])
        db.create_table("u", ["f"], key_order=order)
        with table.batch() as batch:
            for number in range(40):
                batch.put(f"k{number}", {"f:": "v"})
    shell("backup copy t")
    start, end = ("k30", "k12") if order == "descending" else ("k12", "k30")
    for wanted in ("prefix=k1", f"start={start} end={end}"):
        shell("deleteallrows u --yes")
        shell(f"restore copy --into u --yes {' '.join(f'--{it}' for it in wanted.split())}")
        assert shell.keys("read u") == shell.keys(f"read t {wanted}") != []


def test_nothing_is_written_without_consent_or_into_a_table_that_does_not_fit(users, backed_up):
    users("createtable other families=profile")
    assert "'visits'" in users.run("restore copy --into other --yes").stderr
    users("deleteallrows users --yes")
    assert "3 rows" in users.run("restore copy --into users").stderr
    assert "--into" in users.run("restore copy --prefix a").stderr
    assert users.everything("users") == users.everything("other") == []


def test_an_instance_is_restored_under_another_name(users, backed_up):
    users("createtable second families=f")
    users("backup copy")
    users("restore copy --as-instance staging")
    assert users.everything("users --instance staging") == backed_up
    assert users("ls --instance staging").split() == ["second", "users"]
    users("backup copy")
    assert "several instances" in users.run("restore copy --as-instance third").stderr


def test_deleteprefix_counts_before_it_asks(users):
    assert "deletes 2 rows of 'users'" in users.run("deleteprefix users a").stderr
    assert len(users.keys("read users")) == 3
