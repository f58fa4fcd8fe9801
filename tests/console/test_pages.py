"""The console, as Chromium shows it."""

import re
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
    search(page, at="now")
    assert texts(page, ".value") == ["new", "old"]


def test_a_mistake_leaves_the_form_as_it_was_typed(page, served, table):
    for path, mistake, says in [
        ("rows?prefix=row3&", {"at": "yesterday"}, "not a time"),
        ("rows?prefix=row3&", {"columns": "g"}, "family not found"),
        ("rows?start=row3&", {"last": "row2"}, "comes after"),
        ("row?key=row3&", {"show": "f=octal"}, "text, hex or integer"),
    ]:
        page.goto(served.url(f"{path}table={table.path}"))
        search(page, **mistake)
        assert says in page.get_by_role("alert").inner_text()
        typed = {field.input_value() for field in page.locator("input").all()}
        assert {"row3", *mistake.values()} <= typed


def test_rows_are_paged_both_ways_from_a_first_key_to_a_last(page, served, table):
    page.goto(served.url(f"rows?table={table.path}"))
    search(page, start="row7", last="row35")
    first = texts(page, ".cells th")
    follow(page, "Next")
    assert first + texts(page, ".cells th") == [f"row{number}" for number in range(7, 36)]
    assert texts(page, ".paging a") == ["First", "Previous"]
    follow(page, "Previous")
    assert texts(page, ".cells th") == first
    assert texts(page, ".paging a") == ["Next"]


def test_values_follow_the_schema_until_a_format_is_chosen(page, served, db):
    table = db.create_table("t", {"f": None, "m": ostraca.Family(aggregate="max")})
    table.put("k", {"f:a,b": "name".encode("utf-16-be")})
    table.add("k", "m:at", 1798892649178023000)
    page.goto(served.url(f"rows?table={table.path}"))
    assert texts(page, ".value") == [r"\x00n\x00a\x00m\x00e", "1798892649178023000"]
    follow(page, "hex")
    assert texts(page, ".value") == ["00 6e 00 61 00 6d 00 65", "1798892649178023000"]
    follow(page, "integer")
    follow(page, "k")
    assert texts(page, ".value")[0] == str(0x6E0061006D0065)


def test_different_keys_and_values_never_look_the_same(page, served, db):
    names = ["a", "a ", " a", "a b", "a  b", *("x" * 250 + d + "x" * 250 for d in "12")]
    table = db.create_table("t", ["f"], splits=names)
    for name in names:
        table.put(name, {f"f:{name}": name[:9]})
    page.goto(served.url(f"rows?table={table.path}"))
    for selector, different in [(".cells th", 7), (".column", 7), (".value", 6)]:
        assert len({t.strip() for t in page.locator(selector).all_inner_texts()}) == different
    follow(page, "Tablets")
    assert len(set(page.locator("table >> nth=0 >> code").all_inner_texts())) == 7


def test_a_row_too_large_to_read_whole_is_opened(page, served, db):
    table = db.create_table("t", ["f"])
    for version in range(55):
        table.put("big", {"f:v": b"%02d" % version * (5 << 19)})
    for path in ("rows?versions=all&", "row?key=big&"):
        page.goto(served.url(f"{path}table={table.path}"))
        assert texts(page, ".value")[0].startswith("5454")
    assert page.locator(".value").count() == 55
    with page.expect_download() as download:
        page.get_by_title("Download the value").last.click()
    assert Path(download.value.path()).read_bytes() == b"00" * (5 << 19)


def test_a_value_under_a_long_qualifier_is_downloaded(page, served, table):
    stem = b"f:" + b"\xff" * 16_000
    table.put("k", {stem + b"1": "1" * 3000, stem + b"2": "2" * 3000})
    page.goto(served.url(f"row?table={table.path}&key=k"))
    with page.expect_download() as download:
        page.get_by_title("Download the value").last.click()
    assert Path(download.value.path()).read_bytes() == b"2" * 3000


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


def test_the_brightest_cell_of_the_heat_map_leads_to_the_hot_row(page, served, table):
    def hottest():
        for number in range(40):
            table.rows(["row33", f"row{number}"])
        page.goto(served.url(f"heat?table={table.path}&measure=reads"))
        titles = texts(page, ".map a:has(.s9) title")
        return titles and all(title.endswith("on row33") for title in titles)

    eventually(hottest)
    page.locator(".map .s9").last.click()
    page.wait_for_url(lambda url: "/rows?" in url)
    assert texts(page, ".cells th") == ["row33"]
    assert (page.input_value("[name=start]"), page.input_value("[name=last]")) == ("row33",) * 2


def test_the_heat_map_claims_nothing_about_the_time_before_the_server_started(page, served, db):
    page.goto(served.url(f"heat?table={db.create_table('idle', ['f']).path}"))
    assert "when the server started" in page.inner_text(".empty")


def test_on_a_phone_the_heat_maps_labels_are_readable_and_differ(page, served, db):
    table, keys = db.create_table("t", ["f"]), [f"{'p' * 108}{n:02}" for n in range(100)]
    page.set_viewport_size({"width": 360, "height": 740})

    def labels():
        table.rows(keys)
        page.goto(served.url(f"heat?table={table.path}"))
        return len(set(texts(page, ".keys li"))) >= 10

    eventually(labels)
    assert page.locator(".keys li").first.evaluate("li => getComputedStyle(li).fontSize") == "12px"
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_older_versions_have_the_contrast_that_text_needs(page, served, table, scheme):
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    page.emulate_media(color_scheme=scheme)
    page.goto(served.url(f"row?table={table.path}&key=row1"))
    ground = luminance(page.locator(".card").evaluate("e => getComputedStyle(e).backgroundColor"))
    for cell in page.locator(".older :is(.column, .value, .time)").all():
        style = cell.evaluate("e => [getComputedStyle(e).color, getComputedStyle(e).opacity]")
        darker, lighter = sorted([ground, luminance(style[0])])
        assert (lighter / darker >= 4.5, style[1]) == (True, "1")


def test_a_token_that_may_only_write_reaches_the_schema(browser, served, table):
    served.token("root", ROOT)
    login = {"username": "", "password": served.token("writer", Grant("write", table.path))}
    with browser.new_context(http_credentials=login) as context:
        page = context.new_page()
        page.goto(served.url())
        follow(page, "notes")
        assert "maxversions=5" in texts(page, "td")
        follow(page, "Rows")
        assert "no read right" in page.get_by_role("alert").inner_text()
        assert "Schema" in texts(page, ".tabs a")


def test_a_token_given_as_the_password_sees_only_what_it_may(browser, served, db, table):
    table.add("row1", "sums:secret", 1)
    db.create_table("hidden", ["f"])
    served.token("root", ROOT)
    login = {"username": "", "password": served.token("reader", Grant("read", table.path, "f"))}
    with browser.new_context(http_credentials=login) as context:
        page = context.new_page()
        page.goto(served.url())
        assert texts(page, "a.strong, nav a") == ["Tables", "Query", "notes"]
        assert "0 B" not in page.inner_text("main")
        follow(page, "notes")
        for tab in ("Rows", "Schema", "Tablets"):
            follow(page, tab)
            assert not {"sums", "secret"} & set(page.inner_text("main").replace(":", " ").split())
        assert "row20" not in page.content()
