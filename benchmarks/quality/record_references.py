"""Records what a language server answers for a seeded sample of a repository's definitions.

    python -m benchmarks.quality.record_references cobra CHECKOUT ANSWERS [--seed N]

The checkout needs its dependencies installed, and the server must be on the PATH.
"""

import json
import re
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from benchmarks.common import git
from benchmarks.lsp_client import LspClient, Position
from indexer.common.file_types import detect_language, detect_role
from indexer.files.content import Section
from indexer.parsing.chunks import chunk_section

_SAMPLE_SIZE = 200
_LOADING_SECONDS = 30  # A server answers from the part of the project that it has found so far.


class Subject(NamedTuple):
    language: str
    extensions: tuple[str, ...]  # Of the files that the server reads.
    sampled_folder: str
    server: list[str]
    options: dict[str, Any]


SUBJECTS = {
    "fastapi": Subject("python", (".py",), "fastapi", ["basedpyright-langserver", "--stdio"], {}),
    "vitest": Subject(
        "typescript",
        (".ts", ".tsx", ".mts", ".cts"),
        "packages/vitest/src",
        ["typescript-language-server", "--stdio"],
        {"tsserver": {"useSyntaxServer": "never"}, "disableAutomaticTypingAcquisition": True},
    ),
    "cobra": Subject("go", (".go",), ".", ["gopls"], {}),
}


class DefinitionSite(NamedTuple):
    position: Position
    symbol: str


def definitions_in(root: Path, subject: Subject) -> list[DefinitionSite]:
    """Return the functions, methods and types outside the tests."""
    definitions = []
    for path in git(root, "ls-files", subject.sampled_folder).splitlines():
        if detect_language(path) != subject.language or detect_role(path) != "source":
            continue
        text = (root / path).read_text("utf-8")
        lines = text.split("\n")
        for definition in chunk_section(path, Section(0, subject.language, text)).definitions:
            name = re.search(rf"(?<!\w){re.escape(definition.name)}(?!\w)", lines[definition.start - 1])
            if name and definition.kind in ("function", "type"):
                definitions.append(
                    DefinitionSite(Position(path, definition.start, name.start()), definition.qualified)
                )
    return definitions


def record(root: Path, subject: Subject, seed: int) -> Iterator[dict[str, Any]]:
    definitions = definitions_in(root, subject)
    sample = sorted(Random(seed).sample(definitions, _SAMPLE_SIZE))
    tracked = {path for path in git(root, "ls-files").splitlines() if path.endswith(subject.extensions)}
    with closing(LspClient(subject.server, root, subject.language, subject.options)) as server:
        for item in sample:
            server.open(item.position.path)
        time.sleep(_LOADING_SECONDS)
        for position, symbol in sample:
            overloads = {
                item.position
                for item in definitions
                if (item.position.path, item.symbol) == (position.path, symbol)
            }
            references = [found for found in server.references(position) if found.path in tracked]
            # For a method, a server may add the uses of every method that shares a base with it.
            related = [
                found
                for found in references
                if "." in symbol and _resolves_elsewhere(server, found, overloads)
            ]
            yield {
                "path": position.path,
                "line": position.line,
                "symbol": symbol,
                "references": _lines_by_path(references),
                "related": _lines_by_path(related),
            }


def _resolves_elsewhere(server: LspClient, reference: Position, overloads: set[Position]) -> bool:
    lines = {(found.path, found.line) for found in server.definitions(reference)}
    return not any((overload.path, overload.line) in lines for overload in overloads)


def _lines_by_path(positions: list[Position]) -> dict[str, list[int]]:
    lines: dict[str, list[int]] = {}
    for path, line in sorted({(position.path, position.line) for position in positions}):
        lines.setdefault(path, []).append(line)
    return lines


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=SUBJECTS)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("answers", type=Path, help="the folder to write NAME.jsonl in")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    answers = record(arguments.checkout.resolve(), SUBJECTS[arguments.name], arguments.seed)
    lines = [json.dumps(answer, separators=(",", ":")) + "\n" for answer in answers]
    (arguments.answers / f"{arguments.name}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
