"""What the sandbox adds to a command: `python -m benchmarks.sandbox ROOT...`. It changes nothing in a root."""

import argparse
import os
import statistics
import time
from contextlib import closing
from pathlib import Path

from benchmarks.scratch import scratch_home
from tests.support.agent import AgentDriver
from tests.support.repo import Repo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", type=Path, nargs="+", help="checked-out repositories")
    parser.add_argument("--runs", type=int, default=40)
    options = parser.parse_args()
    print("| Repository | Folders | --yes, ms | --auto, ms | Added, ms |\n| --- | --- | --- | --- | --- |")
    with scratch_home() as scratch:
        os.environ["HOME"] = str(scratch)
        for root in options.roots:
            _compare(Repo(root), options.runs)
    print(f"\nMedians of {options.runs} interleaved calls, at a load of {os.getloadavg()[0]:.1f}.")


def _compare(repo: Repo, runs: int) -> None:
    """Times a whole call of `execute_command`, from its approval to its result."""
    with closing(AgentDriver(repo)) as bare, closing(AgentDriver(repo, auto=True)) as sandboxed:
        if warnings := sandboxed.agent.session.warnings:
            raise SystemExit(warnings[0])
        pairs = [(_milliseconds(bare), _milliseconds(sandboxed)) for _ in range(runs)]
        outside, inside = map(statistics.median, zip(*pairs, strict=True))
        folders = len(bare.agent.session.workspace.tree.folders)
    print(f"| {repo.root.name} | {folders:,} | {outside:.0f} | {inside:.0f} | {inside - outside:.0f} |")


def _milliseconds(agent: AgentDriver) -> float:
    began = time.perf_counter()
    result = agent.run("true")
    elapsed = time.perf_counter() - began
    if result.error:
        raise SystemExit(result.text)
    agent.end_turn()
    return 1000 * elapsed


if __name__ == "__main__":
    main()
