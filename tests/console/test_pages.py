"""The console, as Chromium shows it."""

from pathlib import Path

import pytest

import ostraca
from ostraca.service.access.grants import ROOT, Grant
from tests.support.clusters import eventually

HOSTILE = "\"'><script>document.title='x'</script><img src=//evil.example/>&amp;{{7*7}}"


@pytest.fixture
def table(db):
    families = {"f": "maxversions=5", "sums": ostraca.Family(aggregate="sum")}
    table = db.create_table("notes", families, key_order="natural", splits=["row20"])
    with table.batch() as batch:
        for number in range(40):
            batch.put(f"row{number}", {"f:v": "old"}, timestamp=1_000_000)
            batch.put(f"row{number}", {"f:v": "new"}, timestamp=ostraca.Micros(3_600_000_000))
    return table


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()
    page.wait_for_load_state()


def search(page, **fields):
    for name, value in fields.items():
        field = page.locator(f"[name={name}]")
        field.select_option(value) if name == "versions" else field.fill(value)
    with page.expect_navigation():
        page.get_by_role("button", name="Show").click()


def texts(page, selector):
    return [text.strip() for text in page.locator(selector).all_text_contents()]


def test_tables_lead_to_their_schema_and_tablets(page, served, table):
    page.goto(served.url())
    follow(page, "notes")
    follow(page, "Schema")
    assert texts(page, "td")[:4] == ["f", "maxversions=5", "bytes", "default"]
    assert "sum of integers" in texts(page, "td")
    follow(page, "Tablets")
    assert texts(page, "table >> nth=0 >> td:nth-child(2)") == ["row20", "the end"]
    follow(page, "Nodes")
    assert texts(page, "td")[:2] == [served.server.address, "2"]
    follow(page, "Requests")
    assert any("Write" in text for text in texts(page, "td code"))


def test_rows_are_paged_and_searched_by_prefix_version_and_time(page, served, table):
    page.goto(served.url(f"rows?table={table.path}"))
    keys = texts(page, ".cells th")
    follow(page, "Next")
    assert keys + texts(page, ".cells th") == [f"row{number}" for number in range(40)]
    search(page, prefix="row39")
    assert texts(page, ".value") == ["new"]
    search(page, versions="all")
    assert texts(page, ".value") == ["new", "old"]
    search(page, at="1970-01-01 00:59")
    assert texts(page, ".value") == ["old"]
    search(page, at="yesterday")
    assert "not a time" in page.get_by_role("alert").inner_text()


def test_markup_in_any_name_or_cell_is_shown_as_text(page, served):
    with served.server.connect(instance="<b>bold") as db:
        table = db.create_table("t", ["f"], splits=[HOSTILE])
        table.put(HOSTILE, {f"f:{HOSTILE}": HOSTILE})
    page.goto(served.url())
    assert "<b>bold" in page.inner_text("table")
    follow(page, "t")
    follow(page, HOSTILE)
    assert texts(page, ".cells th, .column, .value") == [HOSTILE, f"f:{HOSTILE}", HOSTILE]
    assert page.input_value("[name=key]") == HOSTILE
    for tab in ("Tablets", "Heat map", "Rows"):
        follow(page, tab)
        assert page.locator("main script, main img, main b").count() == 0


def test_a_wide_row_with_a_binary_key_is_paged_and_a_large_value_downloaded(page, served, table):
    large = bytes(range(256)) * 100
    table.put(b"\0\xff", {f"f:{n:03}": "x" for n in range(150)} | {b"f:\xfe": large})
    page.goto(served.url(f"rows?table={table.path}"))
    follow(page, r"\x00\xff")
    assert page.locator(".value").count() == 100
    follow(page, "Next")
    assert page.locator(".value").count() == 51
    with page.expect_download() as download:
        page.get_by_title("Download the value").click()
    assert Path(download.value.path()).read_bytes() == large


def test_the_heat_map_is_brightest_at_the_hot_row(page, served, table):
    def hottest():
        for number in range(200):
            table.get("row33" if number % 4 else f"row{number // 5}", "f:v")
        page.goto(served.url(f"heat?table={table.path}&measure=reads"))
        titles = texts(page, "figure > svg .s9 title")
        return titles and all("from row3" in title for title in titles)

    eventually(hottest)
    page.locator("figure > svg .s9").last.click()
    page.wait_for_url(lambda url: "/rows?" in url)
    assert "row33" in texts(page, ".cells th")


def test_a_token_given_as_the_password_sees_only_what_it_may(browser, served, db, table):
    table.add("row1", "sums:secret", 1)
    db.create_table("hidden", ["f"])
    served.token("root", ROOT)
    login = {"username": "", "password": served.token("reader", Grant("read", table.path, "f"))}
    with browser.new_context(http_credentials=login) as context:
        page = context.new_page()
        page.goto(served.url())
        assert texts(page, "a.strong, nav a") == ["Tables", "notes"]
        follow(page, "notes")
        for tab in ("Rows", "Schema", "Tablets"):
            follow(page, tab)
            assert not {"sums", "secret"} & set(page.inner_text("main").replace(":", " ").split())
        assert "row20" not in page.content()
