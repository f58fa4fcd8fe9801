"""The query page."""

from urllib.parse import quote

import pytest

from ostraca.service.access.grants import ROOT, Grant

HOSTILE = "</textarea><script>document.title='x'</script>"


@pytest.fixture
def table(db):
    table = db.create_table("notes", ["f", "secret"])
    with table.batch() as batch:
        for number in range(250):
            batch.put(f"row{number:03}", {"f:v": HOSTILE, "secret:s": "hidden"})
    return table


def submit(page, query, button):
    page.locator("textarea").fill(query)
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()


def test_a_query_shows_its_rows_its_plan_or_its_fault(served, table, page):
    page.goto(served.url("query"))
    query = f"SELECT _key, f['v'] AS v, f['w'] AS w FROM notes WHERE _key > 'r' -- {HOSTILE}"
    submit(page, query, "Run")
    assert page.locator("tbody tr").first.locator("td").all_text_contents() == [
        "row000",
        HOSTILE,
        "NULL",
    ]
    assert "The first 200 rows" in page.locator("main").inner_text()
    assert page.locator("textarea").input_value() == query
    submit(page, query, "Show the plan")
    assert 'keys: from b"r\\x00"' in page.locator("pre").inner_text()
    submit(page, "SELECT nope FROM notes", "Run")
    assert page.get_by_role("alert").inner_text() == "Unrecognized name: nope [at 1:8]"


def test_a_query_sees_only_what_its_token_may_read(served, table):
    served.token("root", ROOT)
    secret = served.token("reader", Grant("read", table.path, "f"))
    status, body, _ = served.get(
        f"/query?q={quote('FROM notes')}", authorization=f"Bearer {secret}"
    )
    assert status == 200
    assert "row000" in body
    assert "hidden" not in body
