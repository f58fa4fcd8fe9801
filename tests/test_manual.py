"""The manual's links lead somewhere, and the README leads to every page."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and anchor of each link that stays within the project."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md", *MANUAL], ids=lambda it: it.name)
def test_every_link_and_anchor_exists(page):
    dead = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert dead == []


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in MANUAL} <= {target for target, _ in links(README)}


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([a-z_0-9/]+\.py)`", (ROOT / "docs/architecture.md").read_text())
    assert len(named) > 30
    assert [name for name in named if not (ROOT / "src/ostraca" / name).is_file()] == []
