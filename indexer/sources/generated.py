"""The base of sources for which mc generates one Markdown file per record, before each search."""

import json
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from indexer.common.build import BUILD_FINGERPRINT
from indexer.common.errors import UsageError
from indexer.common.filesystem import write_atomically
from indexer.common.folders import root_key, sources_folder
from indexer.common.secrets.masking import Masker, Secret
from indexer.common.text import replace_surrogates
from indexer.files.secrets import WorkTreeSecrets
from indexer.files.tree import WorkingTree
from indexer.sources.source import Source
from indexer.sources.storage import erase, locked, make_folder
from indexer.sources.types import SourceFile

ROOT_MARKER = ".root"  # Holds the repository's path, for `mc clean`.
SUFFIX = ".md"


class GeneratedSource(Source):
    noun: str  # What a record is called, such as "commit".

    def __init__(self, root: Path) -> None:
        self._root = root
        self.folder = sources_folder() / root_key(root) / self.name
        self._state_file = self.folder.with_suffix(".json")
        self._temporary_file = self.folder.with_suffix(".tmp")
        self._state: dict[str, Any] = {}  # What the last update saved.

    @abstractmethod
    def update(self) -> object:
        """Write and delete files until the folder matches the current records."""

    def locate(self, path: str, update: bool) -> SourceFile:
        """Find a record by a prefix of its id, or by a full id that is longer than its file's name."""
        if update:
            self.update()
        record_id = os.path.basename(path).removesuffix(SUFFIX)
        if os.path.isfile(self.folder / f"{record_id}{SUFFIX}"):
            return self._source_file(record_id + SUFFIX)
        known = self._record_ids() if record_id else set()
        matches = [name for name in known if name.startswith(record_id) or record_id.startswith(name)]
        if len(matches) > 1:
            raise UsageError(f"Several {self.name} start with `{record_id}`. Give more of the id.")
        if not matches:
            raise UsageError(
                f"The source {self.name} has no {self.noun} `{record_id}`. A search there gives ids."
            )
        return self._source_file(matches[0] + SUFFIX)

    def delete(self) -> None:
        """Delete the files and their index. The next search generates them again."""
        if self.folder.parent.exists():
            with locked(self.folder):
                self._erase()

    def _erase(self) -> None:
        self._state = {}
        self._state_file.unlink(missing_ok=True)
        self._temporary_file.unlink(missing_ok=True)
        erase(self.folder)

    def _record_ids(self) -> set[str]:
        return {file.stem for file in self.folder.glob(f"*{SUFFIX}")}

    def _write(self, name: str, text: str) -> None:
        """Write atomically but without fsync: there are thousands of files, and all can be regenerated."""
        self._temporary_file.write_bytes(replace_surrogates(text).encode())
        self._temporary_file.replace(make_folder(self.folder) / f"{name}{SUFFIX}")

    @contextmanager
    def _updating(self) -> Iterator[None]:
        """Lock the folder and load its state. If that is missing or from another build, erase the files."""
        with locked(self.folder):
            try:
                self._state = dict(json.loads(self._state_file.read_bytes()))
            except (FileNotFoundError, ValueError, TypeError):
                self._state = {}
            if self._state.get("build") != BUILD_FINGERPRINT:
                self._erase()
            yield

    def _save_state(self, **changes: object) -> None:
        state = {**self._state, **changes, "build": BUILD_FINGERPRINT}
        if state != self._state:
            (self.folder.parent / ROOT_MARKER).write_bytes(os.fsencode(self._root))
            write_atomically(self._state_file, json.dumps(state).encode())
            self._state = state

    def _refresh_secrets(self, extra_secrets: Iterable[Secret] = ()) -> Masker:
        """Return a masker for today's secrets. Erase the files if they contain a value that is now one."""
        tree = WorkingTree(self._root)
        tree.refresh()
        masker = Masker.from_secrets([*WorkTreeSecrets(tree).read(), *extra_secrets])
        if masker.fingerprint != self._state.get("secrets"):
            texts = (file.read_text("utf-8", "replace") for file in self.folder.glob(f"*{SUFFIX}"))
            if any(any(secret.find_in(text)) for text in texts for secret in masker.secrets):
                self._erase()
        return masker
