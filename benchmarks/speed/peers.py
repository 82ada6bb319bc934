"""Whole-process times of mc and semble, and the time to all vectors against a plain Chroma pipeline."""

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

from benchmarks.quality.datasets import add_locations, pinned_root, served
from benchmarks.scratch import MC, seconds_to_run
from indexer.common.roots import DEFAULT_EMBEDDING_MODEL
from indexer.common.text import split_lines

QUERY = "how middleware is applied through the pipeline"

Timings = Iterator[tuple[str, float]]  # Each measure's name and seconds.


def warm_seconds(*command: str | Path) -> float:
    return median(seconds_to_run(*command) for _ in range(5))


def time_searches(root: Path, semble: str, home: Path) -> Timings:
    os.environ.update(MC_HOME=str(home), SEMBLE_CACHE_LOCATION=str(home))
    ours = (*MC, "-C", str(root), "search", QUERY)
    theirs = (semble, "search", "-k", "10", QUERY, str(root))
    with served(root):  # Leaving stops the service, whose embedding would slow semble down.
        yield "mc first", seconds_to_run(*ours)
        yield "mc warm, vectors filling in", warm_seconds(*ours)
    yield "semble first", seconds_to_run(*theirs)
    yield "semble warm", warm_seconds(*theirs)


def time_vectors(root: Path, sample: int, home: Path) -> Timings:
    os.environ["MC_HOME"] = str(home)
    with served(root) as client:
        yield "mc all vectors", seconds_to_run(*MC, "index", root)
        search = (*MC, "-C", str(root), "search", QUERY)
        yield "mc warm", seconds_to_run(*search)
        yield "mc warm", warm_seconds(*search)
        texts = chunk_texts(client.folder)
    yield "plain all vectors", plain_pipeline(texts, sample, home / "plain")


def random_static_model(folder: Path) -> Path:
    """A model of random weights, shaped like semble's own and so as fast. It serves for timing only."""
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


def plain_pipeline(texts: list[str], sample: int, folder: Path) -> float:
    """Seconds for sentence-transformers and Chroma on all the texts, from a sample. Imports are not counted."""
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
    add_locations(parser)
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
        for turn in range(arguments.rounds):
            timings += time_searches(root, arguments.semble, scratch / f"home-{turn}")
        if arguments.sample:
            for turn in range(arguments.rounds):
                timings += time_vectors(root, arguments.sample, scratch / f"vectors-{turn}")
    times = defaultdict(list)
    for name, seconds in timings:
        times[name].append(seconds)
    result = {name: round(median(values), 3) for name, values in times.items()}
    print(dict(times), file=sys.stderr)
    print(json.dumps(result | {"load average": round(os.getloadavg()[0], 1)}, indent=2))


if __name__ == "__main__":
    main()
