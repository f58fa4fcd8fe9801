import pytest

import ostraca


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        (":memory:", "TemporaryDirectory"),
        ("file::memory:?cache=shared", "TemporaryDirectory"),
        ("127.0.0.1:8086", "connect"),
        ("127.0.0.1", "connect"),
        ("localhost:8086/", "connect"),
        (":8086", "connect"),
        ("[::1]:8086", "connect"),
        ("a:8086,b:8086", "connect"),
        ("grpc://localhost:8086", "URL"),
        ("s3://bucket/data", "URL"),
        ("file:///data", "URL"),
        ("", "empty"),
    ],
)
def test_a_name_that_is_not_meant_as_a_folder_makes_none(tmp_path, monkeypatch, name, advice):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ostraca.InvalidArgument, match=advice):
        ostraca.open(name)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_of_such_a_name_is_made_by_its_full_path_and_then_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ostraca.open(tmp_path / ":memory:") as db:
        db.create_table("t")
    with ostraca.open(":memory:") as db:
        assert db.tables() == ["t"]
    ostraca.open("run-2027-01-02T10:30").close()
