"""Stage one of the index, and the one step that brings it in line with the disk."""

import shutil
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from indexer.base.errors import DamagedStore, Skipped
from indexer.base.secrets import MASK, Masker, env_secrets
from indexer.base.stamps import UNSETTLED, Stamp, stamp
from indexer.base.text import digest, encodable
from indexer.chunking.pool import ParserPool
from indexer.files.rules import read_allowed
from indexer.files.tree import Tree
from indexer.store.catalog import Catalog, card_id
from indexer.store.history import History
from indexer.store.keywords import Keywords
from indexer.store.records import ParsedFile, ParseJob
from indexer.vectors.stage import VectorStage

# Raise it when the same file would give other chunks, terms or cards. Every index is then rebuilt.
CHUNKER_VERSION = "1"
_FILES_PER_COMMIT = 2000


class Index:
    def __init__(
        self, tree: Tree, folder: Path, max_size: int, pool: ParserPool, vectors: VectorStage
    ) -> None:
        self.tree, self.pool, self.vectors = tree, pool, vectors
        self.job = ParseJob(tree.root, max_size, Masker())
        self.history = History(tree.root)
        self.progress = (0, 0)  # Files done, of those that the running refresh must read.
        self._env_stamps = ""
        self.catalog = Catalog(folder / "catalog.sqlite")
        try:
            if self.catalog.meta("chunker") is None and (folder / "keywords").exists():
                raise DamagedStore("the catalog is missing")
            if self.catalog.meta("chunker") not in (None, CHUNKER_VERSION):
                raise DamagedStore("it was made by another version of the chunker")
            self.catalog.set_meta("chunker", CHUNKER_VERSION)
            if self.catalog.meta("max_size") != str(max_size):
                for path, file in self.catalog.files.items():
                    self.catalog.settle(path, UNSETTLED, file.digest)
                self.catalog.set_meta("max_size", str(max_size))
            self.catalog.commit()
            self.keywords = Keywords(folder / "keywords")
        except Exception:
            self.catalog.close()
            raise
        self._checked = False
        vectors.reset(self.catalog.cards())

    @staticmethod
    def erase(folder: Path) -> None:
        shutil.rmtree(folder / "keywords", ignore_errors=True)
        for file in folder.glob("catalog.sqlite*"):
            file.unlink()

    def refresh(self, touched: Collection[str] | None = None) -> list[str]:
        """Reconcile with the disk, for the first index, a save and recovery alike. Returns what changed."""
        on_disk = self.tree.sweep(touched)
        self._follow_secrets()
        known = self.catalog.files
        stale = [
            path
            for path, now in on_disk.items()
            if (path not in known or now != known[path].stamp or now == UNSETTLED) and encodable(path) == path
        ]
        gone = sorted(known.keys() - on_disk.keys())
        changed = self._apply((ParsedFile(path, skipped="it is gone") for path in gone), on_disk)
        stale.sort()
        self.progress = (0, len(stale))
        for start in range(0, len(stale), _FILES_PER_COMMIT):
            batch = stale[start : start + _FILES_PER_COMMIT]
            digests = {path: known[path].digest if path in known else "" for path in batch}
            changed += self._apply(self.pool.parse(self.job, digests), on_disk)
        self.progress = (0, 0)
        if (
            not self._checked
            and (len(self.keywords.files), len(self.keywords.chunks)) != self.catalog.counts()
        ):
            raise DamagedStore("the keyword index does not match the catalog")
        self._checked = True
        return changed

    def matches_disk(self, paths: Iterable[str]) -> bool:
        """Compare content, for writes that leave no trace in a file's times. Marks what differs."""
        matches = True
        for path in set(paths) & self.catalog.files.keys():
            try:
                current = digest(read_allowed(self.tree.root, path, self.job.max_size))
            except Skipped:
                current = ""
            if current != self.catalog.files[path].digest:
                self.catalog.settle(path, UNSETTLED, "")
                matches = False
        return matches

    def close(self) -> None:
        self.keywords.close()
        self.catalog.close()

    def _apply(self, files: Iterable[ParsedFile], on_disk: dict[str, Stamp]) -> list[str]:
        digests, changed, written = {}, [], False
        old_cards, new_cards = set[str](), dict[str, str]()
        for parsed in files:
            digests[parsed.path] = parsed.digest
            self.progress = (self.progress[0] + 1, self.progress[1])
            before = self.catalog.files.get(parsed.path)
            if parsed.unchanged:
                continue
            if before:
                old_cards.update(chunk.card_id for chunk in self.catalog.chunks_in([before.id]))
            self.keywords.write(parsed, *self.catalog.write(parsed))
            written = True
            for section in parsed.sections:
                new_cards.update((card_id(chunk.card), chunk.card) for chunk in section.chunks)
            if not parsed.skipped or (before and not before.skipped):
                changed.append(parsed.path)
        if written:
            self.catalog.commit()
            self.keywords.commit()
        for path, content in digests.items():
            if path in on_disk:
                self.catalog.settle(path, on_disk[path], content)
            else:
                self.catalog.forget(path)
        self.catalog.commit()
        still_used = {chunk.card_id for chunk in self.catalog.chunks_with_cards(old_cards)}
        self.vectors.update(new_cards, old_cards - still_used)
        return changed

    def _follow_secrets(self) -> None:
        """A change to a `.env` file changes what is masked in every other file."""
        files, now = sorted(self.tree.root / path for path in self.tree.env_files), time.time_ns()
        stamps = [stamp(str(file), now) for file in files]
        state = str(now if UNSETTLED in stamps else stamps)
        if state == self._env_stamps:
            return
        self.job = self.job._replace(masker=Masker.of(env_secrets(files)))
        if state != self.catalog.meta("env"):
            if any(self.catalog.files_containing(lead + value) for value, lead in self.job.masker.secrets):
                raise DamagedStore("it holds a value that a `.env` file now marks as secret")
            for file in self.catalog.files_containing(MASK):
                self.catalog.settle(self.catalog.paths[file], UNSETTLED, "")
            self.catalog.set_meta("env", state)
        self._env_stamps = state
