"""One repository, as the agent works in it."""

from collections.abc import Iterable
from pathlib import Path

from agent.workspace.files import Files
from agent.workspace.secrets import Secrets
from indexer.api import SyntaxChecker
from indexer.files.tree import WorkingTree


class Workspace:
    def __init__(self, root: Path, keys: Iterable[str]) -> None:
        """Open the repository at `root`. `keys` are secrets that come from outside the repository."""
        self.root = root
        self.tree = WorkingTree(root)
        self.secrets = Secrets(self.tree, keys)
        self.files = Files(self.tree, self.secrets)
        self.syntax = SyntaxChecker()

    def fork(self) -> "Workspace":
        """One for an agent that works at the same time, as a tree and a parser serve one thread at a time."""
        sibling = Workspace(self.root, keys=())
        sibling.secrets.add(list(self.secrets.masker.secrets))
        sibling.files.buffers = self.files.buffers
        return sibling

    def close(self) -> None:
        self.syntax.close()
