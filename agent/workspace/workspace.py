"""One repository, with the objects that read and check its files."""

from collections.abc import Iterable
from pathlib import Path

from agent.workspace.files import Files
from agent.workspace.secrets import Secrets
from indexer.common.syntax import SyntaxChecker
from indexer.files.tree import WorkingTree


class Workspace:
    def __init__(self, root: Path, keys: Iterable[str]) -> None:
        """Open the repository at `root`. `keys` are secrets to mask that come from outside it."""
        self.root = root
        self.tree = WorkingTree(root)
        self.secrets = Secrets(self.tree, keys)
        self.files = Files(self.tree, self.secrets)
        self.syntax = SyntaxChecker()

    def fork(self) -> "Workspace":
        """Return a workspace for a concurrent agent. The tree and the syntax checker are not thread-safe."""
        forked = Workspace(self.root, keys=())
        forked.secrets.add(self.secrets.masker.secrets)
        forked.files.buffers = self.files.buffers
        return forked

    def close(self) -> None:
        self.syntax.close()
