"""Syntax errors that an edit brought in. This runs in a worker, since a grammar can spin forever."""

import ast
import json
import warnings
from collections import Counter
from typing import NamedTuple

from indexer.common.file_types import detect_language
from indexer.common.worker import cpu_limit
from indexer.parsing.definitions import parse

_MOST_ERRORS = 5
_LONGEST_LINE = 120
_CHECK_SECONDS = 5


class _Error(NamedTuple):
    line: int
    text: str
    problem: str


def new_errors(path: str, before: str, after: str) -> list[str]:
    """The errors that only `after` has. They are compared by their line's text, as an old one may move."""
    with cpu_limit(_CHECK_SECONDS):
        old_errors = _errors(path, before) if before.strip() else []
        errors = _errors(path, after)
    known = Counter(error.text for error in old_errors)
    messages = []
    for error in errors:
        if known[error.text]:
            known[error.text] -= 1
        else:
            messages.append(f"{path}:{error.line}: {error.problem}: {error.text[:_LONGEST_LINE]}")
    return messages[:_MOST_ERRORS]


def _errors(path: str, text: str) -> list[_Error]:
    language = detect_language(path, text)
    problems = _grammar_problems(language, text)
    problems = _native_problems(language, text, grammar_objects=bool(problems)) or problems
    lines = text.split("\n")
    return [
        _Error(line, lines[min(line, len(lines)) - 1].strip(), problem)
        for line, problem in sorted(problems.items())
    ]


def _grammar_problems(language: str, text: str) -> dict[int, str]:
    """What tree-sitter finds wrong, by line."""
    root = parse(language, text + "\n") if language != "markdown" else None
    nodes = [root] if root and root.has_error else []
    problems = {}
    while nodes:
        node = nodes.pop()
        if node.is_missing:
            problems[node.start_point.row + 1] = f"missing {node.type}"
        elif node.is_error:
            problems[node.start_point.row + 1] = "syntax error"
        else:
            nodes += [child for child in node.children if child.has_error]
    return problems


def _native_problems(language: str, text: str, grammar_objects: bool) -> dict[int, str]:
    """What Python's own parsers find wrong, by line.

    Their messages are better. But they may be older than the project's language, so only bad indentation
    counts where the grammar has no objection.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            if language == "python":
                ast.parse(text)
            elif language == "json" and grammar_objects:
                json.loads(text)
    except (SyntaxError, json.JSONDecodeError) as error:
        if error.lineno and (grammar_objects or isinstance(error, IndentationError)):
            return {error.lineno: error.msg}
    except (ValueError, RecursionError):  # These name no line.
        pass
    return {}
