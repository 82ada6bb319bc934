"""What mc has found out about a model on a server. It lapses after a week, as servers are upgraded."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress

from agent.models.presets import Endpoint
from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder
from indexer.common.lenient_json import LenientJson
from indexer.common.text import digest

_LIFETIME = 7 * 24 * 3600


class Memory:
    def __init__(self, endpoint: Endpoint) -> None:
        name = digest(f"{endpoint.address} {endpoint.provider.api} {endpoint.model}".encode(errors="replace"))
        self._file = app_folder("cache") / "models" / f"{name}.json"

    def recall(self) -> dict[str, int]:
        """Each finding, and when it was made."""
        try:
            saved = LenientJson(json.loads(self._file.read_bytes()))
        except (OSError, ValueError):
            return {}
        return {
            name: saved[name].count for name in saved.fields if time.time() - saved[name].count < _LIFETIME
        }

    def keep(self, findings: Iterable[str]) -> None:
        known = self.recall()
        if new := {name: int(time.time()) for name in findings if name not in known}:
            with suppress(OSError):  # Forgetting costs one refused request.
                make_private_folder(self._file.parent)
                write_atomically(self._file, json.dumps(known | new).encode())
