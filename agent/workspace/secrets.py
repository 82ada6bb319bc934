"""The secrets that a session masks: provider keys, environment variables, and values in credential files."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

from agent.tasks import run_to_completion
from agent.workspace.printed_secrets import printed_secrets
from indexer.common.secrets.masking import Masker, Secret, environment_secrets
from indexer.common.text import digest
from indexer.files.secrets import WorkTreeSecrets
from indexer.files.tree import WorkingTree


class Secrets:
    """A growing set of secrets. A value stays masked even after it is removed from its file."""

    def __init__(self, tree: WorkingTree, keys: Iterable[str]) -> None:
        self._lock = threading.Lock()  # Concurrent reads of other repositories add secrets.
        self._root = tree.root
        self._trees = {tree.root: WorkTreeSecrets(tree)}
        self._secrets = {*map(Secret, keys), *environment_secrets(os.environ)}
        self.masker = Masker.from_secrets(self._secrets)
        self._clean_digests: set[str] = set()  # Of texts with no secret. Each step masks all messages again.

    def mask(self, text: str) -> str:
        clean_digests = self._clean_digests  # Before the masker, which another thread replaces first.
        key = digest(text.encode(errors="replace"))
        masked = text if key in clean_digests else self.masker.mask(text)
        if masked == text:
            clean_digests.add(key)
        return masked

    def add(self, secrets: Iterable[Secret]) -> None:
        with self._lock:
            if new := set(secrets) - self._secrets:
                self._secrets |= new
                self.masker = Masker.from_secrets(self._secrets)
                self._clean_digests = set()

    def add_key(self, key: str) -> None:
        self.add([Secret(key)])

    def add_repository(self, root: Path) -> None:
        """Also mask the secrets of another repository, and include it in every refresh."""
        if root not in self._trees:
            work_tree = WorkTreeSecrets(WorkingTree(root))
            self.add(_read(work_tree))
            self._trees[root] = work_tree

    async def refresh(self, command: str = "", output: str = "") -> None:
        """Read the credential files that have changed, and any that a command and its output show."""
        await run_to_completion(lambda: self._refresh(command, output))

    def _refresh(self, command: str, output: str) -> None:
        self.add(list(printed_secrets(self._root, command, output)))
        for root, work_tree in list(self._trees.items()):
            if root == self._root or root.is_dir():
                self.add(_read(work_tree))


def _read(work_tree: WorkTreeSecrets) -> frozenset[Secret]:
    work_tree.tree.refresh()
    return work_tree.read()
