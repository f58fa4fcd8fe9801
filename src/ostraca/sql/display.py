"""The values of a query's result, as people and JSON readers see them."""

from datetime import date, datetime
from math import isfinite, isnan

from ostraca.model.escapes import escape


def to_json(value: object) -> object:
    """Bytes become text in which what is not UTF-8 is escaped. Times become ISO 8601."""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return escape(value)
    if isinstance(value, dict):
        return {to_json(key): to_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(each) for each in value]
    if isinstance(value, float) and not isfinite(value):
        return "NaN" if isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return value.isoformat() if isinstance(value, date) else value


def to_text(value: object) -> str:
    """One line, with no control codes."""
    if isinstance(value, bytes | str):
        return escape(value if isinstance(value, bytes) else value.encode())
    if isinstance(value, dict):
        return f"{{{', '.join(f'{to_text(k)}: {to_text(v)}' for k, v in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(to_text, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "NULL", True: "true", False: "false"}[value]
    return str(to_json(value))
