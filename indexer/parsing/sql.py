"""What SQL creates, as definitions. No one grammar reads every dialect, but all agree on `CREATE`."""

import re
from bisect import bisect_right
from itertools import accumulate

from indexer.store.records import Definition

_KINDS = {
    **dict.fromkeys(["table", "view", "type", "domain"], "type"),
    **dict.fromkeys(["function", "procedure", "proc", "trigger", "macro", "aggregate"], "function"),
    **dict.fromkeys(["index", "sequence", "policy"], "value"),
    **dict.fromkeys(["schema", "package"], "module"),
}
_NOT_CODE = re.compile(
    r"(?:--|^#)[^\n]*|/\*.*?(?:\*/|\Z)"
    r"|'(?:\\\\|\\'(?![,);])|[^'])*+'"  # Only some dialects escape a quote, so one before `,` ends the string.
    r"|(?<=\s)(\$\w*\$).*?\1",
    re.S | re.M,
)
_DELIMITER = re.compile(r"^delimiter[ \t]+(\S+)", re.I | re.M)
_NAME = re.compile(r'"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\]|\w+(?:\$\w+)*')
_CREATE = re.compile(
    r"\bcreate\s+(?:(?:or|replace|alter|global|local|temp|temporary|unlogged|unique|clustered|nonclustered"
    r"|fulltext|spatial|materialized|recursive|virtual|foreign|external|constraint|editionable|force|secure"
    r"|transient|sql\s+security\s+\w+|(?:definer|algorithm)\s*=\s*\S+(?:\s+@\s*)?)\s+)*"
    rf"(?P<object>{'|'.join(_KINDS)})\s+(?:(?:concurrently|body|if\s+not\s+exists)\s+)*+(?!(?:on|to)\b)"
    rf"(?P<name>(?:{_NAME.pattern})(?:\.(?:{_NAME.pattern}))*)",
    re.I,
)
_STRUCTURE = re.compile(
    r"\bend\s+(?:if|loop|while|repeat)\b|\bbegin\s+tran|(?P<open>\b(?:begin|case)\b)"
    r"|(?P<close>\bend(?:\s+case)?\b)|(?P<semicolon>;)|(?P<batch>^(?:go|/|delimiter .*)$)",
    re.I | re.M,
)


def find_created(text: str) -> list[Definition]:
    """Each table, view, routine and so on, qualified by its schema."""
    code = _code_only(text)
    line_starts = [0, *accumulate(len(line) + 1 for line in code.split("\n"))]
    statements = list(_CREATE.finditer(code))
    limits = [statement.start() for statement in statements[1:]] + [len(code)]
    definitions = []
    for statement, limit in zip(statements, limits, strict=False):
        parts = [part.strip('"`[]') for part in _NAME.findall(statement["name"])]
        kind = _KINDS[statement["object"].lower()]
        start = bisect_right(line_starts, statement.start())
        end = bisect_right(line_starts, _last_character(code, statement.end(), limit))
        definitions.append(Definition(parts[-1], ".".join(parts), kind, start, end))
    return definitions


def _code_only(text: str) -> str:
    """The text with comments, strings and quoted bodies blanked. MySQL's own delimiters become `;`."""
    for delimiter in set(_DELIMITER.findall(text)):
        text = re.sub(rf"{re.escape(delimiter)}[ \t]*$", ";", text, flags=re.M)
    return _NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)


def _last_character(code: str, start: int, limit: int) -> int:
    """Where a statement ends: at the first `;` outside a block, or else before the next statement."""
    depth = 0
    for mark in _STRUCTURE.finditer(code, start, limit):
        if mark["open"]:
            depth += 1
        elif mark["close"]:
            depth -= 1
        elif mark["semicolon"] and depth <= 0:
            return mark.start()
        elif mark["batch"]:
            limit = mark.start()
            break
    return start + len(code[start:limit].rstrip()) - 1
