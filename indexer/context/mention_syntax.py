"""Finds each `@name` in a request, and tells it from an address, a decorator or other pasted code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCED = re.compile(r"^[ \t]*(```+|~~~+)[^`\n]*\n.*?(^[ \t]*\1|\Z)", re.S | re.M)
_BACKTICKS = re.compile(r"(?<!`)(`++)[^`\n]++\1")
_MENTION = re.compile(
    r'(?:(?<!\S)\(?|(?<=[^\x00-\x7f]))@(?:"(?P<quoted>[^"\n]+)"|(?P<bare>[^\s@][^\s\u3000-\u303f\uff00-\uff20]*))'
)
_TRAILING = re.compile(r"(?:['\u2019]s)?[.,;:?!)]*$")
_LONGEST_MENTION = 500
# A line that is indented, commented out, part of a diff, or ends as a statement does.
_CODE_LINE = re.compile(
    r"^(\t| {2}|\s*(/?\*+ @|//|#)|[+-]([@\t]| {2}))|[;{]\s*$|@[\w.]+(\([^)]| *(\|\||[+-])?= )"
)
_ONLY_MENTIONS = re.compile(r"\s*(@[\w.]+(\(\))?\s*)+")
_DECLARATION = re.compile(
    r"\s*(@[\w.]+(\(\))?\s*)*((async|def|class|public|private|protected|static|export|final|abstract|override"
    r"|fun|func|val|var|void|struct|interface|enum|readonly) .*[(:={;]|\w+\(.*\).*[{;]|(class|struct) \w+$)"
)


class Mention(NamedTuple):
    name: str
    in_code: bool  # Only a file or a folder that exists counts there.


def find_mentions(text: str) -> Iterator[Mention]:
    lines = _BACKTICKS.sub("``", _FENCED.sub("", text)).split("\n")
    for position, line in enumerate(lines):
        found = [item for item in _MENTION.finditer(line) if len(item[0]) <= _LONGEST_MENTION]
        in_code = bool(found) and _is_code(line, following="".join(lines[position + 1 : position + 2]))
        for item in found:
            name = item["quoted"] or _TRAILING.sub("", item["bare"].replace("()", ""), count=1)
            if name:
                yield Mention(name, in_code)


def _is_code(line: str, following: str) -> bool:
    line = line[:_LONGEST_MENTION]
    following = following[:_LONGEST_MENTION]
    if _ONLY_MENTIONS.fullmatch(line) and (_DECLARATION.match(following) or following.startswith("@")):
        return True
    return bool(_CODE_LINE.search(line) or (line.startswith("@") and _DECLARATION.match(line)))
