import stat
from pathlib import Path

import psutil
import pytest

import ostraca
from ostraca.server.startup import check_tokens, check_transport
from ostraca.service.access.tokens import StoredTokens
from tests.support.servers import Authority, serve_folder, serve_process
from tests.support.tokens import issue


@pytest.fixture(params=["folder", "server"])
def operator(request, shell, tmp_path, monkeypatch):
    """A shell whose commands use the first root token."""
    monkeypatch.delenv("OSTRACA_TOKEN", raising=False)
    if request.param == "folder":
        shell("token create operator --root --output operator.token")
        yield shell
        return
    with serve_folder(tmp_path, "tls") as running:
        monkeypatch.delenv("OSTRACA_DATA")
        monkeypatch.setenv("OSTRACA_SERVER", running.address)
        monkeypatch.setenv("OSTRACA_TLS_CA", str(running.authority.ca))
        shell("token create operator --root --output operator.token")
        assert "needs a token" in shell.fails("ls", 8)
        monkeypatch.setenv("OSTRACA_TOKEN_FILE", "operator.token")
        yield shell


def test_tokens_are_listed_with_their_rights_and_revoked(operator):
    secret = operator("token create app --read t:f --write '*' --expires 1d --profile batch")
    listing = operator("token list")
    assert "--read t:f --write * --profile batch" in listing
    assert secret.strip() not in listing
    app, _ = operator.json("token list")
    assert app["expires"] - app["created"] == 86_400_000_000
    assert "already exists" in operator.fails("token create app --root --output new.token", 4)
    assert not Path("new.token").exists()
    assert secret.strip() not in operator.fails(f"token revoke {secret}", 3)
    operator("token revoke app")
    assert [token["name"] for token in operator.json("token list")] == ["operator"]


def test_access_control_goes_off_only_on_purpose(operator):
    operator("token create temporary --root --expires 1h")
    assert "last root token" in operator.fails("token revoke operator", 1)
    assert "--yes" in operator.fails("token disable", 1)
    operator("token disable --yes")
    assert operator.json("token list") == []
    assert "first token" in operator.fails("token create reader --read '*'", 1)


def test_a_secret_s_file_is_private_and_never_overwritten(operator):
    before = Path("operator.token").read_text()
    assert stat.S_IMODE(Path("operator.token").stat().st_mode) == 0o600
    assert "operator.token" in operator.fails("token create b --root --output operator.token", 1)
    assert Path("operator.token").read_text() == before
    assert len(operator.json("token list")) == 1


@pytest.mark.parametrize(
    "options", ["", "--read t:", "--root --read t", "--read t --expires soon", "--read a/b/c"]
)
def test_a_doubtful_token_is_not_made(shell, options):
    shell.fails(f"token create app {options}", 2)
    assert not Path("data").exists()


def test_profiles_are_set_listed_and_deleted(operator):
    operator("createtable t families=f")
    operator("profile set batch --priority low --max-bytes 1MiB")
    operator("profile set batch --max-requests 500 --share 12.5%")
    assert operator.json("profile list")[0] == {
        "profile": "batch", "priority": "low", "share": 0.125, "requests": 500, "bytes": 1 << 20,
    }  # fmt: skip
    assert "not a share" in operator.fails("profile set batch --share 50", 2)
    operator.fails("profile set batch --share 95%", 2)
    operator.fails("profile set batch --max-requests -1", 2)
    operator("profile delete batch --yes")
    assert [each["profile"] for each in operator.json("profile list")] == ["default"]


def test_only_a_table_s_admin_can_back_it_up_and_restore_it(shell, tmp_path, monkeypatch):
    with serve_folder(tmp_path) as running:
        ostraca.Database(running.host).create_table("t", ["a", "b"]).put("r", {"b:": "hidden"})
        issue(running, "root")
        monkeypatch.delenv("OSTRACA_DATA")
        monkeypatch.setenv("OSTRACA_SERVER", running.address)
        monkeypatch.setenv("OSTRACA_TOKEN", issue(running, "admin t:a"))
        assert "admin right" in shell.fails("backup saved t", 8)
        monkeypatch.setenv("OSTRACA_TOKEN", issue(running, "admin t", "admin copy"))
        shell("backup saved t")
        shell.fails("restore saved t --as other", 8)
        shell("restore saved t --as copy")
        assert shell.newest("copy") == {"r": {"b:": "hidden"}}


def test_a_table_reserves_cache_memory(shell):
    shell("createtable t families=f")
    shell("updatetable t --cache-reservation 2MiB")
    with ostraca.open("data") as db:
        assert db.table("t").cache_reservation == 2 << 20


def test_a_folder_s_tokens_outlast_the_option_that_made_them_and_stay_secret(shell, tmp_path):
    authority, log = Authority(tmp_path / "pem"), tmp_path / "log"
    with log.open("wb") as stderr:
        first = ("--data", "data", "--root-token-file", "root.token")
        with serve_process(*first, authority=authority, stderr=stderr) as running:
            secret = Path("root.token").read_text().strip()
            with running.connect(token_file="root.token") as db:
                db.create_table("t", ["f"])
            server = psutil.Process(running.process.pid)
            arguments = [each.cmdline() for each in (server, *server.children())]
        with serve_process("--data", "data", "--no-auth", stderr=stderr) as running:
            with running.connect(token=f"{secret}x") as db, pytest.raises(ostraca.Unauthenticated):
                db.tables()
            with running.connect(token=secret) as db:
                assert db.tables() == ["t"]
    assert secret not in repr(arguments)
    for file in (log, *Path("data").rglob("*")):
        assert file.is_dir() or secret.encode() not in file.read_bytes()


def test_other_machines_are_served_only_with_tls_and_tokens_or_client_certificates(tmp_path):
    authority = Authority(tmp_path)
    assert not check_transport("127.0.0.1", None)
    with pytest.raises(ostraca.InvalidArgument, match="--no-auth"):
        check_transport("0.0.0.0", None)
    assert check_transport("0.0.0.0", authority.server_tls())
    assert not check_transport("0.0.0.0", authority.server_tls(mutual=True))
    with ostraca.open(tmp_path / "data") as db, pytest.raises(ValueError, match="no tokens"):
        check_tokens(db._backend.catalog, db._backend.world, None, needed=True)


def test_a_root_token_file_replaces_a_lost_one_unless_it_could_be_guessed(tmp_path):
    with ostraca.open(tmp_path / "data") as db:
        host, digests = db._backend, []
        for name in ("first", "first", "second"):
            check_tokens(host.catalog, host.world, tmp_path / name, needed=True)
            digests += [token.digest for token in StoredTokens(host.catalog).all()]
        assert digests[0] == digests[1] != digests[2]
        (tmp_path / "weak").write_text("password")
        with pytest.raises(ostraca.InvalidArgument, match="guessed"):
            check_tokens(host.catalog, host.world, tmp_path / "weak", needed=True)
