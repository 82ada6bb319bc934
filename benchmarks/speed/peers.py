"""Times mc against semble, and its embedding against a plain sentence-transformers and Chroma pipeline.

python -m benchmarks.speed.peers DATA CLONES SEMBLE > times.json
"""

import json
import os
import shutil
import sqlite3
import sys
import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.common import MC, temporary_client
from benchmarks.quality.datasets import add_dataset_arguments, pinned_root
from benchmarks.speed.measure import QUERY, time_command, time_warm_command
from indexer.common.roots import DEFAULT_EMBEDDING_MODEL
from indexer.common.text import split_lines

Timings = Iterator[tuple[str, float]]  # Each measure's name and seconds.


def time_searches(root: Path, semble: str, home: Path) -> Timings:
    os.environ.update(MC_HOME=str(home), SEMBLE_CACHE_LOCATION=str(home))
    ours = (*MC, "-C", str(root), "search", QUERY)
    theirs = (semble, "search", "-k", "10", QUERY, str(root))
    with temporary_client(root):  # Leaving stops the service, whose embedding would slow semble down.
        yield "mc first", time_command(*ours)
        yield "mc warm, vectors filling in", time_warm_command(*ours)
    yield "semble first", time_command(*theirs)
    yield "semble warm", time_warm_command(*theirs)


def time_vectors(root: Path, sample: int, home: Path) -> Timings:
    os.environ["MC_HOME"] = str(home)
    with temporary_client(root) as client:
        yield "mc all vectors", time_command(*MC, "index", root)
        search = (*MC, "-C", str(root), "search", QUERY)
        yield "mc warm", time_command(*search)
        yield "mc warm", time_warm_command(*search)
        texts = chunk_texts(client.folder)
    yield "plain all vectors", time_plain_pipeline(texts, sample, home / "plain")


def random_static_model(folder: Path) -> Path:
    """Write a model with random weights, of the same shape and speed as semble's own."""
    import numpy as np
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import save_file

    folder.mkdir()
    tokenizer = Path(shutil.copy(hf_hub_download(DEFAULT_EMBEDDING_MODEL, "tokenizer.json"), folder))
    size = len(json.loads(tokenizer.read_bytes())["model"]["vocab"])
    weights = np.random.default_rng(0).standard_normal((size, 256), dtype=np.float32)
    save_file({"embeddings": weights}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"normalize": True}))
    return folder


def chunk_texts(index_folder: Path) -> list[str]:
    with closing(sqlite3.connect(index_folder / "catalog.sqlite")) as db:
        rows = db.execute("SELECT text, start, end FROM chunks JOIN sections USING (file, cell)")
        return ["\n".join(split_lines(text)[start - 1 : end]) for text, start, end in rows]


def time_plain_pipeline(texts: list[str], sample: int, folder: Path) -> float:
    """Estimate from a sample how long it takes to embed and store all the texts, without imports."""
    import chromadb
    from chromadb.config import Settings
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    store = chromadb.PersistentClient(folder, Settings(anonymized_telemetry=False))
    collection = store.create_collection("chunks")
    chosen = Random(0).sample(texts, min(sample, len(texts)))
    began = time.perf_counter()
    for start in range(0, len(chosen), 1000):
        batch = chosen[start : start + 1000]
        collection.add([str(start + at) for at in range(len(batch))], model.encode(batch), documents=batch)
    return (time.perf_counter() - began) * len(texts) / len(chosen)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_dataset_arguments(parser)
    parser.add_argument("semble", help="the semble program, from an environment of its own")
    parser.add_argument("--repository", default="laravel-framework")
    parser.add_argument("--random-model", action="store_true", help="give semble random weights")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--sample", type=int, default=1000, help="chunks for the plain pipeline; 0 skips vectors"
    )
    arguments = parser.parse_args()
    timings: list[tuple[str, float]] = []
    with (
        TemporaryDirectory() as folder,
        pinned_root(arguments.data, arguments.clones.resolve(), arguments.repository) as source,
    ):
        scratch = Path(folder).resolve()
        root = shutil.copytree(source, scratch / "code")  # The copy is outside git, so it is the root.
        if arguments.random_model:
            os.environ["SEMBLE_MODEL_NAME"] = str(random_static_model(scratch / "model"))
        for number in range(arguments.rounds):
            timings += time_searches(root, arguments.semble, scratch / f"home-{number}")
        if arguments.sample:
            for number in range(arguments.rounds):
                timings += time_vectors(root, arguments.sample, scratch / f"vectors-{number}")
    times = defaultdict(list)
    for name, seconds in timings:
        times[name].append(seconds)
    result = {name: round(median(values), 3) for name, values in times.items()}
    print(dict(times), file=sys.stderr)
    print(json.dumps(result | {"load average": round(os.getloadavg()[0], 1)}, indent=2))


if __name__ == "__main__":
    main()
