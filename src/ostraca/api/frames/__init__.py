"""Scans as Arrow data, and Arrow data as writes. Imported only when a frame is asked for."""

from importlib.util import find_spec

if find_spec("pyarrow") is None:
    raise ImportError("data frames need pyarrow: pip install pyarrow")
