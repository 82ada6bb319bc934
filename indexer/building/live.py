"""The stores of one repository, and the steps that bring them in line with the disk."""

import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from indexer.building.masking import Masking
from indexer.building.unread import Unread
from indexer.common.errors import CorruptStoreError
from indexer.common.filesystem import RACY_STAMP, Stamp
from indexer.common.text import replace_surrogates
from indexer.files.tree import WorkingTree
from indexer.index import Index, check_counts
from indexer.parsing.workers import Workers
from indexer.store.cards import Cards, by_urgency
from indexer.store.catalog import card_id
from indexer.store.catalog_writer import CatalogWriter
from indexer.store.fact_cache import FactCache, FactReader
from indexer.store.history import History
from indexer.store.keyword_writer import KEYWORDS, KeywordWriter
from indexer.store.records import ParsedFile, ParseJob
from indexer.vectors.stage import VectorStage

# Raise it when the same file would give other chunks, terms, cards or masks. Every index is then rebuilt.
CHUNKER_VERSION = "4"


class LiveIndex:
    """One thread uses it. A first build, a save and a recovery are alike: a `sweep`, then `read_batch`."""

    def __init__(
        self,
        tree: WorkingTree,
        folder: Path,
        max_size: int,
        workers: Workers,
        vectors: VectorStage,
        verify: bool,
    ) -> None:
        self.unread = Unread(max_size)
        self._tree = tree
        self._max_size = max_size
        self.workers = workers
        self._vectors = vectors
        self._history = History(tree.root)
        self._stamps: dict[str, Stamp] | None = None  # None until the first sweep.
        self._must_count = True
        self._last_read: Index | None = None
        self.catalog = CatalogWriter(folder / "catalog.sqlite", verify)
        try:
            self._check_chunker_version(folder)
            self._follow_max_size()
            self.catalog.commit()
            self.facts = FactCache(self.catalog, workers.extractors)
            self._masking = Masking(tree, self.catalog)
            self.is_first_build = not self.catalog.meta("built")
            vectors.follow(Cards(self.catalog.path))
            self._keywords = KeywordWriter(folder / KEYWORDS, verify)
        except Exception:
            self.catalog.close()
            raise

    @staticmethod
    def erase(folder: Path) -> None:
        shutil.rmtree(folder / KEYWORDS, ignore_errors=True)
        for file in folder.glob("catalog.sqlite*"):
            file.unlink()

    @property
    def job(self) -> ParseJob:
        return ParseJob(self._tree.root, self._max_size, self._masking.masker)

    def counts(self) -> tuple[int, int]:
        """How many files have chunks, and how many chunks there are."""
        keywords = self._keywords.committed
        return len(keywords.files), len(keywords.chunks)

    def sweep(self, touched: Collection[str] | None) -> list[str]:
        """Note the files that must be read, and forget those that are gone. Returns the latter."""
        stamps, suspects = self._tree.sweep(None if self._stamps is None else touched)
        self._stamps = stamps
        self.distrust(self._masking.follow())
        known = self.catalog.files
        if suspects is None:
            suspects = {*stamps, *known, *self.unread.costs}
        for path in sorted(
            path for path in suspects if path in stamps and self._is_stale(path, stamps[path])
        ):
            size, *_ = stamps[path]
            self.unread.add(path, size)
        gone = sorted(suspects.difference(stamps))
        for path in gone:
            self.unread.remove(path)
        return self._apply(ParsedFile(path, skipped="it is gone") for path in gone if path in known)

    def distrust(self, paths: Iterable[str]) -> None:
        """Have indexed files read again, whatever their stamps say."""
        for path in paths:
            if known := self.catalog.files.get(path):
                self.catalog.settle(path, RACY_STAMP, "")
                self.unread.add(path, known.size)

    def outdated(self) -> list[str]:
        """The unread files of which the index has an older text."""
        return [path for path in self.unread.costs if path in self.catalog.files]

    def read_batch(self, first: Iterable[str] = ()) -> list[str]:
        """Index some of the unread files, beginning with `first`. Returns those whose content changed."""
        known = self.catalog.files
        digests = {
            path: known[path].digest if path in known else "" for path in self.unread.next_batch(first)
        }
        changed = self._apply(self.workers.parse(self.job, digests))
        if not self.unread:
            self._finish()
        return changed

    def snapshot(self) -> Index:
        """The index as it is now. Hand it to `take_back` after use."""
        self.facts.save()
        if self._last_read and self._last_read.catalog.revision == self.catalog.revision:
            index = self._last_read
            self._last_read = None
        else:
            index = self._new_snapshot()  # Letting go of the old one is slow, so that waits for `take_back`.
        index.job = self.job
        index.folders = frozenset(self._tree.folders)
        index.unread = len(self.unread)
        index.catalog.hold()
        return index

    def take_back(self, index: Index) -> None:
        """Keep a snapshot for the next request, with what was derived from it."""
        index.catalog.release()
        if self._last_read:
            self._last_read.catalog.close()
        self._last_read = index

    def close(self) -> None:
        if self._last_read:
            self._last_read.catalog.close()
        self.facts.close()
        self._keywords.close()
        self.catalog.close()

    def _new_snapshot(self) -> Index:
        catalog = self.catalog.reader()
        return Index(
            job=self.job,
            folders=(),
            catalog=catalog,
            keywords=self._keywords.committed,
            facts=FactReader(catalog, self.facts),
            history=self._history,
            vectors=self._vectors,
            workers=self.workers,
        )

    def _check_chunker_version(self, folder: Path) -> None:
        version = self.catalog.meta("chunker")
        if version is None and (folder / KEYWORDS).exists():
            raise CorruptStoreError("the catalog is missing")
        if version not in (None, CHUNKER_VERSION):
            raise CorruptStoreError("it was made by another version of the chunker")
        if version is None:
            self.catalog.set_meta("chunker", CHUNKER_VERSION)

    def _follow_max_size(self) -> None:
        """A new size limit may admit or exclude any file."""
        max_size = str(self._max_size)
        if self.catalog.meta("max_size") != max_size:
            for path, file in self.catalog.files.items():
                self.catalog.settle(path, RACY_STAMP, file.digest)
            self.catalog.set_meta("max_size", max_size)

    def _finish(self) -> None:
        if self._must_count:
            check_counts(self.catalog, self._keywords.committed)
        self._must_count = False
        if self.is_first_build:
            self.catalog.set_meta("built", "yes")
            self.catalog.commit()
            self.is_first_build = False

    def _is_stale(self, path: str, current: Stamp) -> bool:
        known = self.catalog.files.get(path)
        if known and known.stamp == current and current != RACY_STAMP:
            return False
        return replace_surrogates(path) == path  # SQLite cannot hold any other name.

    def _apply(self, files: Iterable[ParsedFile]) -> list[str]:
        """Write parsed files to the stores, and settle them. Returns the paths whose content changed."""
        digests = {}
        changed = []
        old_cards: set[str] = set()
        new_cards: dict[str, list[str]] = {}
        for parsed in files:
            digests[parsed.path] = parsed.digest
            self.unread.remove(parsed.path)
            before = self.catalog.files.get(parsed.path)
            if parsed.unchanged:
                continue
            if before:
                old_cards.update(chunk.card_id for chunk in self.catalog.chunks_in([before.id]))
            file, chunk_ids = self.catalog.write(parsed)
            self._keywords.write(parsed, file, chunk_ids)
            new_cards[parsed.path] = [
                card_id(chunk.card) for part in parsed.sections for chunk in part.chunks
            ]
            if not parsed.skipped or (before and not before.skipped):
                changed.append(parsed.path)
        if new_cards:
            self.catalog.commit()
            self._keywords.commit()
        self._settle(digests)
        if new_cards:
            still_used = {chunk.card_id for chunk in self.catalog.chunks_with_cards(old_cards)}
            self._vectors.update(by_urgency(new_cards.items()), old_cards - still_used)
        return changed

    def _settle(self, digests: dict[str, str]) -> None:
        stamps = self._stamps or {}
        for path, content_digest in digests.items():
            if path in stamps:
                self.catalog.settle(path, stamps[path], content_digest)
            else:
                self.catalog.forget(path)
        self.catalog.commit()
