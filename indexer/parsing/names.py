"""Qualified names and signatures as plain text. Importing this module does not load tree-sitter."""

import re
from collections.abc import Iterable

MAX_SIGNATURE_LENGTH = 200

_SEPARATOR = re.compile(r"::|->|[.#\\]")


def split_qualified_name(text: str) -> list[str]:
    """Split `Cart.total`, `Cart::total()`, `Cart#total` or Go's `(*Cart).total` into `["Cart", "total"]`.

    The result is empty if the text has no name in it.
    """
    parts = (_strip_punctuation(part) for part in _SEPARATOR.split(text))
    return [part for part in parts if part]


def _strip_punctuation(part: str) -> str:
    part = part.strip().strip("() ")
    # In Lisp's `*out*` the stars belong to the name, and do not mark a pointer.
    return part if part.endswith("*") else part.lstrip("*& ")


def join_signature(lines: Iterable[str]) -> str:
    """Join a definition's first lines into one, up to the line that closes its parameter list."""
    signature = ""
    for line in lines:
        signature += f" {line.strip()}"
        if signature.count("(") <= signature.count(")"):
            break
    return signature.replace("( ", "(").replace(", )", ")").strip()
