"""A file's format and compression, which its name tells."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import PurePath
from typing import IO, Literal, TypeAlias

from ostraca.model.errors import Error, FailedPrecondition, InvalidArgument

Format: TypeAlias = Literal["csv", "jsonl", "parquet", "avro", "xlsx", "sequencefile"]

_FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".avro": "avro",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".seq": "sequencefile",
}
# Each has the standard library's `open`.
_CODECS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".xz": "lzma",
    ".zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
_FAST_GZIP = 3  # Several times as fast as the default, 9, for files about a tenth larger.


def format_of(name: str, chosen: Format | None) -> Format:
    path = PurePath(name.lower())
    found = chosen or _FORMATS.get((path.with_suffix("") if is_compressed(name) else path).suffix)
    if found is None and path.suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InvalidArgument(f"{path.suffix} files are not read: save the sheet as .xlsx or .csv")
    if found is None and (
        path.suffix in (".tar", ".tgz", ".7z", ".rar") or ".tar" in path.suffixes
    ):
        raise InvalidArgument(f"of archives, only .zip is read: unpack {name!r} first")
    if found is None:
        raise InvalidArgument(
            f"the name {name!r} does not end in .csv, .json, .jsonl, .parquet, .avro or .xlsx: "
            "choose with --format"
        )
    if found == "parquet" and not find_spec("pyarrow"):
        raise FailedPrecondition("Parquet needs pyarrow: pip install pyarrow")
    return found


@contextmanager
def unreadable(expected: str = "", name: str = "this") -> Iterator[None]:
    """Each library and codec has exceptions of its own for a bad file. They become one."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        what = f"{name} is not {expected}, or is damaged"
        what = what if expected else "the rest of the file is unreadable"
        raise InvalidArgument(f"{what}: {error!s:.300}") from error


def is_compressed(name: str) -> bool:
    return PurePath(name.lower()).suffix in _CODECS


def through_codec(name: str, file: IO[bytes], mode: Literal["rb", "wb"]) -> IO[bytes]:
    """`file` itself, unless `name` has a compressed file's ending."""
    codec = _CODECS.get(PurePath(name.lower()).suffix)
    if codec is None:
        return file
    if codec == "gzip":  # Its `open` would record the name of a temporary file.
        stream: IO[bytes] = import_module(codec).GzipFile("", mode, _FAST_GZIP, file)
    else:
        stream = import_module(codec).open(file, mode)
    return stream
