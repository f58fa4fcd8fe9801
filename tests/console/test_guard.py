import ssl
from urllib.request import urlopen

import pytest

import ostraca
from ostraca.service.access.grants import ROOT, Grant
from ostraca.service.access.tokens import Token
from tests.support.tokens import issue

ROOT_ONLY = ["/nodes", "/requests", "/metrics", "/heat"]
OF_A_TABLE = ["/schema", "/rows", "/row", "/value", "/tablets", "/heat"]


def test_foreign_hosts_and_origins_are_refused(serve):
    served = serve(names=("db.example",))
    here = f"127.0.0.1:{served.console.port}"
    allowed = [
        {},
        {"Host": "localhost:9"},
        {"Host": "[::1]:9"},
        {"Host": "DB.example"},
        {"Origin": f"http://{here}"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"},
    ]
    refused = [
        {"Host": "evil.example"},
        {"Host": "127.0.0.1.evil.example"},
        {"Host": "localhost.evil.example:80"},
        {"Host": ""},
        {"Origin": "http://evil.example"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "image"},
    ]
    for path in ("/", "/metrics"):
        assert [served.get(path, **headers)[0] for headers in allowed] == [200] * len(allowed)
        assert [served.get(path, **headers)[0] for headers in refused] == [403] * len(refused)
    assert "default-src 'none'" in served.get("/")[2]["content-security-policy"]


def test_a_public_server_is_probed_under_any_name_but_shows_no_page(serve):
    served = serve(public=True)
    statuses = [served.get(path, Host="service")[0] for path in ("/healthz", "/metrics", "/")]
    assert statuses == [200, 200, 403]


def test_with_access_control_only_health_is_open(served, db):
    mine, other = db.create_table("mine", ["f"]), db.create_table("other", ["f"])
    root = f"Bearer {served.token('root', ROOT)}"
    reader = f"Bearer {served.token('reader', Grant('read', mine.path))}"
    assert served.get("/healthz")[0] == 200
    for path in ["/", *ROOT_ONLY, *OF_A_TABLE]:
        for proof in ("", "Bearer wrong", "Basic ???", "Basic \xe9"):
            status, _, headers = served.get(f"{path}?table={mine.path}", Authorization=proof)
            assert (status, headers["www-authenticate"][:5]) == (401, "Basic")
    for path in ROOT_ONLY:
        assert served.get(f"{path}?table={mine.path}", Authorization=reader)[0] == 403
        assert served.get(f"{path}?table={mine.path}", Authorization=root)[0] == 200
    for path in OF_A_TABLE:
        assert served.get(f"{path}?table={other.path}", Authorization=reader)[0] == 403
    assert served.get(f"/rows?table={mine.path}", Authorization=reader)[0] == 200
    served.server.server.authenticator.tokens.revoke("reader")
    served.server.server.authenticator.reload()
    assert served.get(f"/rows?table={mine.path}", Authorization=reader)[0] == 401


def test_a_monitor_reads_the_metrics_and_nothing_else(served, db):
    table = db.create_table("t", ["f"])
    served.token("root", ROOT)
    secret = issue(served.server, monitor=True)
    for path in {*ROOT_ONLY, *OF_A_TABLE}:
        status = served.get(f"{path}?table={table.path}", Authorization=f"Bearer {secret}")[0]
        assert status == (200 if path == "/metrics" else 403)
    with served.server.connect(token=secret) as monitor:
        assert monitor.tables() == []
        with pytest.raises(ostraca.PermissionDenied):
            monitor.delete_table("t")


def test_a_certificate_that_has_rights_needs_no_token(serve):
    served = serve("mutual")
    served.token("root", ROOT)
    authenticator, authority = served.server.server.authenticator, served.server.authority
    authenticator.tokens.add(
        Token(name="watcher", certificate="a.example", grants=(), monitor=True)
    )
    authenticator.reload()

    def get(name):
        context = ssl.create_default_context(cafile=authority.ca)
        context.load_cert_chain(*authority.issue(name))
        with urlopen(served.url("metrics"), context=context) as answer:
            return answer.status

    assert get("a.example") == 200
    with pytest.raises(OSError, match="401") as refused:
        get("b.example")
    refused.value.close()


def test_the_console_has_tls_when_grpc_does(serve):
    served = serve("tls")
    assert served.url().startswith("https://")
    assert served.get("/healthz")[:2] == (200, "ok\n")


def test_the_console_demands_a_client_certificate_when_grpc_does(serve):
    with pytest.raises((ssl.SSLError, ConnectionError)):
        serve("mutual").get("/")


def test_mistaken_addresses_are_explained(served, db):
    table = db.create_table("t", ["f"]).path
    for path, status, says in [
        (f"/rows?table={table}x", 404, "tx"),
        (f"/rows?table={table}&columns=g", 404, "family not found"),
        (f"/rows?table={table}&versions=0", 400, "versions"),
        (f"/rows?table={table}&show=g=hex", 400, "no family 'g'"),
        (f"/rows?table={table}&at=1900-01-01", 400, "before 1970"),
        (f"/rows?table={table}&site=a", 400, "key_order='url'"),
        (f"/row?table={table}", 400, "non-empty"),
        (f"/row?table={table}&key=k&skip=-1", 400, "whole number"),
        (f"/value?table={table}&key=k&column=f:", 404, "does not exist"),
        (f"/heat?table={table}&measure=start", 400, "measure is one of"),
    ]:
        answer = served.get(path)
        assert (answer[0], says in answer[1]) == (status, True), answer[1]


def test_a_token_for_an_authorized_view_is_shown_nothing_outside_it(served, db):
    table = db.create_table("t", ["f", "hidden_family"], splits=["hidden-split"])
    table.put("hidden-row", {"f:x": "hidden-value"})
    table.put("shown", {"f:x": "v", "f:hidden-column": "v", "hidden_family:x": "v"})
    table.create_authorized_view("v", row_prefixes="shown", columns="f:x")
    view = f"{table.path}/authorizedViews/v"
    served.token("root", ROOT)
    tenant = f"Bearer {served.token('tenant', Grant('read', view))}"
    for path in ["/", *OF_A_TABLE]:
        for name in (table.path, view):
            status, body, _ = served.get(f"{path}?table={name}&key=shown", Authorization=tenant)
            assert status < 500
            assert "hidden-" not in body.replace("visually-hidden", "")
            assert "hidden_" not in body
    assert served.get(f"/rows?table={table.path}", Authorization=tenant)[0] == 403
