"""Builds the Bigtable paper's webtable, and shows what it is good for."""

import shlex
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

from ostraca.api.table import Table
from ostraca.cli.parameters import Argument
from ostraca.cli.printing import counted, print_table, show_key, show_size, show_value
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import progress
from ostraca.integrations.webtable.crawl import create_webtable, store_page
from ostraca.integrations.webtable.pages import SITE, folder_pages, pydoc_pages
from ostraca.model.errors import AlreadyExists
from ostraca.model.filters import StripValue

_TABLE = "webtable"
_SHOWN = 5
_DAY = timedelta(days=1)
_RECRAWLS = 3


@with_target
def demo(
    target: Target,
    pages: Annotated[
        Path | None,
        Argument(
            metavar="[PAGES]",
            help="A folder of HTML files. By default, Python's own reference pages.",
        ),
    ] = None,
) -> None:
    """Build a table of web pages and their links, and query it.

    The table is thrown away afterwards, unless --data or --server says where to keep it.

    Examples:
      ostraca demo
      ostraca demo --data crawl
    """
    found = pydoc_pages() if pages is None else folder_pages(pages)
    # OSTRACA_DATA and OSTRACA_SERVER may lead to real data, which a demo should stay away from.
    place = f"--data {shlex.quote(str(target.data))}" if target.data else None
    place = place or (f"--server {target.server}" if target.server else None)
    with ExitStack() as stack:
        if place is None:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ostraca-demo-"))
            target = replace(target, data=Path(folder))
        db = stack.enter_context(target.open(create=True))
        try:
            web = create_webtable(db, _TABLE)
        except AlreadyExists as error:
            error.add_note("The demo changes no table: delete that one, or choose another place.")
            raise
        crawled = datetime.now(UTC).replace(microsecond=0) - _RECRAWLS * _DAY
        urls = _crawl(web, found, crawled)
        _show_site(web)
        _show_versions(web, _show_links(web, urls), crawled)
    if place is None:
        print("\nTo keep the table and query it yourself: ostraca demo --data crawl")
    else:
        print(f"\nNow try: ostraca read {_TABLE} site={SITE} columns=anchor count=3 {place}")


def _crawl(web: Table, pages: Iterable[tuple[str, bytes]], crawled: datetime) -> set[bytes]:
    started = time.monotonic()
    urls: set[bytes] = set()
    size = links = 0
    with progress("Crawling", "pages") as show, web.batch() as batch:
        for url, html in pages:
            links += store_page(batch, url, html, crawled)
            size += len(html)
            urls.add(url.encode())
            show(len(urls), None)
    seconds = time.monotonic() - started
    web.flush()
    stored = sum(tablet.size for tablet in web.tablets())
    print(
        f"Crawled {counted(len(urls), 'page')} ({show_size(size)}) with {counted(links, 'link')} "
        f"in {seconds:.1f} s. They take {show_size(stored)} on disk.\n"
        "Each URL is a row. contents: is its HTML, and anchor:URL is the text of a link from URL."
    )
    return urls


def _show_site(web: Table) -> None:
    _heading("A site's pages lie together", f'web.scan(site="{SITE}", columns=["contents"])')
    rows = web.scan(site=SITE, columns=["contents"], limit=_SHOWN)
    print_table(["Page", "Size"], [[show_key(r.key), show_size(len(r["contents:"]))] for r in rows])
    print(f"The site has {counted(web.count(site=SITE), 'row')}, of {web.count():,} in the table.")


def _show_links(web: Table, urls: set[bytes]) -> bytes:
    """Returns the page with the most links into it."""
    rows = web.scan(site=SITE, columns=["anchor"], filter=StripValue())
    ranked = ((len(row.cells), row.key) for row in rows if row.key in urls)
    count, page = max(ranked, default=(0, min(urls)))
    _heading("The links into a page are one row", f'web.cells("{show_key(page)}", "anchor")')
    links = web.cells(page, "anchor")[:_SHOWN]
    print_table(["From", "Text"], [[show_key(c.qualifier), show_value(c.value)] for c in links])
    print(f"It has {counted(count, 'link')}, and no page of the site has more.")
    return page


def _show_versions(web: Table, page: bytes, crawled: datetime) -> None:
    original = web.get(page, "contents:") or b""

    def recrawl(day: int) -> None:
        html = original + b"<p>Edit %d</p>" % day
        web.put(page, {"contents:": html}, timestamp=crawled + day * _DAY)

    def show(*days: int) -> None:
        moments = [crawled + day * _DAY for day in days]
        found = [(moment, web.get(page, "contents:", at=moment)) for moment in moments]
        print_table(["As of", "Contents"], [[f"{at:%Y-%m-%d}", _ending(it)] for at, it in found])

    for day in range(1, _RECRAWLS):
        recrawl(day)
    _heading("After two more crawls, read as of any time", 'web.get(page, "contents:", at=day)')
    show(*range(_RECRAWLS))
    recrawl(_RECRAWLS)
    _heading("Three versions are kept, so a fourth crawl collects the first", "the same reads")
    show(*range(_RECRAWLS + 1))


def _ending(html: bytes | None) -> str:
    return "(collected)" if html is None else f"...{show_value(b' '.join(html[-30:].split()))}"


def _heading(title: str, code: str) -> None:
    print(f"\n== {title}: {code}")
