"""Renames a seeded sample of names with `rename_symbol`, and asks a compiler or tests whether the code still works.

python -m benchmarks.quality.renames ROOT --suffixes .ts .tsx --judge "npx tsc --noEmit"

ROOT is a scratch copy of an application with its dependencies, committed to git. Its changes are discarded.
"""

import argparse
import asyncio
import json
import random
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agent.conversation.history import Conversation
from agent.conversation.messages import CallPart
from agent.executor import Executor
from agent.index import AsyncIndex
from agent.permissions.policy import Policy
from agent.session import Session
from agent.tools.base import ToolOutcome
from agent.undo.recorder import UndoRecorder
from benchmarks.common import git, scratch_home
from indexer.common.file_types import detect_language, detect_role
from indexer.common.settings import load_settings
from indexer.graph.extraction import extract_facts
from indexer.graph.facts import decode_facts

_LISTED_LINE = re.compile(r"^(\S+):(\d+): ", re.M)
_POSITION = re.compile(r"\(\d+,\d+\)|:\d+(:\d+)?|\d+\.\d+s")


class Sample(NamedTuple):
    name: str
    path: str
    line: int

    @property
    def new_name(self) -> str:
        return f"{self.name}Renamed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--suffixes", nargs="+", required=True)
    parser.add_argument(
        "--judge", required=True, help="a shell command. It may print errors that are already there"
    )
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with scratch_home():
        trial = _Trial(options.root.resolve(), options.judge)
        names = sorted(_names(trial.root, tuple(options.suffixes)))
        random.Random(options.seed).shuffle(names)
        samples = trial.accepted(names, options.count)
        trial.check_judge(samples)
        outcomes = Counter(map(trial.outcome, trial.suspects(samples)))
        trial.reset()
    alone = len(samples) - outcomes["settled"] - outcomes["not settled"]
    print(f"Of {len(samples)}: {alone} pass alone, {alone + outcomes['settled']} once settled.")


def _names(root: Path, suffixes: tuple[str, ...]) -> Iterator[Sample]:
    """Yield the definitions and fields of the source files whose name occurs at least twice."""
    paths = [path for path in git(root, "ls-files").splitlines() if path.endswith(suffixes)]
    texts = {path: (root / path).read_text() for path in paths if not path.startswith("vendor/")}
    counts = Counter(word for text in texts.values() for word in re.findall(r"\w+", text))
    for path, text in texts.items():
        if detect_role(path) == "source" and "/migrations/" not in path:
            facts = decode_facts(extract_facts(detect_language(path), text))
            for name, bindings in facts.bindings.items():
                for binding in bindings:
                    owner = facts.scopes[binding.scope]
                    if counts[name] > 1 and (binding.definition or (owner.kind == "type" and owner.name)):
                        yield Sample(name, path, binding.line)


class _Trial:
    def __init__(self, root: Path, judge: str) -> None:
        self.root = root
        self._judge = judge
        self._runner = asyncio.Runner()
        self._session = Session.open(Conversation(root), load_settings(root), Policy(yes=True))
        self.reset()
        self._known_errors: set[str] = set()
        self._known_errors = {_POSITION.sub("", line) for line in self._new_errors()}

    def reset(self) -> None:
        git(self.root, "checkout", "--quiet", ".")

    def accepted(self, names: list[Sample], count: int) -> list[Sample]:
        """Return the first names that the tool does not refuse."""
        samples: list[Sample] = []
        for sample in names:
            result = self._rename(sample)
            print(f"{sample.name} ({sample.path}:{sample.line}): {result.summary}", flush=True)
            self.reset()
            samples += [] if result.failed else [sample]
            if len(samples) == count:
                break
        return samples

    def check_judge(self, samples: list[Sample]) -> None:
        """Exit unless the judge objects when only the definitions are renamed. A broken judge passes anything."""
        for sample in samples:
            self._replace(sample, sample.path, sample.line)
        if not self._new_errors():
            raise SystemExit("The judge finds no error in unfinished renames. Run it yourself to see why.")

    def suspects(self, samples: list[Sample]) -> list[Sample]:
        """Judge the renames together. Set aside those that the errors name, or else half, until the rest pass."""
        self.reset()
        for sample in samples:
            self._rename(sample)
        if not (samples and (errors := "\n".join(self._new_errors()))):
            return []
        named = [sample for sample in samples if re.search(rf"[\"'.`]{sample.name}\b", errors)]
        if named or len(samples) == 1:
            return (named or samples) + self.suspects(
                [sample for sample in samples if named and sample not in named]
            )
        return self.suspects(samples[::2]) + self.suspects(samples[1::2])

    def outcome(self, sample: Sample) -> str:
        """Judge one rename. Settle it by renaming in the listed lines that the errors name, or else in all."""
        self.reset()
        listed = {(path, int(line)) for path, line in _LISTED_LINE.findall(self._rename(sample).text)}
        outcome = "passes alone"
        while (errors := self._new_errors()) and listed:
            outcome = "settled"
            named = {
                place
                for place in listed
                if re.search(rf"{re.escape(place[0])}[:(]{place[1]}\b", "\n".join(errors))
            }
            for path, line in named or listed:
                self._replace(sample, path, line)
            listed -= named or listed
        outcome = "not settled" if errors else outcome
        print(f"{sample.name}: {outcome}", *errors[:8], sep="\n    ", flush=True)
        return outcome

    def _replace(self, sample: Sample, path: str, line: int) -> None:
        lines = (self.root / path).read_text().split("\n")
        lines[line - 1] = re.sub(
            rf"(?<![^\W_]){sample.name}(?![^\W_])", sample.new_name, lines[line - 1], count=1
        )
        (self.root / path).write_text("\n".join(lines))

    def _rename(self, sample: Sample) -> ToolOutcome:
        column = (self.root / sample.path).read_bytes().split(b"\n")[sample.line - 1].find(
            sample.name.encode()
        ) + 1
        arguments = {"name": f"{sample.path}:{sample.line}:{column}", "new_name": sample.new_name}
        recorder = UndoRecorder(self._session.workspace.tree, "rename")
        index = AsyncIndex.for_turn(self.root, lambda _: None)
        executor = Executor(self._session, self._session.toolset, recorder, index, lambda _: None)
        results: list[ToolOutcome] = []
        calls = [CallPart("1", "rename_symbol", json.dumps(arguments))]
        self._runner.run(executor.run_calls(calls, 100_000, lambda _, result: results.append(result)))
        recorder.close()
        return results[0]

    def _new_errors(self) -> list[str]:
        result = subprocess.run(self._judge, shell=True, cwd=self.root, capture_output=True, text=True)
        lines = (result.stdout + result.stderr).splitlines() if result.returncode else []
        return [line for line in lines if _POSITION.sub("", line) not in self._known_errors]


if __name__ == "__main__":
    main()
