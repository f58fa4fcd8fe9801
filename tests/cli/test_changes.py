import pytest


@pytest.fixture
def accident(users):
    """The commit time at which every row began to be deleted."""
    users("updatetable users --restorable 1d")
    users("addtocell users ada visits:total=2")
    users("set users bob profile:name=Bob timestamp=1000")
    before = users.everything("users")
    users("deleteallrows users --yes")
    return users.json("changes users")[2]["committed"], before


def test_changes_are_printed_in_order_and_resume_after_a_token(users, accident):
    added, put, *deleted = users.json("changes users")
    assert (added["mutations"][0]["action"], added["mutations"][0]["value"]) == ("add", 2)
    cell = {"family": "profile", "qualifier": "name", "timestamp": 1000, "value": "Bob"}
    assert put["mutations"] == [{"action": "set", **cell}]
    assert [each["key"] for each in deleted] == ["ada", "alan", "bob", "grace"]
    assert users.json(f"changes users --after {put['token']}") == deleted
    assert users.json(f"changes users --follow --until {put['committed']}") == [added, put]
    assert users.json("changes users --prefix b") == [put, deleted[2]]


def test_a_table_is_restored_to_just_before_an_accident(users, accident):
    moment, before = accident
    users(f"restore --table users --at {moment} --as whole")
    assert users.everything("whole") == before
    users(f"restore --table users --at {moment} --into users --prefix a --yes")
    assert users.everything("users") == before[:2]
    assert users("ls") == "users\nwhole\n"


def test_a_moment_that_cannot_be_reached_is_refused_with_the_reason(users):
    restore = "restore --table users --at 1h --as old"
    assert "no restorable change stream" in users.run(restore).stderr
    users("updatetable users --restorable 1d")
    assert "can be restored to" in users.run(restore).stderr
    assert "one of --as and --into" in users.run("restore --table users --at 1h").stderr


def test_a_stream_is_discarded_only_with_consent(users, accident):
    assert users.run("updatetable users --change-stream off").exit_code
    users("updatetable users --restorable off --yes")
    assert len(users.json("changes users")) == 6
    users("updatetable users --change-stream off --yes")
    assert "has no change stream" in users.run("changes users").stderr
