"""What undo's record adds to a command, now and in the first release: `python -m benchmarks.undo_cost CLONES`."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.checkouts import git
from benchmarks.scratch import scratch_home, track
from benchmarks.speed.scale import assemble

_PROJECT = Path(__file__).parents[1]
_RELEASE = "22bca20"
_IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")

# Each version records two commands that do nothing. As in a real turn, the tree is already listed.
_PROGRAM = """
import asyncio, json, pathlib, sys, time
from indexer.files.tree import Tree
from {module} import Recorder

async def main():
    tree = Tree(pathlib.Path(sys.argv[1]))
    tree.follow_folders()
    recorder = Recorder(tree, "a request")
    seconds = []
    for _ in range(2):
        began = time.perf_counter()
        {recording}:
            pass
        seconds.append(time.perf_counter() - began)
    recorder.close()
    print(json.dumps(seconds))

asyncio.run(main())
"""
_THEN = _PROGRAM.format(module="agent.undo.recorder", recording="with recorder.command()")
_NOW = _PROGRAM.format(module="agent.undo.recorder", recording="async with recorder.recording_command()")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder of checked-out repositories")
    parser.add_argument("--lines", type=int, default=2_500_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with scratch_home() as scratch:
        root = _clean_repository(options.clones, scratch / "code", options.lines)
        git(_PROJECT, "archive", f"--output={scratch}/release.tar", _RELEASE)
        shutil.unpack_archive(scratch / "release.tar", scratch / "release")
        then = []
        now = []
        for _ in range(options.rounds):  # By turns, so that both meet the same load.
            then.append(_measure(scratch / "release", _THEN, root))
            now.append(_measure(_PROJECT, _NOW, root))
    share = _report("now", now) / _report(_RELEASE, then)
    print(f"The first command's record takes {share:.1%} of the time that it took")


def _clean_repository(clones: Path, root: Path, lines: int) -> Path:
    """Committed and packed, as a clone is."""
    files = assemble(clones, root, lines)
    print(f"{len(files):,} files, {sum(file.stat().st_size for file in files) / 1e6:.0f} MB")
    git(track(root), *_IDENTITY, "-c", "maintenance.auto=false", "commit", "--quiet", "--message=All")
    git(root, "gc", "--quiet")
    git(root, "status", "--short")
    return root


def _measure(source: Path, program: str, root: Path) -> tuple[float, float, int]:
    """The seconds that the first and the second command took, and the bytes that were stored."""
    home = Path(os.environ["MC_HOME"])
    first, second = json.loads(subprocess.check_output([sys.executable, "-c", program, root], cwd=source))
    stored = sum(file.stat().st_size for file in home.rglob("*") if file.is_file())
    shutil.rmtree(home)
    return first, second, stored


def _report(version: str, rounds: list[tuple[float, float, int]]) -> float:
    first, second, stored = map(median, zip(*rounds, strict=True))
    print(f"{version:<8} first command {first:.3f} s, second {second:.3f} s, {stored / 1e6:.1f} MB stored")
    return float(first)


if __name__ == "__main__":
    main()
