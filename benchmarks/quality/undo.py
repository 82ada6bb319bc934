"""Checks undo's invariants over many random histories. It is much faster with TMPDIR on a RAM disk.

python -m benchmarks.quality.undo
"""

import argparse
import time
import traceback
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.undo.simulation import run_history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    began = time.perf_counter()
    tally: Counter[str] = Counter()
    failed = []
    for seed in range(options.first_seed, options.first_seed + options.histories):
        with TemporaryDirectory(prefix="mc-undo-") as folder:
            try:
                tally += run_history(seed, Path(folder).resolve())
            except Exception as error:
                print(*traceback.format_exception_only(error), sep="", flush=True)
                failed.append(seed)
    for kind, number in sorted(tally.items()):
        print(f"{number:8,}  {kind}")
    print(f"{len(failed)} of {options.histories:,} histories failed, in {time.perf_counter() - began:.0f} s")
    if failed:
        raise SystemExit(f"Seeds: {failed}")


if __name__ == "__main__":
    main()
