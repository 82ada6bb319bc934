"""The secrets that a session masks: provider keys, environment variables, and values in credential files."""

import os
import threading
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from agent.tasks import run_to_completion
from indexer.common.secrets.credential_files import GIT_CONFIG
from indexer.common.secrets.masking import Masker, Secret, environment_secrets, read_file_secrets
from indexer.files.tree import WorkingTree

_MASK_CACHE_SIZE = 8192


class Secrets:
    """A growing set of secrets. A value stays masked even after it is removed from its file."""

    def __init__(self, tree: WorkingTree, keys: Iterable[str]) -> None:
        self._lock = threading.Lock()  # Concurrent reads of other repositories add secrets.
        self._trees = {tree.root: tree}
        self._secrets = {*map(Secret, keys), *environment_secrets(os.environ)}
        self.masker = Masker.from_secrets(self._secrets)
        self._cached_mask = lru_cache(_MASK_CACHE_SIZE)(
            Masker.mask
        )  # Each step masks the whole conversation.

    def mask(self, text: str) -> str:
        return self._cached_mask(self.masker, text)

    def add(self, secrets: list[Secret]) -> None:
        with self._lock:
            self._secrets.update(secrets)
            self.masker = Masker.from_secrets(self._secrets)

    def add_key(self, key: str) -> None:
        self.add([Secret(key)])

    def add_repository(self, root: Path) -> None:
        """Also mask the secrets of another repository, and include it in every refresh."""
        if root not in self._trees:
            tree = WorkingTree(root)
            self.add(_read_secrets(tree))
            self._trees[root] = tree

    async def refresh(self) -> None:
        """Read the credential files again."""
        self.add(await run_to_completion(self._read_all))

    def _read_all(self) -> list[Secret]:
        main, *others = self._trees.values()
        existing = [main, *(tree for tree in others if tree.root.is_dir())]
        return [secret for tree in existing for secret in _read_secrets(tree)]


def _read_secrets(tree: WorkingTree) -> list[Secret]:
    tree.refresh()
    return read_file_secrets(tree.root / path for path in (*tree.credential_files, GIT_CONFIG))
