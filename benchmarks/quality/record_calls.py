"""Records a seeded sample of the calls that lead into another file, as a real language server resolves them.

    python -m benchmarks.quality.record_calls python CHECKOUT CALLS.jsonl [--seed N] [--count N]

mc plays no part in the choice. The server must be on the PATH.
"""

import json
import re
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.common import git
from benchmarks.lsp_client import LspClient, Position

CALL = re.compile(r"\b[A-Za-z_]\w*(?=\()")
_TYPESCRIPT = {"tsserver": {"useSyntaxServer": "never"}, "disableAutomaticTypingAcquisition": True}
_SERVERS = {
    "python": (".py", ["ty", "server"], {}),
    "typescript": (".ts", ["typescript-language-server", "--stdio"], _TYPESCRIPT),
    "go": (".go", ["gopls"], {}),
}


def record(root: Path, language: str, seed: int, count: int) -> list[dict[str, Any]]:
    extension, command, options = _SERVERS[language]
    files = {
        path: (root / path).read_text("utf-8").split("\n")
        for path in git(root, "ls-files").splitlines()
        if path.endswith(extension)
    }
    calls = [
        Position(path, number, found.start())
        for path, lines in files.items()
        if not any(line.startswith("//go:build") for line in lines)  # gopls refuses those of other builds.
        for number, line in enumerate(lines, 1)
        for found in CALL.finditer(line)
        if line.isascii() and not line.lstrip().startswith(("#", "//", "*", "/*"))
    ]
    Random(seed).shuffle(calls)
    with closing(LspClient(command, root, language, options)) as server:
        return list(islice(_cross_file_calls(server, calls, files), count))


def _cross_file_calls(
    server: LspClient, calls: list[Position], files: dict[str, list[str]]
) -> Iterator[dict[str, Any]]:
    taken = set()
    for call in calls:
        if (call.path, call.line) in taken:
            continue
        definitions = [found for found in server.definitions(call) if found.path in files]
        if definitions and all(found.path != call.path for found in definitions):
            taken.add((call.path, call.line))
            yield call._asdict() | {"definitions": [[found.path, found.line] for found in definitions]}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=_SERVERS)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("calls", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=167)
    arguments = parser.parse_args()
    calls = record(arguments.checkout.resolve(), arguments.language, arguments.seed, arguments.count)
    arguments.calls.write_text("".join(json.dumps(call) + "\n" for call in calls))


if __name__ == "__main__":
    main()
