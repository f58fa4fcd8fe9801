def test_commands_go_through_an_authorized_view(users):
    users("authview create users v --row-prefix a --column profile:name --column visits")
    assert users.json("authview list users")[0]["columns"] == ["profile:name", "visits"]
    assert "profile:name visits" in users("authview list users")
    users("set users/v ann profile:name=Ann")
    assert "outside the Authorized View" in users.run("set users/v bob profile:name=Bob").stderr
    assert users.keys("read users/v") == ["ada", "alan", "ann"]
    assert "Paris" not in users("lookup users/v ada")
    assert "grace" not in users("cbt read users authorized-view=v")
    users("token create operator --root")
    users("token create tenant --read users/v")
    assert "users/v" in users("token list")
    users("authview delete users v --yes")
    assert users.json("authview list users") == []


def test_each_command_finds_views_and_indexes_up_to_date(users):
    users("index create by_visits users visits:total")
    users("""view create n "SELECT LENGTH(_key) AS size, COUNT(*) AS n FROM users GROUP BY 1" """)
    users("addtocell users bob visits:total=2")
    assert [row["key"] for row in users.json("index lookup by_visits")] == ["bob", "ada"]
    assert users("index lookup by_visits 5").startswith("ada\n")
    assert "whole number" in users.fails("index lookup by_visits five", 2)
    assert users("sql 'SELECT n FROM n WHERE size = 3' --format csv") == "n\n2\n"
    assert [(v["name"], v["lag"]) for v in users.json("view list")] == [("by_visits", 0), ("n", 0)]
    users("view wait n")
    users("view delete n --yes")
    assert users("view list").split()[-4:] == ["users", "0.0s", "following", "0"]
