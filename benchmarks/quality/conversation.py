"""Runs 200 scripted steps in an 8,000-token window, on a copy of a repository.

python -m benchmarks.quality.conversation ROOT
"""

import argparse
import os
import sys
from contextlib import closing
from pathlib import Path
from statistics import fmean, median

from benchmarks.common import copy_as_repository, scratch_home
from tests.support.marathon import WINDOW, Marathon
from tests.support.model import ScriptedModel
from tests.support.repo import Repo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="a repository with Python files")
    source = parser.parse_args().root
    with scratch_home() as scratch, closing(ScriptedModel()) as model:
        repo = Repo(copy_as_repository(source, scratch / "code"))
        os.environ.update(OPENAI_BASE_URL=model.url, MC_MODEL="scripted")
        largest = sorted(repo.root.rglob("*.py"), key=lambda file: -file.stat().st_size)[:6]
        run = Marathon(repo, model, [str(file.relative_to(repo.root)) for file in largest], steps=200).run()
    shares = run.repeated_shares()
    print(f"{run.taken} steps and {len(model.requests) - run.taken} summaries")
    print(f"Largest request: {run.largest:,} of {WINDOW:,} tokens")
    print(f"Outdated quotations: {run.marked:,} marked, {len(run.unmarked)} unmarked")
    print(
        f"Share of a request that repeats the last one: mean {fmean(shares):.0%}, median {median(shares):.0%}"
    )
    if run.unmarked or run.largest > WINDOW:
        sys.exit(1)


if __name__ == "__main__":
    main()
