"""The interface that every embedding model implements."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]  # One unit vector for each text.


class EmbeddingModel(Protocol):
    identity: str  # Changes whenever the same text would get a different vector.
    batch_size: int  # The cards that it embeds in about a second.

    def embed_cards(self, cards: list[str]) -> Vectors: ...

    def embed_queries(self, queries: list[str]) -> Vectors: ...


def normalize(rows: Vectors) -> Vectors:
    lengths = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return np.asarray(rows / lengths, dtype=np.float32)
