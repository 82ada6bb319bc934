"""What must be added to the vector store and removed from it, and how much to do at a time."""

from collections.abc import Collection, Sequence
from itertools import islice

_FIRST_BATCH = 16
_CACHED_BATCH = 32
_LARGEST_BATCH = 1024


class Backlog:
    """The difference between the catalog's cards and those that have a vector, by id. Its user locks it.

    The card that came last is embedded first, so a save goes before the rest of a first build.
    """

    def __init__(self) -> None:
        self.wanted: dict[str, None] = {}  # In order of arrival, as is the next.
        self.missing: dict[str, None] = {}
        self.surplus: set[str] = set()
        self._stored: set[str] = set()

    def is_empty(self) -> bool:
        return not self.missing and not self.surplus

    def set_wanted(self, card_ids: dict[str, None]) -> None:
        self.wanted = card_ids
        self._compare()

    def set_stored(self, card_ids: set[str]) -> None:
        self._stored = card_ids
        self._compare()

    def update(self, added: Sequence[str], removed: set[str]) -> None:
        """Follow a change of the catalog."""
        for card_id in removed:
            self.wanted.pop(card_id, None)
            self.missing.pop(card_id, None)
        self.wanted |= dict.fromkeys(added)
        self.missing |= {card_id: None for card_id in added if card_id not in self._stored}
        self.surplus = (self.surplus | (removed & self._stored)).difference(added)

    def newest_missing(self, limit: int) -> list[str]:
        return list(islice(reversed(self.missing), limit))

    def record(self, added: Collection[str], removed: set[str]) -> None:
        """Follow a change of the store. A save may have wanted or dropped any of these cards meanwhile."""
        self._stored -= removed
        self._stored.update(added)
        self.surplus -= removed
        self.surplus.update(card_id for card_id in added if card_id not in self.wanted)
        self.missing |= {card_id: None for card_id in removed if card_id in self.wanted}
        for card_id in added:
            self.missing.pop(card_id, None)

    def _compare(self) -> None:
        self.missing = {card_id: None for card_id in self.wanted if card_id not in self._stored}
        self.surplus = self._stored - self.wanted.keys()


class BatchSize:
    """How many cards to embed at a time, so that a batch takes about as long as is wished."""

    def __init__(self) -> None:
        self.cards = _FIRST_BATCH

    def after_cached(self) -> None:
        """A batch from the cache is quick, which says nothing of the next."""
        self.cards = max(self.cards, _CACHED_BATCH)

    def after_computed(self, took: float, wished: float, least: int) -> None:
        fitting = int(self.cards * wished / took)
        self.cards = max(least, min(fitting, 2 * self.cards, _LARGEST_BATCH))
