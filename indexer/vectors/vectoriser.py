"""The worker process that holds the model, the cache and Chroma. A crash here ends no search."""

import os
from pathlib import Path

from indexer.home.folders import vector_cache_file
from indexer.home.settings import Settings
from indexer.vectors.cache import VectorCache
from indexer.vectors.models import Vectors, load_model

_WRITE_EVERY = 512  # Chroma is several times slower on small batches.


class Vectoriser:
    def load(self, model: str) -> None:
        self._model = load_model(model)

    def open(self, folder: Path, settings: Settings, erase: bool) -> set[str]:
        """Returns the cards that already have a vector in the store."""
        for name in [name for name in os.environ if name.upper().startswith("CHROMA_")]:
            del os.environ[name]  # Meant for the user's own Chroma; they would redirect this one.
        from indexer.vectors.chroma import LocalChroma

        self._cache = VectorCache(vector_cache_file(), settings.vector_cache_size, self._model.identity)
        self._store = LocalChroma(folder, self._model.identity, erase)
        self._unwritten: dict[str, Vectors] = {}
        return self._store.ids

    def add(self, cards: dict[str, str], last: bool) -> int:
        """Returns how many vectors had to be computed."""
        self._unwritten |= self._cache.get(cards)
        missing = [card_id for card_id in cards if card_id not in self._unwritten]
        if missing:
            rows = self._model.embed_cards([cards[card_id] for card_id in missing])
            computed = dict(zip(missing, rows, strict=True))
            self._cache.put(computed)
            self._unwritten |= computed
        if last or len(self._unwritten) >= _WRITE_EVERY:
            self._write()
        return len(missing)

    def remove(self, card_ids: set[str]) -> bool:
        self._write()
        return self._store.remove(card_ids)

    def search(self, text: str, limit: int, among: list[str] | None, also: list[str]) -> dict[str, float]:
        """The similarity of the nearest cards, and of those in `also`."""
        self._write()
        query = self._model.embed_queries([text])[0]
        found = self._store.search(query, limit, among)
        rest = [card_id for card_id in also if card_id not in found]
        return found | self._store.search(query, len(rest), rest)

    def _write(self) -> None:
        if self._unwritten:
            self._store.add(self._unwritten)
            self._unwritten = {}
