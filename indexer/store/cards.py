"""The catalog's cards, as the vectors need them. Their text stays on disk until it is embedded."""

import json
from collections.abc import Iterable
from pathlib import Path

from indexer.common.file_types import detect_role
from indexer.store.catalog import open_reader

_URGENCY = {"source": 2, "test": 1, "docs": 1}


class Cards:
    def __init__(self, catalog: Path) -> None:
        self._db = open_reader(catalog)

    def ids(self) -> dict[str, None]:
        """Every card, the most urgent last."""
        query = "SELECT path, (SELECT group_concat(card_id) FROM chunks WHERE file = files.id) FROM files"
        rows = self._db.execute(query).fetchall()
        return dict.fromkeys(by_urgency((path, ids.split(",")) for path, ids in rows if ids))

    def texts(self, card_ids: list[str]) -> dict[str, str]:
        """Those of the cards that some chunk still has."""
        query = "SELECT value, (SELECT card FROM chunks WHERE card_id = value) FROM json_each(?)"
        rows = self._db.execute(query, (json.dumps(card_ids),)).fetchall()
        return {card_id: card for card_id, card in rows if card is not None}


def by_urgency(files: Iterable[tuple[str, list[str]]]) -> list[str]:
    """The cards of some paths. Source is wanted first, and comes last. Before it come tests and docs."""
    ordered = sorted(files, key=lambda file: _URGENCY.get(detect_role(file[0]), 0))
    return [card_id for _, card_ids in ordered for card_id in card_ids]
