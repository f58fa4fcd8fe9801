"""A crawl store: every version of a site's pages, the links into them, and the work left to do.

    python examples/crawl.py DIR URL

It fetches the pages under URL. Stop it at any time, and it goes on from there. Once it has
finished, running it again fetches them anew, and keeps a version of each page that has changed.
"""

from argparse import ArgumentParser, RawTextHelpFormatter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPException
from typing import Any
from urllib.parse import quote
from urllib.request import urlopen

import ostraca
from ostraca import filters, mutations
from ostraca.integrations.webtable import find_links

QUEUED: dict[str, Any] = {
    "columns": "crawl:state",
    "filter": filters.equals("crawl:state", "queued"),
}


def open_pages(db: ostraca.Database) -> ostraca.Table:
    """The HTML has SSTables of its own, so a search for work reads none of it."""
    families = {
        "contents": ostraca.Family(max_versions=3, locality_group="html"),
        "anchor": "maxversions=1",
        "crawl": "maxversions=1",
    }
    html = ostraca.LocalityGroup("html", compression="zstd")
    return db.create_table(
        "pages", families, key_order="url", locality_groups=[html], exist_ok=True
    )


def enqueue(pages: ostraca.Table, url: str) -> None:
    """Only a URL that is new is queued, however many threads find it at once."""
    pages.check_and_mutate(
        url, filters.ColumnRange("crawl"), otherwise=[mutations.set_cell("crawl:state", "queued")]
    )


def fetch(pages: ostraca.Table, root: str, url: str) -> None:
    try:
        with urlopen(quote(url, safe="%/:?=&"), timeout=10) as answer:
            is_html = answer.headers.get_content_type() == "text/html"
            html = answer.read(10 << 20) if is_html else None
    except (OSError, HTTPException) as error:
        pages.put(url, {"crawl:state": f"failed: {error}"})
        return
    done = {"crawl:state": "done"}
    if html is not None and html != pages.get(url, "contents:"):
        done["contents:"] = html
        with pages.batch() as batch:
            for target, text in find_links(url, html).items():
                batch.put(target, {f"anchor:{url}": text})
                if target.startswith(root) and not pages.get(target, "crawl:state"):
                    enqueue(pages, target)
    pages.put(url, done)  # Last, so that a crawl that is cut short loses no link.


def crawl(pages: ostraca.Table, root: str) -> None:
    if not pages.count(prefix=root, **QUEUED):
        with pages.batch() as batch:
            for row in pages.scan(prefix=root, columns="crawl:state"):
                batch.put(row.key, {"crawl:state": "queued"})
    enqueue(pages, root)
    with ThreadPoolExecutor(4) as threads:
        while urls := [row.key.decode() for row in pages.scan(prefix=root, limit=100, **QUEUED)]:
            list(threads.map(partial(fetch, pages, root), urls))


def main(folder: str, root: str) -> None:
    with ostraca.open(folder) as db:
        pages = open_pages(db)
        crawl(pages, root)
        print(f"{pages.count(prefix=root, columns='contents:')} pages")
        for row in pages.scan(
            prefix=root, columns="crawl:state", filter=filters.ValueRegex(b"failed.*")
        ):
            sources = [cell.qualifier.decode() for cell in pages.cells(row.key, "anchor")]
            print(f"{row.key.decode()} {row['crawl:state'].decode()}; linked from {sources}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("root", metavar="url")
    main(**vars(parser.parse_args()))
