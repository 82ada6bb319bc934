"""The lines above a definition that belong to it: its doc comment, decorators and attributes."""

import re
from collections.abc import Sequence

_BELONGS = re.compile(
    r"@\w|//|/\*|--|;;|\{-|\(\*|%|template\s*<|sig\b|\[[A-Z].*[\](,]$"
    r"|#(?!!|(include|define|undef|if|ifdef|ifndef|else|elif|endif|pragma|import|region|endregion)\b)"
)
_CONTINUES = re.compile(r"[)\]}>]|end$")  # The last line of a decorator that has several.
# How a comment of several lines ends, and how it starts.
_BLOCKS = {"*/": "/*", "-}": "{-", "*)": "(*", '"""': "@doc"}


def preamble_start(lines: Sequence[str], start: int, floor: int = 0) -> int:
    """The first line of the definition that opens at `start`. `floor` is the last that belongs to another."""
    depth = _indentation(lines[start - 1])
    opener = ""
    for number in range(start - 1, floor, -1):
        line = lines[number - 1]
        text = line.strip()
        opener = opener or next((_BLOCKS[closer] for closer in _BLOCKS if text.endswith(closer)), "")
        if opener and opener not in text:
            continue
        opener = ""
        if _indentation(line) == depth and _BELONGS.match(text):
            start = number
        elif not text or not (_indentation(line) > depth or _CONTINUES.match(text)):
            break
    return start


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
