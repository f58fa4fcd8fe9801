import re
from pathlib import Path

from ostraca.sql.functions.__main__ import page

DOCS = Path(__file__).parents[2] / "docs"


def test_the_guides_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "sql.md").read_text("utf-8"), re.DOTALL)
    assert len(blocks) > 5
    exec("\n".join(blocks), {})


def test_the_list_of_functions_is_the_codes():
    assert (DOCS / "sql-functions.md").read_text("utf-8") == f"{page()}\n"
