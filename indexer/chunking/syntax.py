"""Syntax errors that an edit brought in. This runs in a worker, since a grammar can spin forever."""

import ast
import json
import warnings
from collections import Counter

from indexer.base.languages import detect_language
from indexer.base.worker import cpu_limit
from indexer.chunking.definitions import parse

_MOST_ERRORS = 5


def new_errors(path: str, before: str, after: str) -> list[str]:
    """Errors are compared by their line's text, so an old one that only moved is not reported."""
    with cpu_limit(5):
        old = Counter(line for _, line, _ in _errors(path, before)) if before.strip() else Counter[str]()
        found = []
        for number, line, problem in _errors(path, after):
            old[line] -= 1
            if old[line] < 0:
                found.append(f"{path}:{number}: {problem}: {line[:120]}")
    return found[:_MOST_ERRORS]


def _errors(path: str, text: str) -> list[tuple[int, str, str]]:
    language, lines = detect_language(path, text), text.split("\n")
    root = parse(language, text + "\n") if language != "markdown" else None
    found, nodes = {}, [root] if root and root.has_error else []
    while nodes:
        node = nodes.pop()
        if node.is_missing or node.is_error:
            found[node.start_point[0] + 1] = f"missing {node.type}" if node.is_missing else "syntax error"
        else:
            nodes += [child for child in node.children if child.has_error]
    found = _own_parser(language, text, bool(found)) or found
    return [(row, lines[min(row, len(lines)) - 1].strip(), problem) for row, problem in sorted(found.items())]


def _own_parser(language: str, text: str, grammar_objects: bool) -> dict[int, str]:
    """Exact, with a better message. It may be older than the project's language, so it rarely rules alone."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if language == "python":
                ast.parse(text)
            elif language == "json" and grammar_objects:
                json.loads(text)
    except (SyntaxError, ValueError, RecursionError) as error:
        if (grammar_objects or isinstance(error, IndentationError)) and getattr(error, "lineno", None):
            return {getattr(error, "lineno", 1): getattr(error, "msg", "syntax error")}
    return {}
