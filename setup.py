"""Compiles the hot modules with mypyc. Everything else is in pyproject.toml."""

import atexit
import shutil
import sys
import tempfile
from pathlib import Path

from setuptools import setup

MARK = b"# Compiled by mypyc."  # The first line of each hot module.

# An editable install stays interpreted, and every build starts from an empty folder, so that
# no binary can outlive the source that it was made from.
scratch = tempfile.mkdtemp(prefix="ostraca-build-")
atexit.register(shutil.rmtree, scratch, ignore_errors=True)

extensions = []
if "bdist_wheel" in sys.argv:
    from mypyc.build import mypycify

    sources = sorted(Path("src").rglob("*.py"))
    extensions = mypycify(
        [
            "--config-file=",
            "--follow-imports=silent",
            "--ignore-missing-imports",
            f"--cache-dir={scratch}/mypy",
            *(str(path) for path in sources if path.read_bytes().startswith(MARK)),
        ],
        opt_level="3",
        debug_level="0",
        group_name="ostraca._compiled",
        target_dir=f"{scratch}/c",
    )
    # A function that the library exports could be replaced at run time, so it is never inlined.
    for extension in extensions:
        extension.extra_compile_args = [*extension.extra_compile_args, "-fvisibility=hidden"]

setup(ext_modules=extensions, options={"build": {"build_base": scratch}})
