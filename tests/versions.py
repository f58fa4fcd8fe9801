"""Tests at the ends of the range that pyproject.toml claims: ./dev versions [PYTEST ARGUMENT]...

Each end has an environment of its own, in which Ostraca is interpreted. uv finds or fetches Python.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

# `./dev test` has the oldest Python with the newest dependencies.
ENDS = [("3.11", "lowest-direct"), ("3.14", "lowest-direct"), ("3.14", "highest")]
# The tests' own tools may be of any version.
TOOLS = "duckdb h2 hypothesis playwright polars psutil pytest pytest-timeout trustme"
# Between them, these use every dependency.
TESTS = """api/frames/test_writing.py api/test_sketches.py cli/test_import_formats.py
    cli/test_sql.py clients/test_cbt.py clients/test_copy_hbase.py console/test_metrics.py
    cluster/test_serving.py::test_googles_clients_need_one_address rpc/test_tls.py
    integrations/test_dask.py"""


def passes(python: str, resolution: str, arguments: list[str]) -> bool:
    print(f"Python {python}, with the {resolution} versions", flush=True)
    with tempfile.TemporaryDirectory(prefix="ostraca-versions-") as folder:
        subprocess.check_call(["uv", "venv", "--quiet", "--python", python, folder])
        install = ["uv", "pip", "install", "--quiet", "--python", folder]
        ours = ["--resolution", resolution, "--all-extras", "--requirements", "pyproject.toml"]
        pins = Path(folder, "pins.txt")  # Or the tools could raise them.
        subprocess.check_call([*install, *ours, "--only-binary", ":all:"])
        pins.write_bytes(subprocess.check_output(["uv", "pip", "freeze", "--python", folder]))
        subprocess.check_call([*install, "--constraints", pins, "--editable", ".", *TOOLS.split()])
        programs = Path(folder, "bin")
        environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        return not subprocess.call([programs / "pytest", "-q", *arguments], env=environment)


if __name__ == "__main__":
    chosen = sys.argv[1:] or [f"tests/{name}" for name in TESTS.split()]
    failed = [end for end in ENDS if not passes(*end, chosen)]
    sys.exit(f"These failed: {failed}" if failed else 0)
