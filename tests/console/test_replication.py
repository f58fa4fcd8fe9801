import ostraca
from tests.support.servers import serve_folder
from tests.support.waiting import eventually


def test_the_page_and_the_metrics_show_a_peers_lag_backlog_and_error(served, db, page, tmp_path):
    page.goto(served.url("replication"))
    assert "No table is replicated" in page.inner_text("main")
    table = db.create_table("orders", "f")
    with serve_folder(tmp_path / "other") as other, ostraca.connect(other.address) as there:
        db.replication.add("orders", there, names=("east", "west"))
        db.replication.wait("orders")
        there.replication.pause("orders")
        table.put("row", {"f:q": b"x" * 5000})
        eventually(
            lambda: (p := db.replication.status("orders").peers[0]).error and p.state == "ready"
        )
        page.reload()
        heads, own, peer = (row.inner_text().split() for row in page.locator("tr").all())
        metrics = served.get("/metrics")[1]
    assert heads[:3] == ["Site", "Address", "State"]
    assert own == ["east", "here", "ready", "primary"]
    assert peer[:3] + peer[4:7] == ["west", other.address, "ready", "s", "4.9", "KiB"]
    assert " ".join(peer[7:]) == "replication is paused at site west"
    labels = f'{{peer="west",table="{table.path}"}}'
    assert f"ostraca_replication_failing{labels} 1.0" in metrics
    assert f"ostraca_replication_backlog_bytes{labels} 50" in metrics
    assert f"ostraca_replication_lag_seconds{labels}" in metrics
