"""The worker process that holds the model, the cache and Chroma. A crash here ends no search.

Searches run beside each other and beside one other call.
"""

import os
import socket
from pathlib import Path

from indexer.common.environment import machine_id
from indexer.common.filesystem import is_on_network_disk
from indexer.common.folders import vector_cache_file
from indexer.common.settings import IndexSettings
from indexer.vectors.cache import VectorCache
from indexer.vectors.crowding import Crowding
from indexer.vectors.models import Vectors, load_model

_WRITE_EVERY = 512  # Chroma is several times slower on small batches.


class Vectoriser:
    def load(self, model: str, settings: IndexSettings) -> None:
        self._model = load_model(model, settings)

    def open(self, folder: Path, settings: IndexSettings, erase: bool, wanted: list[str]) -> set[str]:
        """Open the store, and return the cards that already have a vector in it."""
        _shield_chroma()
        from indexer.vectors.chroma import LocalChroma
        from indexer.vectors.shared_chroma import SharedChroma

        cache_file = _cache_file() if settings.vector_cache_size else folder / "no-cache.sqlite"
        self._cache = VectorCache(cache_file, settings.vector_cache_size, self._model.identity)
        self._store = (
            SharedChroma(folder, settings, self._model.identity, wanted)
            if settings.chroma_url
            else LocalChroma(folder, self._model.identity, erase)
        )
        self._unwritten: dict[str, Vectors] = {}
        self._crowding = Crowding()
        return self._store.ids

    def add(self, cards: dict[str, str], is_last: bool) -> int:
        """Store the cards' vectors, and return how many had to be computed."""
        needed = cards.keys() - self._store.adopt(cards)
        self._unwritten |= self._cache.get(needed)
        missing = [card_id for card_id in cards if card_id in needed and card_id not in self._unwritten]
        if missing:
            rows = self._model.embed_cards([cards[card_id] for card_id in missing])
            computed = dict(zip(missing, rows, strict=True))
            self._cache.put(computed)
            self._unwritten |= computed
        if is_last or len(self._unwritten) >= _WRITE_EVERY:
            self._write()
        return len(missing)

    def crowding(self) -> float:
        return self._crowding.share()

    def remove(self, card_ids: set[str]) -> bool:
        self._write()
        return self._store.remove(card_ids)

    def search(self, text: str, limit: int, among: list[str] | None, also: list[str]) -> dict[str, float]:
        """The similarity of the nearest cards, and of those in `also`."""
        self.verify()
        (query,) = self._model.embed_queries([text])
        found = self._store.search(query, limit, among)
        rest = [card_id for card_id in also if card_id not in found]
        return found | self._store.search(query, len(rest), rest)

    def verify(self) -> None:
        self._store.verify()

    def prune(self, settings: IndexSettings, days: int) -> int:
        _shield_chroma()
        from indexer.vectors.shared_chroma import prune

        return prune(settings, days)

    def _write(self) -> None:
        if self._unwritten:
            self._store.add(self._unwritten)
            self._unwritten = {}


def _cache_file() -> Path:
    """SQLite's write-ahead log needs shared memory, so machines that share a home each keep their own."""
    file = vector_cache_file()
    if is_on_network_disk(file.parent):
        return file.with_stem(f"{file.stem}-{machine_id() or socket.gethostname()}")
    return file


def _shield_chroma() -> None:
    """Keep Chroma from the `.env` in the current folder, which it would take settings from on import."""
    os.chdir("/")
