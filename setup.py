"""Compiles the hot modules with mypyc. Everything else is in pyproject.toml."""

import ast
import atexit
import re
import shutil
import sys
import tempfile
from pathlib import Path

from setuptools import setup

MARK = b"# Compiled by mypyc."  # The first line of each hot module.


def add_docstrings(c_file: Path, sources: list[Path]) -> None:
    """mypyc gives a class or function only its signature, so `help` would say nothing of it."""
    docs: dict[str, str] = {}  # By the end of mypyc's name for each.
    for path in sources:
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.FunctionDef):
                docs[f"{path.stem}___{node.name}"] = ast.get_docstring(node) or ""
            elif isinstance(node, ast.ClassDef):
                docs[node.name] = ast.get_docstring(node) or ""
                for method in (it for it in node.body if isinstance(it, ast.FunctionDef)):
                    docs[f"{node.name}___{method.name}"] = ast.get_docstring(method) or ""

    def with_text(match: re.Match[str]) -> str:
        name = match["kind"] or "___".join(match["function"].split("___")[-2:])
        return match[0] + "".join(f"\\{byte:03o}" for byte in docs.get(name, "").encode())

    of_function = r'CPyPy_(?P<function>\w+),\s+METH_[\w |]+, PyDoc_STR\("'
    of_class = r'\.tp_doc = PyDoc_STR\("(?P<kind>\w+)'
    signature = rf"(?:{of_function}|{of_class}).*?\\n--\\n\\n"
    c_file.write_text(re.sub(signature, with_text, c_file.read_text("utf-8")), "utf-8")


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
    for c_file in Path(scratch, "c").rglob("__native*.c"):
        add_docstrings(c_file, sorted(Path("src/ostraca/api").glob("*.py")))
    for extension in extensions:
        extension.extra_compile_args = [
            *extension.extra_compile_args,
            "-fno-plt",  # Calls into Python go straight there.
            # On a generated file of this size, GCC spends three minutes on this one warning.
            "-Wno-misleading-indentation",
        ]

setup(ext_modules=extensions, options={"build": {"build_base": scratch}})
