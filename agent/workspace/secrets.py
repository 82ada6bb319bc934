"""The secrets that one session knows of: provider keys, variables, and the values in credential files."""

import os
import threading
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from agent.tasks import run_to_completion
from indexer.common.secrets.credential_files import GIT_CONFIG
from indexer.common.secrets.masking import Masker, Secret, environment_secrets, read_file_secrets
from indexer.files.tree import WorkingTree

_CACHED_TEXTS = 8192


class Secrets:
    """A value stays masked for the rest of the session, even after it leaves its file."""

    def __init__(self, tree: WorkingTree, keys: Iterable[str]) -> None:
        self._adding = threading.Lock()  # Reads of other repositories run side by side.
        self._trees = {tree.root: tree}
        self._known = {*map(Secret, keys), *environment_secrets(os.environ)}
        self.masker = Masker.from_secrets(self._known)
        self._cached = lru_cache(_CACHED_TEXTS)(Masker.mask)  # Each step masks the whole conversation again.

    def mask(self, text: str) -> str:
        return self._cached(self.masker, text)

    def add_key(self, key: str) -> None:
        self.add([Secret(key)])

    async def refresh(self) -> None:
        """Learn what the credential files hold now."""
        self.add(await run_to_completion(self._read_files))

    def follow(self, root: Path) -> None:
        """From now on, know the secrets of another repository too."""
        if root not in self._trees:
            tree = WorkingTree(root)
            self.add(_secrets_of(tree))
            self._trees[root] = tree

    def _read_files(self) -> list[Secret]:
        own, *others = self._trees.values()
        present = [own, *(tree for tree in others if tree.root.is_dir())]
        return [secret for tree in present for secret in _secrets_of(tree)]

    def add(self, secrets: list[Secret]) -> None:
        with self._adding:
            self._known.update(secrets)
            self.masker = Masker.from_secrets(self._known)


def _secrets_of(tree: WorkingTree) -> list[Secret]:
    tree.refresh()
    return read_file_secrets(tree.root / path for path in (*tree.credential_files, GIT_CONFIG))
