"""Read JSON whose shape cannot be trusted, such as a reply from a third-party server."""

import math
from collections.abc import Iterator
from typing import Any

from indexer.common.text import replace_surrogates


class LenientJson:
    """Wraps any JSON value. Anything missing or of the wrong type reads as empty, so access never raises."""

    def __init__(self, value: Any = None) -> None:
        self.value = value

    def __getitem__(self, name: str) -> "LenientJson":
        return LenientJson(self.fields.get(name))

    def __iter__(self) -> Iterator["LenientJson"]:
        """Iterate over a list's items. A single object counts as a list of one."""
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
        """The value if it is a string, or its digits if it is a number."""
        return replace_surrogates(str(self.value)) if type(self.value) in (str, int, float) else ""

    @property
    def number(self) -> float | None:
        """The value if it is a finite, non-negative number, even a quoted one."""
        try:
            number = float(self.text)
        except ValueError:
            return None
        return number if 0 <= number < math.inf else None

    @property
    def count(self) -> int:
        return int(self.number or 0)
