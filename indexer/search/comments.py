"""Tells code from its comments and docstrings, roughly, in the common languages."""

import re

# Each branch starts with a newline or a quote, which the matcher skips to quickly.
_COMMENT = re.compile(
    r'"""(?<!\'""")(?s:.*?)"""'
    r"|'''(?<!\"''')(?s:.*?)'''"
    r"|\n[ \t]*+(?:/\*(?s:.*?)(?:\*/|\Z)|(?://|#(?![\[!a-z])|--).*)"  # `#include` and `#[derive]` are code.
)


def code_lengths(text: str) -> list[int]:
    """The number of characters outside comments, for each line."""
    code = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), f"\n{text}")
    return [len(line) for line in code.split("\n")[1:]]


def comment_share(text: str) -> float:
    """The share of the text's characters that are in comments."""
    return 1 - len(_COMMENT.sub("", f"\n{text}")) / (len(text) + 1)
