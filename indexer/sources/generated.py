"""A source whose files mc writes itself, one for each record, and brings up to date before each use."""

import json
import os
from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from indexer.common.errors import UsageError
from indexer.common.filesystem import write_atomically
from indexer.common.folders import root_key, sources_folder
from indexer.common.secrets.masking import Masker, Secret, read_file_secrets
from indexer.common.text import digest, replace_surrogates
from indexer.files.tree import WorkingTree
from indexer.sources.source import Source
from indexer.sources.storage import erase, locked, make_folder
from indexer.sources.types import SourceFile

OWNER = ".root"  # A file that names the repository, for `mc clean`.
SUFFIX = ".md"
_FORMAT = 1  # Raise it when a record would be written otherwise.


class GeneratedSource(Source):
    noun: str  # One record, as in "commit".

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folder = sources_folder() / root_key(root) / self.name
        self._state_file = self._folder.with_suffix(".json")
        self._draft = self._folder.with_suffix(".tmp")

    @abstractmethod
    def update(self) -> object:
        """Make the folder hold what there is now."""

    def locate(self, path: str, update: bool) -> SourceFile:
        """The start of a record's id is enough, and a commit's may be longer than its file's name."""
        if update:
            self.update()
        given = os.path.basename(path).removesuffix(SUFFIX)
        if os.path.isfile(self._folder / f"{given}{SUFFIX}"):
            return self._place(given + SUFFIX)
        found = [
            name for name in self._written() if given and (name.startswith(given) or given.startswith(name))
        ]
        if len(found) > 1:
            raise UsageError(f"Several {self.name} start with `{given}`. Give more of the id.")
        if not found:
            raise UsageError(
                f"The source {self.name} has no {self.noun} `{given}`. A search there gives ids."
            )
        return self._place(found[0] + SUFFIX)

    def served_root(self) -> Path:
        return self._folder

    def forget(self) -> None:
        """Delete all that is stored. The next use writes what is left."""
        if self._folder.parent.exists():
            with locked(self._folder):
                self._erase()

    def _erase(self) -> None:
        self._state_file.unlink(missing_ok=True)
        self._draft.unlink(missing_ok=True)
        erase(self._folder)

    def _place(self, path: str) -> SourceFile:
        return SourceFile(self.name, path, self._folder / path)

    def _written(self) -> set[str]:
        return {file.stem for file in self._folder.glob(f"*{SUFFIX}")}

    def _write(self, name: str, text: str) -> None:
        """Atomic, but with no wait for the disk: there are thousands, and all can be made again."""
        self._draft.write_bytes(replace_surrogates(text).encode())
        self._draft.replace(make_folder(self._folder) / f"{name}{SUFFIX}")

    def _load_state(self) -> dict[str, Any]:
        """What the last update knew. Files that nothing vouches for are erased."""
        try:
            state = dict(json.loads(self._state_file.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            state = {}
        if state.get("format") == _FORMAT:
            return state
        self._erase()
        return {}

    def _save_state(self, earlier: dict[str, Any], **state: object) -> None:
        state["format"] = _FORMAT
        if state != earlier:
            (self._folder.parent / OWNER).write_bytes(os.fsencode(self._root))
            write_atomically(self._state_file, json.dumps(state).encode())

    def _masker(self, more: Iterable[Secret] = ()) -> Masker:
        tree = WorkingTree(self._root)
        tree.refresh()
        return Masker.from_secrets(
            [*read_file_secrets(self._root / path for path in tree.credential_files), *more]
        )

    def _follow_secrets(self, masker: Masker, state: dict[str, Any]) -> str:
        """Erase the files if they hold what has since become a secret. Returns the state's `secrets`."""
        fingerprint = digest(json.dumps(masker.secrets).encode())
        if fingerprint != state.get("secrets"):
            texts = (file.read_text("utf-8", "replace") for file in self._folder.glob(f"*{SUFFIX}"))
            if any(any(secret.find_in(text)) for text in texts for secret in masker.secrets):
                self._erase()
                state.clear()
        return fingerprint
