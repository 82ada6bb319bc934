"""Whole-process times of mc and semble, and the time to all vectors against a plain Chroma pipeline."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.datasets import add_locations, pinned_root, served
from indexer.base.roots import DEFAULT_EMBEDDING_MODEL
from indexer.base.text import split_lines

QUERY = "how middleware is applied through the pipeline"
MC = [sys.executable, "-m", "cli"]


def seconds(command: Sequence[object]) -> float:
    began = time.perf_counter()
    subprocess.run([*map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - began


def first_and_warm(command: Sequence[object]) -> tuple[float, float]:
    return seconds(command), median(seconds(command) for _ in range(5))


def random_static_model(folder: Path) -> Path:
    """Shaped like semble's own model, so as fast, for where that cannot be downloaded. It ranks nothing."""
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
    collection = chromadb.PersistentClient(folder, Settings(anonymized_telemetry=False)).create_collection(
        "chunks"
    )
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
    times: dict[str, list[float]] = defaultdict(list)
    with (
        TemporaryDirectory() as scratch,
        pinned_root(arguments.data, arguments.clones.resolve(), arguments.repository) as source,
    ):
        root = Path(
            shutil.copytree(source, Path(scratch).resolve() / "code")
        )  # Outside git, so it is the root.
        if arguments.random_model:
            os.environ["SEMBLE_MODEL_NAME"] = str(random_static_model(Path(scratch, "model")))
        for turn in range(arguments.rounds):
            os.environ["MC_HOME"] = os.environ["SEMBLE_CACHE_LOCATION"] = f"{scratch}/home-{turn}"
            with served(root):  # It stops the service, whose embedding would slow semble down.
                ours = first_and_warm([*MC, "-C", root, "search", QUERY])
            theirs = first_and_warm([arguments.semble, "search", "-k", 10, QUERY, root])
            names = ("mc first", "mc warm, vectors filling in", "semble first", "semble warm")
            for name, value in zip(names, ours + theirs, strict=True):
                times[name].append(value)
        for turn in range(arguments.rounds if arguments.sample else 0):
            os.environ["MC_HOME"] = f"{scratch}/vectors-{turn}"
            with served(root) as client:
                times["mc all vectors"].append(seconds([*MC, "index", root]))
                times["mc warm"].extend(first_and_warm([*MC, "-C", root, "search", QUERY]))
                texts = chunk_texts(client.folder)
            times["plain all vectors"].append(
                plain_pipeline(texts, arguments.sample, Path(scratch, f"chroma-{turn}"))
            )
    result = {name: round(median(values), 3) for name, values in times.items()}
    print(dict(times), file=sys.stderr)
    print(json.dumps(result | {"load average": round(os.getloadavg()[0], 1)}, indent=2))


if __name__ == "__main__":
    main()
