"""How a cell's bytes are shown: as the schema says, unless the user chooses. Nothing is guessed."""

from typing import Literal, TypeAlias, get_args

from ostraca.model.errors import InvalidArgument
from ostraca.model.escapes import unescape
from ostraca.model.schema import COUNTERS, Schema

ValueFormat: TypeAlias = Literal["text", "hex", "integer"]
FORMATS: tuple[ValueFormat, ...] = get_args(ValueFormat)


class ColumnFormats:
    """`choices` is a list such as `hex,stats=integer,stats:name=text`. The narrowest one holds."""

    def __init__(self, schema: Schema, choices: str = "") -> None:
        self._default: ValueFormat | None = None
        self._integers = {f.name for f in schema.families if f.aggregate in COUNTERS}
        self._chosen: dict[tuple[str, bytes | None], ValueFormat] = {}
        for choice in filter(None, map(str.strip, choices.split(","))):
            name, _, word = choice.rpartition("=")
            family, colon, qualifier = name.partition(":")
            if word not in FORMATS:
                raise InvalidArgument(
                    f"{choice[:100]!r} is not a way to show values: write text, hex or integer, "
                    "alone or after a family or column, as in stats:hits=integer"
                )
            if not name:
                self._default = word
            elif all(known.name != family for known in schema.families):
                raise InvalidArgument(f"there is no family {family[:100]!r} to show as {word}")
            else:
                column = unescape(qualifier.encode(errors="surrogateescape")) if colon else None
                self._chosen[family, column] = word

    def of(self, family: str, qualifier: bytes) -> ValueFormat:
        chosen = self._chosen.get((family, qualifier)) or self._chosen.get((family, None))
        return chosen or self._default or ("integer" if family in self._integers else "text")
