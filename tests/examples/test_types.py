"""What users copy from the manual and the examples passes their type checker."""

import re
from pathlib import Path

from mypy import api

ROOT = Path(__file__).parents[2]

# Other projects' annotations are slow to check, and are not ours to answer for.
CONFIG = f"""
[mypy]
mypy_path = {ROOT / "src"}
check_untyped_defs = True
follow_imports = skip
ignore_missing_imports = True

[mypy-ostraca.*,msgspec.*]
follow_imports = silent
"""


def test_the_manual_and_the_examples_pass_mypy(tmp_path):
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        if blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
            (tmp_path / f"{page.stem.replace('-', '_')}_page.py").write_text("\n".join(blocks))
    (tmp_path / "mistake.py").write_text("import ostraca\nostraca.filters.ValueRegex(1)\n")
    (tmp_path / "mypy.ini").write_text(CONFIG)
    files = [*tmp_path.glob("*.py"), *(ROOT / "examples").glob("*.py")]
    options = [f"--config-file={tmp_path / 'mypy.ini'}", "--cache-dir=/dev/null"]
    report, failure, _ = api.run([*options, *map(str, files)])
    errors = [line for line in report.splitlines() if ": error: " in line]
    assert ["mistake.py" in line for line in errors] == [True], report + failure
