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
