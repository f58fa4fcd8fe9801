"""MapReduce over a webtable: invert its links, then rank its pages.

    python examples/pagerank.py HOST:PORT [DASK_SCHEDULER]

It reads the table `webtable`, and writes the table `links`. Without a scheduler's address, it
starts a Dask cluster on this machine.
"""

from argparse import ArgumentParser, RawTextHelpFormatter

import dask
import pandas as pd
from distributed import Client

import ostraca
from ostraca.integrations.dask import read_frame, read_rows, write_rows
from ostraca.integrations.webtable import find_links

DAMPING = 0.85


def inverted(page: ostraca.Row) -> list[tuple[str, dict[str, str]]]:
    """A cell in the row of each page that this one links to."""
    url = page.key.decode()
    links = find_links(url, page["contents:"])
    return [(target, {f"from:{url}": text}) for target, text in links.items()]


def invert(web: ostraca.Table, links: ostraca.Table) -> int:
    """The table sorts what it is given, so the job needs no shuffle of its own."""
    return write_rows(read_rows(web.scan(columns="contents:")).map(inverted).flatten(), links)


def numbered(cells: pd.DataFrame, pages: pd.Index) -> pd.DataFrame:
    """The links between crawled pages, by the pages' numbers."""
    ends = {"source": cells["qualifier"], "target": cells["key"]}
    edges = pd.DataFrame({end: pages.get_indexer(pd.Index(urls)) for end, urls in ends.items()})
    return edges[edges.min(axis="columns") >= 0]


def received(edges: pd.DataFrame, shares: pd.Series) -> pd.Series:
    """A page's links are one row, so its whole sum is made in one partition."""
    return edges["source"].map(shares).groupby(edges["target"]).sum()


def rank(web: ostraca.Table, links: ostraca.Table) -> pd.Series:
    """The links stay on the workers. Only a number for each page travels, once a round."""
    no_values = ostraca.filters.StripValue()
    crawled = web.scan(columns="contents:", filter=no_values).to_pandas(types=str)
    pages = pd.Index(crawled["key"])
    cells = read_frame(links.scan(columns="from", filter=no_values), "long", types=str)
    shared = dask.delayed(pages)
    parts = dask.persist(*(dask.delayed(numbered)(part, shared) for part in cells.to_delayed()))

    counts = dask.compute(*(part["source"].value_counts() for part in parts))
    degrees = pd.concat(counts).groupby(level=0).sum()
    ranks = pd.Series(1 / len(pages), index=range(len(pages)))
    for _ in range(100):
        shares = dask.delayed(ranks[degrees.index] / degrees)
        sums = pd.concat(dask.compute(*(dask.delayed(received)(part, shares) for part in parts)))
        followed = DAMPING * sums.reindex(ranks.index, fill_value=0)
        # What no link carries, from pages with none too, is spread evenly.
        before, ranks = ranks, followed + (1 - followed.sum()) / len(pages)
        if (ranks - before).abs().sum() < 1e-6:
            break
    return ranks.set_axis(pages)


def run(db: ostraca.Database) -> pd.Series:
    web = db.table("webtable")
    families = {"from": "maxversions=1", "rank": "maxversions=1"}
    splits = [tablet.start for tablet in web.tablets()[1:]]
    links = db.create_table("links", families, key_order="url", splits=splits, exist_ok=True)
    links.delete_all_rows()
    print(f"Inverted {invert(web, links):,} links")
    ranks = rank(web, links)
    links.write_frame(ranks.rename("rank:").to_frame())
    return ranks


def main(address: str, scheduler: str | None = None) -> None:
    dask_cluster = Client(scheduler) if scheduler else Client(dashboard_address="127.0.0.1:0")
    with dask_cluster, ostraca.connect(address) as db:
        for url, score in run(db).nlargest(10).items():
            print(f"{score:.4f}  {url}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument("address")
    parser.add_argument("scheduler", nargs="?")
    main(**vars(parser.parse_args()))
