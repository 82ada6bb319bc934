"""Follows the `.env` files. A change to one of them changes what is masked in every other file."""

import time

from indexer.common.errors import CorruptStoreError
from indexer.common.filesystem import RACY_STAMP, file_stamp
from indexer.common.secrets.masking import MASK, Masker, Secret, read_file_secrets
from indexer.files.tree import WorkingTree
from indexer.store.catalog_writer import CatalogWriter


class Masking:
    def __init__(self, tree: WorkingTree, catalog: CatalogWriter) -> None:
        self.masker = Masker()
        self._tree = tree
        self._catalog = catalog
        self._state = ""

    def follow(self) -> list[str]:
        """Bring the masker up to date. Returns the files whose masks may now be wrong."""
        files = sorted(self._tree.root / path for path in self._tree.credential_files)
        now = time.time_ns()
        stamps = [file_stamp(str(file), now) for file in files]
        state = str(now if RACY_STAMP in stamps else stamps)
        if state == self._state:
            return []
        self.masker = Masker.from_secrets(read_file_secrets(files))
        self._state = state
        if state == self._catalog.meta("env"):
            return []
        if any(map(self._is_stored, self.masker.secrets)):
            raise CorruptStoreError("it holds a value that a `.env` file now marks as secret")
        self._catalog.set_meta("env", state)
        return [self._catalog.paths[file] for file in self._catalog.files_containing(MASK)]

    def _is_stored(self, secret: Secret) -> bool:
        files = self._catalog.files_containing(secret.lead + secret.value)
        sections = (section for file in files for section in self._catalog.sections(file).values())
        return any(any(secret.find_in(section.text)) for section in sections)
