"""Tracks which vectors must be added to the store and which removed from it."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import Protocol


class CardSource(Protocol):
    """The catalog's cards."""

    def ids(self) -> list[str]: ...

    def texts(self, card_ids: list[str]) -> dict[str, str]: ...


class Backlog:
    """The difference between the catalog's card ids and the store's. The caller does the locking.

    The newest card is embedded first, so a saved file goes ahead of the rest of a first build.
    """

    def __init__(self) -> None:
        self.missing: dict[str, None] = {}  # An ordered set, oldest first.
        self.obsolete: set[str] = set()
        self.is_loaded = False  # Whether it matches the catalog.
        self._stored: set[str] = set()
        self._updates_during_load: list[tuple[Sequence[str], set[str]]] | None = None

    @property
    def is_done(self) -> bool:
        return self.is_loaded and not (self.missing or self.obsolete)

    @property
    def total(self) -> int:
        """The number of cards in the catalog."""
        return len(self._stored) - len(self.obsolete) + len(self.missing)

    def card_ids(self) -> list[str]:
        return [*(self._stored - self.obsolete), *self.missing]

    def invalidate(self) -> None:
        """Note that the catalog was reopened, so its cards must be loaded again."""
        self.is_loaded = False
        self._updates_during_load = None

    def begin_load(self) -> None:
        """Record updates from now on, because the load may or may not see them."""
        self._updates_during_load = []

    def finish_load(self, card_ids: list[str]) -> None:
        self._compare(card_ids, self._stored)
        self.is_loaded = True
        for added, removed in self._updates_during_load or ():
            self.update(added, removed)
        self._updates_during_load = None

    def set_stored(self, card_ids: set[str]) -> None:
        self._compare(self.card_ids(), card_ids)

    def update(self, added: Sequence[str], removed: set[str]) -> None:
        """Apply a change of the catalog."""
        if not self.is_loaded:
            if self._updates_during_load is not None:
                self._updates_during_load.append((added, removed))
            return
        for card_id in removed:
            self.missing.pop(card_id, None)
        self.missing |= {card_id: None for card_id in added if card_id not in self._stored}
        self.obsolete = (self.obsolete | (removed & self._stored)).difference(added)

    def newest_missing(self, limit: int) -> list[str]:
        return list(islice(reversed(self.missing), limit))

    def record_batch(self, added: Collection[str], removed: set[str]) -> None:
        """Apply a change of the store. A save may have added or removed any of these cards meanwhile."""
        self.missing |= dict.fromkeys(removed - self.obsolete)
        self.obsolete -= removed
        self.obsolete.update(card_id for card_id in added if card_id not in self.missing)
        self._stored -= removed
        self._stored.update(added)
        for card_id in added:
            self.missing.pop(card_id, None)

    def _compare(self, wanted: list[str], stored: set[str]) -> None:
        self.missing = {card_id: None for card_id in wanted if card_id not in stored}
        self.obsolete = stored.difference(wanted)
        self._stored = stored
