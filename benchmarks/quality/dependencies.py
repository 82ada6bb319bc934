"""Asks questions whose answers are in dependencies. APPS holds `fief` and `ungit`, with their packages.

python -m benchmarks.quality.dependencies APPS
"""

import argparse
import json
import subprocess
import time
import tomllib
from pathlib import Path

from benchmarks.common import MC, scratch_home
from indexer.client import IndexClient
from indexer.common.folders import sources_folder
from indexer.protocol import BuildIndex

_QUESTIONS = Path(__file__).with_name("dependency_questions.toml")
_TOP_K = 5

Answers = dict[str, str]  # A text from the answering lines, by file.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apps", type=Path)
    parser.add_argument("--only", help="the name of one application")
    parser.add_argument("--no-vectors", action="store_true", help="skip the round that waits for them")
    options = parser.parse_args()
    for name, entries in tomllib.loads(_QUESTIONS.read_text()).items():
        if options.only not in (None, name):
            continue
        questions = {entry["question"]: entry["answers"] for entry in entries}
        with scratch_home():
            _ask_all(f"{name}, from an empty cache", options.apps / name, questions)
            if not options.no_vectors:
                IndexClient(sources_folder() / "packages").ask(BuildIndex())
                _ask_all(f"{name}, with all vectors", options.apps / name, questions)


def _ask_all(title: str, root: Path, questions: dict[str, Answers]) -> None:
    print(f"{title}\nFile  Lines  Seconds  Question")
    files = []
    lines = []
    for question, answers in questions.items():
        began = time.perf_counter()
        command = [*MC, "-C", str(root), "search", question, "--source=dependencies", "--json", f"-k{_TOP_K}"]
        hits = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["results"]
        seconds = time.perf_counter() - began
        in_file = {rank: hit for rank, hit in enumerate(hits, 1) if hit["path"] in answers}
        files.append(min(in_file, default=0))
        lines.append(
            min((rank for rank, hit in in_file.items() if answers[hit["path"]] in hit["text"]), default=0)
        )
        print(f"{files[-1] or '-':>4}  {lines[-1] or '-':>5}  {seconds:7.1f}  {question}", flush=True)
    found = [len(list(filter(None, ranks))) for ranks in (files, lines)]
    print(f"In the first {_TOP_K}: the file for {found[0]} of {len(questions)}, its lines for {found[1]}.\n")


if __name__ == "__main__":
    main()
