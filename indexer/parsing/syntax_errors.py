"""The worker that finds the syntax errors which an edit introduced."""

import ast
import json
import warnings
from collections import Counter
from typing import NamedTuple

from indexer.common.file_types import detect_language
from indexer.common.workers import cpu_limit
from indexer.parsing.grammars import error_nodes, parse

_MAX_ERRORS = 5
_MAX_LINE_LENGTH = 120
_CPU_SECONDS = 5


class _ErrorLine(NamedTuple):
    number: int
    text: str
    message: str


def new_errors(path: str, before: str, after: str) -> list[str]:
    """Describe the errors that only `after` has. An old error may move, so lines are compared by text."""
    with cpu_limit(_CPU_SECONDS):
        old_errors = _find_errors(path, before) if before.strip() else []
        errors = _find_errors(path, after)
    known = Counter(error.text for error in old_errors)
    messages = []
    for error in errors:
        if known[error.text]:
            known[error.text] -= 1
        else:
            messages.append(f"{path}:{error.number}: {error.message}: {error.text[:_MAX_LINE_LENGTH]}")
    return messages[:_MAX_ERRORS]


def _find_errors(path: str, text: str) -> list[_ErrorLine]:
    language = detect_language(path, text)
    errors = _tree_sitter_errors(language, text)
    errors = _stdlib_errors(language, text, tree_sitter_failed=bool(errors)) or errors
    lines = text.split("\n")
    return [
        _ErrorLine(number, lines[min(number, len(lines)) - 1].strip(), message)
        for number, message in sorted(errors.items())
    ]


def _tree_sitter_errors(language: str, text: str) -> dict[int, str]:
    """Return tree-sitter's errors by line."""
    root = parse(language, text + "\n") if language != "markdown" else None
    return {
        node.start_point.row + 1: f"missing {node.type}" if node.is_missing else "syntax error"
        for node in error_nodes(root)
    }


def _stdlib_errors(language: str, text: str, tree_sitter_failed: bool) -> dict[int, str]:
    """Return the error that the standard library's Python or JSON parser finds, by line.

    Its messages are better, but the project may use a newer Python than mc does. So where tree-sitter
    accepts the text, only an indentation error counts.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            if language == "python":
                ast.parse(text)
            elif language == "json" and tree_sitter_failed:
                json.loads(text)
    except (SyntaxError, json.JSONDecodeError) as error:
        if error.lineno and (tree_sitter_failed or isinstance(error, IndentationError)):
            return {error.lineno: error.msg}
    except (ValueError, RecursionError):  # These have no line number.
        pass
    return {}
