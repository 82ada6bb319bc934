"""The index of one repository, and the one step that brings it in line with the disk."""

import shutil
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from indexer.base.errors import DamagedStore, Skipped
from indexer.base.secrets import MASK, Masker, Secret, env_secrets
from indexer.base.stamps import UNSETTLED, Stamp, stamp
from indexer.base.text import digest, encodable
from indexer.base.worker import Progress, Worker
from indexer.chunking.pool import ParserPool
from indexer.chunking.references.cache import FactCache
from indexer.files.rules import read_allowed
from indexer.files.tree import Tree
from indexer.store.catalog import Catalog, card_id
from indexer.store.history import History
from indexer.store.keywords import Keywords
from indexer.store.records import ParsedFile, ParseJob
from indexer.vectors.stage import VectorStage

# Raise it when the same file would give other chunks, terms, cards or masks. Every index is then rebuilt.
CHUNKER_VERSION = "3"
_FILES_PER_COMMIT = 2000


class Index:
    def __init__(
        self, tree: Tree, folder: Path, max_size: int, pool: ParserPool, vectors: VectorStage
    ) -> None:
        self.tree = tree
        self.pool = pool
        self.vectors = vectors
        self.job = ParseJob(tree.root, max_size, Masker())
        self.history = History(tree.root)
        self.progress = Progress(0, 0)  # Of the files that the running refresh must read.
        self._env_stamps = ""
        self.catalog = Catalog(folder / "catalog.sqlite")
        try:
            self._check_chunker_version(folder)
            self._follow_max_size()
            self.catalog.commit()
            self.keywords = Keywords(folder / "keywords")
        except Exception:
            self.catalog.close()
            raise
        self.facts = FactCache(self.catalog)
        self.signatures = Worker("indexer.chunking.signatures")
        self._counts_checked = False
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
        stale = sorted(path for path, current in on_disk.items() if self._is_stale(path, current))
        gone = sorted(known.keys() - on_disk.keys())
        changed = self._apply((ParsedFile(path, skipped="it is gone") for path in gone), on_disk)
        self.progress = Progress(0, len(stale))
        for start in range(0, len(stale), _FILES_PER_COMMIT):
            batch = stale[start : start + _FILES_PER_COMMIT]
            digests = {path: known[path].digest if path in known else "" for path in batch}
            changed += self._apply(self.pool.parse(self.job, digests), on_disk)
        self.progress = Progress(0, 0)
        self._check_counts_once()
        return changed

    def matches_disk(self, paths: Iterable[str]) -> bool:
        """Compare content, for writes that leave no trace in a file's times. What differs becomes stale."""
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
        self.facts.close()
        self.signatures.stop()
        self.keywords.close()
        self.catalog.close()

    def _check_chunker_version(self, folder: Path) -> None:
        version = self.catalog.meta("chunker")
        if version is None and (folder / "keywords").exists():
            raise DamagedStore("the catalog is missing")
        if version not in (None, CHUNKER_VERSION):
            raise DamagedStore("it was made by another version of the chunker")
        self.catalog.set_meta("chunker", CHUNKER_VERSION)

    def _follow_max_size(self) -> None:
        """A new size limit may admit or exclude any file."""
        max_size = str(self.job.max_size)
        if self.catalog.meta("max_size") != max_size:
            for path, file in self.catalog.files.items():
                self.catalog.settle(path, UNSETTLED, file.digest)
            self.catalog.set_meta("max_size", max_size)

    def _check_counts_once(self) -> None:
        if self._counts_checked:
            return
        if (len(self.keywords.files), len(self.keywords.chunks)) != self.catalog.counts():
            raise DamagedStore("the keyword index does not match the catalog")
        self._counts_checked = True

    def _is_stale(self, path: str, current: Stamp) -> bool:
        known = self.catalog.files.get(path)
        if known and known.stamp == current and current != UNSETTLED:
            return False
        return encodable(path) == path  # SQLite cannot hold any other name.

    def _apply(self, files: Iterable[ParsedFile], on_disk: dict[str, Stamp]) -> list[str]:
        """Write parsed files to the stores, and settle them. Returns the paths whose content changed."""
        digests = {}
        changed = []
        written = False
        old_cards: set[str] = set()
        new_cards: dict[str, str] = {}
        for parsed in files:
            digests[parsed.path] = parsed.digest
            self.progress = Progress(self.progress.done + 1, self.progress.total)
            before = self.catalog.files.get(parsed.path)
            if parsed.unchanged:
                continue
            if before:
                old_cards.update(chunk.card_id for chunk in self.catalog.chunks_in([before.id]))
            file, chunk_ids = self.catalog.write(parsed)
            self.keywords.write(parsed, file, chunk_ids)
            written = True
            for section in parsed.sections:
                new_cards.update((card_id(chunk.card), chunk.card) for chunk in section.chunks)
            if not parsed.skipped or (before and not before.skipped):
                changed.append(parsed.path)
        if written:
            self.catalog.commit()
            self.keywords.commit()
        self._settle(digests, on_disk)
        still_used = {chunk.card_id for chunk in self.catalog.chunks_with_cards(old_cards)}
        self.vectors.update(new_cards, old_cards - still_used)
        return changed

    def _settle(self, digests: dict[str, str], on_disk: dict[str, Stamp]) -> None:
        for path, content_digest in digests.items():
            if path in on_disk:
                self.catalog.settle(path, on_disk[path], content_digest)
            else:
                self.catalog.forget(path)
        self.catalog.commit()

    def _follow_secrets(self) -> None:
        """A change to a `.env` file changes what is masked in every other file."""
        files = sorted(self.tree.root / path for path in self.tree.env_files)
        now = time.time_ns()
        stamps = [stamp(str(file), now) for file in files]
        state = str(now if UNSETTLED in stamps else stamps)
        if state == self._env_stamps:
            return
        self.job = self.job._replace(masker=Masker.of(env_secrets(files)))
        if state != self.catalog.meta("env"):
            if any(map(self._holds, self.job.masker.secrets)):
                raise DamagedStore("it holds a value that a `.env` file now marks as secret")
            for file in self.catalog.files_containing(MASK):
                self.catalog.settle(self.catalog.paths[file], UNSETTLED, "")
            self.catalog.set_meta("env", state)
        self._env_stamps = state

    def _holds(self, secret: Secret) -> bool:
        files = self.catalog.files_containing(secret.lead + secret.value)
        sections = (section for file in files for section in self.catalog.sections(file).values())
        return any(any(secret.find_in(section.text)) for section in sections)
