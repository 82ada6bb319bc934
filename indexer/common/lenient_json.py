"""JSON from a server that may get its shape wrong."""

import math
from collections.abc import Iterator
from typing import Any

from indexer.common.text import replace_surrogates


class LenientJson:
    """Any JSON value. Whatever is missing or of the wrong type reads as empty, so reading never raises."""

    def __init__(self, value: Any = None) -> None:
        self.value = value

    def __getitem__(self, name: str) -> "LenientJson":
        return LenientJson(self.fields.get(name))

    def __iter__(self) -> Iterator["LenientJson"]:
        """The items of a list. A lone object counts as a list of one."""
        if isinstance(self.value, list):
            return map(LenientJson, self.value)
        return iter([self] if self.fields else [])

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def fields(self) -> dict[str, Any]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def text(self) -> str:
        """A string, or the digits of a number."""
        return replace_surrogates(str(self.value)) if type(self.value) in (str, int, float) else ""

    @property
    def number(self) -> float | None:
        """A finite number from 0 up, also if it is quoted."""
        try:
            number = float(self.text)
        except ValueError:
            return None
        return number if 0 <= number < math.inf else None

    @property
    def count(self) -> int:
        return int(self.number or 0)
