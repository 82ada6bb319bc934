"""The child process that holds the model, the vector cache and Chroma, so that their crashes are contained.

Searches run concurrently with each other and with one write.
"""

import os
import socket
import time
from pathlib import Path

import psutil

from indexer.common.environment import machine_id
from indexer.common.filesystem import is_on_network_disk
from indexer.common.folders import vector_cache_file
from indexer.common.roots import DEFAULT_EMBEDDING_MODEL, ENDPOINT_PREFIX
from indexer.common.settings import IndexSettings
from indexer.embeddings.cache import VectorCache
from indexer.embeddings.model import EmbeddingModel, Vectors

_FLUSH_SIZE = 512  # Chroma is several times slower on small batches.
_NEGLIGIBLE_CPU_SHARE = 0.15


class EmbeddingWorker:
    """The parent calls `load`, then `open`, then the other methods. `prune` needs neither."""

    def load(self, model: str, settings: IndexSettings) -> None:
        self._model = load_model(model, settings)

    def open(self, state_file: Path, settings: IndexSettings, wanted: list[str]) -> set[str]:
        """Open the store, and return the ids of the cards that have a vector in it."""
        _hide_dotenv_from_chroma()
        from indexer.embeddings.chroma import LocalChroma, SharedChroma

        cache_file = _cache_file() if settings.vector_cache_size else state_file.with_name("no-cache.sqlite")
        self._cache = VectorCache(cache_file, settings.vector_cache_size, self._model.identity)
        self._store = (
            SharedChroma(state_file, settings, self._model.identity, wanted)
            if settings.chroma_url
            else LocalChroma(state_file, self._model.identity)
        )
        self._buffer: dict[str, Vectors] = {}
        self._cpu_monitor = CpuMonitor()
        return self._store.ids

    def add(self, cards: dict[str, str], flush: bool) -> int:
        """Store the cards' vectors, and return how many had to be computed."""
        needed = cards.keys() - self._store.find_existing(cards)
        self._buffer |= self._cache.get(needed)
        uncached = [card_id for card_id in cards if card_id in needed and card_id not in self._buffer]
        if uncached:
            rows = self._model.embed_cards([cards[card_id] for card_id in uncached])
            computed = dict(zip(uncached, rows, strict=True))
            self._cache.put(computed)
            self._buffer |= computed
        if flush or len(self._buffer) >= _FLUSH_SIZE:
            self._flush()
        return len(uncached)

    def remove(self, card_ids: set[str]) -> bool:
        """Remove vectors, and return whether the store should be rebuilt to reclaim their space."""
        self._flush()
        return self._store.remove(card_ids)

    def search(self, text: str, limit: int, among: list[str] | None, also: list[str]) -> dict[str, float]:
        """Return the similarity of the nearest cards, and of those in `also`."""
        self.verify()
        (query,) = self._model.embed_queries([text])
        nearest = self._store.search(query, limit, among)
        unscored = [card_id for card_id in also if card_id not in nearest]
        return nearest | self._store.search(query, len(unscored), unscored)

    def verify(self) -> None:
        self._store.verify()

    def cpu_share_of_others(self) -> float:
        return self._cpu_monitor.share_of_others()

    def prune(self, settings: IndexSettings, days: int) -> int:
        _hide_dotenv_from_chroma()
        from indexer.embeddings.chroma import prune

        return prune(settings, days)

    def _flush(self) -> None:
        if self._buffer:
            self._store.add(self._buffer)
            self._buffer = {}


def load_model(name: str, settings: IndexSettings) -> EmbeddingModel:
    """Load a model by name. Each kind imports its own heavy libraries."""
    # Both libraries report usage unless these are set before they are imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if name.startswith(ENDPOINT_PREFIX):
        from indexer.embeddings.endpoint_model import EndpointModel

        return EndpointModel(name.removeprefix(ENDPOINT_PREFIX), settings.embedding_url)
    if name == DEFAULT_EMBEDDING_MODEL:
        from indexer.embeddings.onnx_model import OnnxModel

        return OnnxModel(name)
    from indexer.embeddings.transformer_model import TransformerModel

    return TransformerModel(name)


class CpuMonitor:
    """Measures how busy other programs keep the machine.

    `nice` cannot replace this: Linux divides the CPU between sessions first, and the service has its own.
    """

    def __init__(self) -> None:
        self._last = _cpu_seconds()

    def share_of_others(self) -> float:
        """Return the share of all CPU time since the last call that went to other processes."""
        now = _cpu_seconds()
        total, others = (after - before for before, after in zip(self._last, now, strict=True))
        self._last = now
        share = others / total if total > 0 else 0.0
        return share if share > _NEGLIGIBLE_CPU_SHARE else 0.0


def _cpu_seconds() -> tuple[float, float]:
    """Return the machine's total CPU time, and the part that other processes have used."""
    times = psutil.cpu_times()
    busy = times.user + times.system
    return busy + times.nice + times.idle, busy - time.process_time()


def _cache_file() -> Path:
    """Give each machine its own cache on a network disk, where SQLite's write-ahead log cannot be shared."""
    file = vector_cache_file()
    if is_on_network_disk(file.parent):
        return file.with_stem(f"{file.stem}-{machine_id() or socket.gethostname()}")
    return file


def _hide_dotenv_from_chroma() -> None:
    """Leave the current folder, because importing Chroma reads settings from a `.env` there."""
    os.chdir("/")
