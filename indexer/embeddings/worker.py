"""The child process that holds the model, the vector cache and Chroma, so that their crashes are contained.

Searches run concurrently with each other and with one write.
"""

import os
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from indexer.common.batching import batches
from indexer.common.environment import machine_id
from indexer.common.filesystem import is_on_network_disk
from indexer.common.folders import vector_cache_file
from indexer.common.roots import DEFAULT_EMBEDDING_MODEL, ENDPOINT_PREFIX
from indexer.common.settings import IndexSettings
from indexer.embeddings.cache import VectorCache
from indexer.embeddings.model import EmbeddingModel, Vectors
from indexer.embeddings.static_model import StaticModel

_ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"
_PIPELINE_BATCH = 2500  # Chroma stores this many vectors while the next are computed.


class EmbeddingWorker:
    """The parent calls `load`, then `open`, then the other methods. `prune` needs neither."""

    def load(self, model: str, settings: IndexSettings) -> int:
        """Load the model, and return how many cards to give it at a time."""
        self._model = load_model(model, settings)
        return self._model.batch_size

    def open(self, state_file: Path, settings: IndexSettings, wanted: list[str], capacity: int) -> set[str]:
        """Open the store, and return the ids of the cards that have a vector in it."""
        _hide_dotenv_from_chroma()
        from indexer.embeddings.chroma import LocalChroma, SharedChroma

        cache_file = _cache_file() if settings.vector_cache_size else state_file.with_name("no-cache.sqlite")
        self._cache = VectorCache(cache_file, settings.vector_cache_size, self._model.identity)
        self._store = (
            SharedChroma(state_file, settings, self._model.identity, wanted)
            if settings.chroma_url
            else LocalChroma(state_file, self._model.identity, capacity)
        )
        return self._store.ids

    def add(self, cards: dict[str, str]) -> int:
        """Store the cards' vectors, and return how many had to be computed."""

        def embed(card_ids: Sequence[str]) -> tuple[dict[str, Vectors], dict[str, Vectors]]:
            cached = self._cache.get(card_ids)
            texts = {card_id: cards[card_id] for card_id in card_ids if card_id not in cached}
            rows = self._model.embed_cards(list(texts.values())) if texts else ()
            computed = dict(zip(texts, rows, strict=True))
            self._cache.put(computed)
            return cached, computed

        # In order, the ids of one write share pages of Chroma's SQLite index.
        needed = sorted(cards.keys() - self._store.find_existing(cards))
        count = 0
        with ThreadPoolExecutor(1) as thread:
            for cached, computed in thread.map(embed, batches(needed, _PIPELINE_BATCH)):
                self._store.add(cached | computed)
                count += len(computed)
        return count

    def remove(self, card_ids: set[str]) -> bool:
        """Remove vectors, and return whether the store should be rebuilt to reclaim their space."""
        return self._store.remove(card_ids)

    def search(self, text: str, limit: int, among: list[str] | None, also: list[str]) -> dict[str, float]:
        """Return the similarity of the nearest cards, and of those in `also`."""
        self.verify()
        (query,) = self._model.embed_queries([text])
        nearest = self._store.search(query, limit, among)
        unscored = [card_id for card_id in also if card_id not in nearest]
        return nearest | self._store.search(query, len(unscored), unscored)

    def similar_words(self, words: list[str]) -> dict[str, dict[str, float]]:
        """Return each word's neighbours. Only the built-in model has vectors for single words."""
        model = self._model
        return {word: model.similar_words(word) for word in words} if isinstance(model, StaticModel) else {}

    def verify(self) -> None:
        self._store.verify()

    def prune(self, settings: IndexSettings, days: int) -> int:
        _hide_dotenv_from_chroma()
        from indexer.embeddings.chroma import prune

        return prune(settings, days)


def load_model(name: str, settings: IndexSettings) -> EmbeddingModel:
    """Load a model by name. Each kind imports its own heavy libraries."""
    if name == DEFAULT_EMBEDDING_MODEL:
        return StaticModel()
    # ONNX Runtime and the hub client report usage unless these are set before they are imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if name.startswith(ENDPOINT_PREFIX):
        from indexer.embeddings.endpoint_model import EndpointModel

        return EndpointModel(name.removeprefix(ENDPOINT_PREFIX), settings.embedding_url)
    if name == _ONNX_MODEL:
        from indexer.embeddings.onnx_model import OnnxModel

        return OnnxModel(name)
    from indexer.embeddings.transformer_model import TransformerModel

    return TransformerModel(name)


def _cache_file() -> Path:
    """Give each machine its own cache on a network disk, where SQLite's write-ahead log cannot be shared."""
    file = vector_cache_file()
    if is_on_network_disk(file.parent):
        return file.with_stem(f"{file.stem}-{machine_id() or socket.gethostname()}")
    return file


def _hide_dotenv_from_chroma() -> None:
    """Leave the current folder, because importing Chroma reads settings from a `.env` there."""
    os.chdir("/")
