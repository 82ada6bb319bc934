"""Measures how often tab completion's prompt has the definition of the next call, from `record_calls`.

python -m benchmarks.quality.completion CALLS.jsonl CHECKOUT [CALLS.jsonl CHECKOUT ...] [--show]
"""

import re
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from agent.completion.buffer import EditorBuffer
from agent.completion.context import build_infill_request, signatures_request
from agent.models.infill import InfillRequest
from benchmarks.common import copy_as_repository, print_table, read_jsonl, scratch_home, temporary_client
from indexer.protocol import FindLikelyCalls, LikelyCalls

_MAX_TOKENS = 2000
_TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
_HEADINGS = ["Calls", "Definition", "Definition, file alone", "Name", "Name, file alone", "Over 2,000 tokens"]


class Outcome(NamedTuple):
    has_definition: bool
    alone_has_definition: bool
    has_name: bool
    alone_has_name: bool
    is_too_long: bool


def remove_call(path: str, text: str, line: int, column: int) -> EditorBuffer:
    """Return a buffer without a call's name, its arguments, and the rest of the line on which they end."""
    start = sum(len(row) + 1 for row in text.split("\n")[: line - 1]) + column
    depth = 0
    end = start
    for token in re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[()]""").finditer(text, start):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth:
            end = token.end()
            break
    _, line_end, after = text[end:].partition("\n")
    return EditorBuffer(path, text[:start], line_end + after)


def measure(
    root: Path, calls: list[dict[str, Any]], ask: Callable[[FindLikelyCalls], LikelyCalls]
) -> Iterator[Outcome]:
    tokenizer = Tokenizer.from_file(hf_hub_download(_TOKENIZER, "tokenizer.json"))
    for call in calls:
        file = root / call["path"]
        text = file.read_text("utf-8")
        buffer = remove_call(call["path"], text, call["line"], call["column"])
        file.write_text(buffer.before + buffer.after, "utf-8")  # So that the index cannot know what was cut.
        request = build_infill_request(buffer, ask(signatures_request(buffer))["files"])
        file.write_text(text, "utf-8")
        alone = build_infill_request(buffer, [])
        name = text[len(buffer.before) :].partition("(")[0]
        fits = len(tokenizer.encode(request.prompt + request.suffix).ids) <= _MAX_TOKENS
        yield Outcome(
            fits and _has_definition(request, root, call),
            _has_definition(alone, root, call),
            fits and _has_name(request, name),
            _has_name(alone, name),
            not fits,
        )


def _has_definition(request: InfillRequest, root: Path, call: dict[str, Any]) -> bool:
    """Return whether the line that the language server named is shown, under its own file's path."""
    shown = dict(request.context_files)
    for path, line in call["definitions"]:
        wanted = _without_whitespace((root / path).read_text("utf-8").split("\n")[line - 1]).rstrip("{,")
        if any(_without_whitespace(row).startswith(wanted) for row in shown.get(path, "").split("\n")):
            return True
    return False


def _has_name(request: InfillRequest, name: str) -> bool:
    return bool(re.search(rf"\b{name}\b", f"{request.prompt}\n{request.suffix}"))


def _without_whitespace(line: str) -> str:
    return "".join(line.split())


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", type=Path, metavar="CALLS CHECKOUT")
    parser.add_argument("--show", action="store_true", help="list the misses")
    arguments = parser.parse_args()
    outcomes: dict[str, list[Outcome]] = {}
    with scratch_home() as scratch:
        for recorded, checkout in zip(arguments.pairs[::2], arguments.pairs[1::2], strict=True):
            root = copy_as_repository(checkout, scratch / recorded.stem / checkout.resolve().name)
            calls = read_jsonl(recorded)
            with temporary_client(root) as client:
                outcomes[recorded.stem] = list(measure(root, calls, client.ask))
            for call, outcome in zip(calls, outcomes[recorded.stem], strict=True):
                if arguments.show and not outcome.has_definition:
                    print(call)
    outcomes["all"] = [outcome for each in outcomes.values() for outcome in each]
    rows = {f"{name} ({len(each)})": map(mean, zip(*each, strict=True)) for name, each in outcomes.items()}
    print_table(_HEADINGS, rows)


if __name__ == "__main__":
    main()
