import json
import pydoc

import pytest

import ostraca


@pytest.fixture
def table(tmp_path):
    with ostraca.open(tmp_path) as db:
        table = db.create_table("t", {"f": None, "n": ostraca.Family(aggregate="sum")})
        table.put("<b>", {"f:<i>": "<script>\x1b", "f:long": "x" * 1000}, timestamp=1)
        table.add("<b>", "n:", 7)
        yield table


def test_a_notebook_shows_stored_text_as_text(table):
    for shown in (table.scan()._repr_html_(), table.row("<b>")._repr_html_()):
        assert "&lt;script&gt;\\x1b" in shown
        assert "<b>" not in shown
        assert "x" * 101 not in shown
    assert ">7<" in table.scan()._repr_html_()


def test_a_preview_is_short_and_uses_up_nothing(table):
    for number in range(30):
        table.put(f"k{number}", {f"f:{column}": "v" for column in range(30)})
    scan = table.scan(prefix="k")
    assert next(scan).key == b"k0"
    assert scan._repr_html_().count("<tr>") == 1 + 10 * 21 + 1
    assert next(scan).key == b"k1"
    assert "k10" not in table.scan(prefix="k", limit=2)._repr_html_()
    assert "(no rows)" in table.scan(prefix="none")._repr_html_()


def test_a_row_turns_into_json(table):
    table.put("k", {"f:text": "Zoë", "f:bytes": b"\xff"}, timestamp=5)
    table.add("k", "n:sum", -2)
    row = table.row("k")
    flat = {"key": "k", "f:bytes": "\\xff", "f:text": "Zoë", "n:sum": -2}
    assert json.loads(row.to_json(counters="n")) == flat
    cell = {"family": "f", "qualifier": "bytes", "timestamp": 5, "value_base64": "/w=="}
    assert json.loads(row.to_json(cells=True))["cells"][0] == cell
    with pytest.raises(ostraca.FailedPrecondition, match="not a counter"):
        row.to_json(counters=["f"])


@pytest.mark.parametrize("name", ["Batch", "Cell", "Database", "Family", "Row", "Scan", "Table"])
def test_public_classes_have_help_also_when_compiled(name):
    assert getattr(ostraca, name).__doc__.strip()


def test_methods_and_functions_have_help_also_when_compiled():
    assert "The newest value of each column" in pydoc.render_doc(ostraca.Row.to_dict)
    assert "Write one cell" in pydoc.render_doc(ostraca.mutations.set_cell)
