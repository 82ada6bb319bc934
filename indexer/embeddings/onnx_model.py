"""MiniLM: int8 weights on ONNX Runtime, with no torch."""

from concurrent.futures import ThreadPoolExecutor
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Tokenizer
from tqdm import tqdm

from indexer.common.environment import usable_cores
from indexer.common.errors import McError, first_line, raise_if_transient
from indexer.common.text import digest
from indexer.common.workers import report_download
from indexer.embeddings.hub import trust_extra_ca_bundles
from indexer.embeddings.model import Vectors, normalize

_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"  # Another would invalidate stored vectors.
_CARD_TOKENS = 32
_QUERY_TOKENS = 128
_MAX_BATCH = 8  # A larger batch is no quicker, and needs more padding.


class OnnxModel:
    batch_size = 256

    def __init__(self, name: str) -> None:
        weights = _cached_download(name, "onnx/model_quantized.onnx")
        vocabulary = _cached_download(name, "tokenizer.json")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # For short texts, one batch on each core is quicker.
        self._cores = usable_cores()
        self._threads = ThreadPoolExecutor(self._cores)
        try:
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(str(vocabulary))
        except Exception as error:
            raise_if_transient(error, "the embedding model")
            raise McError(
                f"the model's files are damaged ({first_line(error)}). "
                f"Delete {vocabulary.parents[2]} and run `mc index`"
            ) from None
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_QUERY_TOKENS)
        self.identity = f"{name} {digest(weights.read_bytes())} {_CARD_TOKENS}"

    def embed_cards(self, cards: list[str]) -> Vectors:
        tokens = [self._tokenize(card, _CARD_TOKENS) for card in cards]
        longest_first = sorted(range(len(cards)), key=lambda position: -len(tokens[position]))
        # Every core gets the same number of batches, so that they finish together.
        count = self._cores * ceil(len(cards) / (self._cores * _MAX_BATCH))
        groups = np.array_split(longest_first, count)
        batches = ([tokens[position] for position in group] for group in groups if len(group))
        rows = np.concatenate(list(self._threads.map(self._embed, batches)))
        return rows[np.argsort(longest_first)]

    def embed_queries(self, queries: list[str]) -> Vectors:
        return self._embed([self._tokenize(query, _QUERY_TOKENS) for query in queries])

    def _tokenize(self, text: str, limit: int) -> list[int]:
        *tokens, end_token = self._tokenizer.encode(text).ids
        return [*tokens[: limit - 1], end_token]

    def _embed(self, texts: list[list[int]]) -> Vectors:
        """Run the model on one batch, and mean-pool each text's token states."""
        width = max(map(len, texts))
        ids = np.array([tokens + [0] * (width - len(tokens)) for tokens in texts], dtype=np.int64)
        mask = (ids > 0).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states, *_ = self._session.run(None, inputs)
        return normalize((mask[:, None, :].astype(np.float32) @ states)[:, 0])


class _DownloadReporter(tqdm):  # type: ignore[misc]
    """Sends a download's progress to the service instead of drawing it."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": False})

    def display(self, *_: object, **__: object) -> None:
        report_download(int(self.n), int(self.total or 0))


def _cached_download(name: str, file: str) -> Path:
    cached = try_to_load_from_cache(name, file, revision=_REVISION)
    if isinstance(cached, str):
        return Path(cached)
    report_download(0, 0)
    try:
        trust_extra_ca_bundles()
        return Path(hf_hub_download(name, file, revision=_REVISION, tqdm_class=_DownloadReporter))
    except Exception as error:
        raise McError(
            f"the model {name} could not be downloaded ({first_line(error.__cause__ or error)}). "
            "Run `mc index` when huggingface.co can be reached"
        ) from None
