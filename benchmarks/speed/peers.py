"""Times mc against semble: the first result, the whole index and a warm search, as whole processes.

python -m benchmarks.speed.peers DATA CLONES SEMBLE
"""

import json
import os
import shutil
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.common import MC, print_table, temporary_client
from benchmarks.quality.datasets import add_dataset_arguments, pinned_root
from benchmarks.speed.measure import QUERY, time_command, time_warm_command
from indexer.client import IndexClient

_TOKENIZER = "Xenova/all-MiniLM-L6-v2"
_SETTLE_SECONDS = 5  # After a build, the service extracts references in the background.


def time_round(root: Path, semble: str, home: Path) -> dict[str, tuple[float, float]]:
    """Return mc's and semble's seconds for each measure. Both start with empty caches."""
    os.environ["SEMBLE_CACHE_LOCATION"] = str(home / "semble")
    theirs = (semble, "search", "-k", "10", QUERY, str(root))
    ours = (*MC, "-C", str(root), "search", QUERY)
    their_first = time_command(*theirs)
    their_warm = time_warm_command(*theirs)
    with _empty_home(root, home / "search"):
        first = time_command(*ours)
    with _empty_home(root, home / "index") as client:
        whole = time_command(*MC, "index", root)
        if client.status()["pending_vectors"]:
            raise SystemExit("`mc index` left vectors pending.")
        time.sleep(_SETTLE_SECONDS)
        warm = time_warm_command(*ours)
    return {
        "The whole index, against semble's first search": (whole, their_first),
        "First result": (first, their_first),
        "Warm search, with all vectors": (warm, their_warm),
    }


@contextmanager
def _empty_home(root: Path, home: Path) -> Iterator[IndexClient]:
    """Leaving stops the service, whose background work would slow the next measure."""
    os.environ["MC_HOME"] = str(home)
    with temporary_client(root) as client:
        yield client


def random_static_model(folder: Path) -> Path:
    """Write a model with random weights, of the same shape and speed as semble's own."""
    import numpy as np
    from huggingface_hub import hf_hub_download

    folder.mkdir()
    tokenizer = Path(shutil.copy(hf_hub_download(_TOKENIZER, "tokenizer.json"), folder))
    size = len(json.loads(tokenizer.read_bytes())["model"]["vocab"])
    weights = np.random.default_rng(0).standard_normal((size, 256), dtype=np.float32)
    tensor = {"dtype": "F32", "shape": weights.shape, "data_offsets": [0, weights.nbytes]}
    header = json.dumps({"embeddings": tensor}).encode().ljust(256)  # The padding aligns the data.
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + weights.tobytes())
    (folder / "config.json").write_text(json.dumps({"normalize": True}))
    return folder


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_dataset_arguments(parser)
    parser.add_argument("semble", help="the semble program, from an environment of its own")
    parser.add_argument("--repository", default="laravel-framework")
    parser.add_argument("--random-model", action="store_true", help="give semble random weights")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        pinned_root(arguments.data, arguments.clones.resolve(), arguments.repository) as source,
    ):
        scratch = Path(folder).resolve()
        root = shutil.copytree(source, scratch / "code")  # The copy is outside git, so it is the root.
        if arguments.random_model:
            os.environ["SEMBLE_MODEL_NAME"] = str(random_static_model(scratch / "model"))
        homes = (scratch / f"round-{number}" for number in range(arguments.rounds))
        rounds = [time_round(root, arguments.semble, home) for home in homes]
    print(rounds, file=sys.stderr)
    rows = {}
    for measure in rounds[0]:
        ours, theirs = map(median, zip(*(times[measure] for times in rounds), strict=True))
        rows[measure] = [ours, theirs, ours / theirs]
    print_table(["Median seconds", "mc", "semble", "Ratio"], rows)
    print(f"Load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
