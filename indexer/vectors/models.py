"""The embedding back ends, behind one protocol."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from indexer.common.roots import DEFAULT_EMBEDDING_MODEL, ENDPOINT_PREFIX
from indexer.common.settings import IndexSettings

Vectors = NDArray[np.float32]  # One row a text, each of length 1.


class EmbeddingModel(Protocol):
    identity: str  # Changes whenever the same text would get another vector.

    def embed_cards(self, cards: list[str]) -> Vectors: ...

    def embed_queries(self, queries: list[str]) -> Vectors: ...


def load_model(name: str, settings: IndexSettings) -> EmbeddingModel:
    if name.startswith(ENDPOINT_PREFIX):
        from indexer.vectors.endpoint_model import EndpointModel

        return EndpointModel(name.removeprefix(ENDPOINT_PREFIX), settings.embedding_url)
    if name == DEFAULT_EMBEDDING_MODEL:
        from indexer.vectors.onnx_model import OnnxModel

        return OnnxModel(name)
    from indexer.vectors.transformer_model import TransformerModel

    return TransformerModel(name)


def normalised(rows: Vectors) -> Vectors:
    lengths = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return np.asarray(rows / lengths, dtype=np.float32)
