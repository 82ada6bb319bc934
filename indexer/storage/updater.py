"""Brings the catalog and the keyword index in line with the disk, and takes snapshots of them."""

import shutil
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from pathlib import Path

from indexer.common.batching import RateEstimator, batches_by_size
from indexer.common.build import BUILD_FINGERPRINT
from indexer.common.errors import CorruptStoreError
from indexer.common.filesystem import RACY_STAMP, Stamp
from indexer.common.secrets.masking import MASK, Masker, Secret
from indexer.common.text import replace_surrogates
from indexer.embeddings.vector_index import VectorIndex
from indexer.files.secrets import WorkTreeSecrets
from indexer.files.tree import WorkingTree
from indexer.protocol import BuildProgress
from indexer.storage.catalog import CATALOG_FILE, CardReader, CatalogWriter
from indexer.storage.fact_cache import FactCache, FactReader
from indexer.storage.history import CommitHistory
from indexer.storage.keywords import KEYWORDS_FOLDER, KeywordWriter
from indexer.storage.records import ParsedFile, ParseOptions
from indexer.storage.snapshot import IndexSnapshot, verify_counts
from indexer.storage.worker_pools import WorkerPools

BATCH_BYTES = 16_000_000  # Waiting requests are served between batches.
_BYTES_PER_CALL = 200_000  # To a worker. Small calls keep every core busy to the end of a batch.
_MAX_IDLE_SNAPSHOTS = 2  # As many as requests usually run at once.
_FILE_OVERHEAD_BYTES = 2000  # The fixed cost of indexing a file, as an equivalent size.


class IndexUpdater:
    """Used by one thread. A first build, a save and a repair all run `sweep`, then `index_batch` until done."""

    def __init__(
        self,
        tree: WorkingTree,
        folder: Path,
        max_size: int,
        workers: WorkerPools,
        vectors: VectorIndex,
        verify: bool,
    ) -> None:
        self.pending = PendingFiles(max_size)
        self.workers = workers
        self._tree = tree
        self._vectors = vectors
        self._work_tree_secrets = WorkTreeSecrets(tree)
        self._secrets: frozenset[Secret] | None = None
        self.parse_options = ParseOptions(tree.root, max_size, Masker())
        self._history = CommitHistory(tree.root)
        self._stamps: dict[str, Stamp] = {}  # As of the last sweep.
        self._counts_verified = False
        self._idle_snapshots: list[IndexSnapshot] = []
        self.catalog = CatalogWriter(folder / CATALOG_FILE, verify)
        with ExitStack() as on_error:
            on_error.callback(self.catalog.close)
            self._check_build(folder)
            self._apply_max_size()
            self.catalog.commit()
            self.facts = FactCache(self.catalog, workers.extractors)
            self.is_first_build = not self.catalog.meta("built")
            self.keywords = KeywordWriter(folder / KEYWORDS_FOLDER, verify)
            on_error.callback(self.keywords.close)
            self._drop_unflushed_files()
            vectors.set_cards(CardReader(self.catalog.path))
            on_error.pop_all()

    @staticmethod
    def erase(folder: Path) -> None:
        shutil.rmtree(folder / KEYWORDS_FOLDER, ignore_errors=True)
        for file in folder.glob(f"{CATALOG_FILE}*"):
            file.unlink()

    def sweep(self, changed_paths: Collection[str] | None) -> list[str]:
        """Queue new and modified files, remove deleted files, and return the deleted paths.

        If `changed_paths` is None, every file is checked.
        """
        stamps, candidates = self._tree.stat_files(changed_paths if self._stamps else None)
        self._stamps = stamps
        self._refresh_masker()
        indexed = self.catalog.files
        if candidates is None:
            candidates = {*stamps, *indexed, *self.pending.sizes}
        modified = (path for path in stamps.keys() & candidates if self._needs_indexing(path, stamps[path]))
        for path in sorted(modified):
            size, *_ = stamps[path]
            self.pending.add(path, size)
        deleted = sorted(candidates.difference(stamps))
        for path in deleted:
            self.pending.remove(path)
        gone = [indexed[path] for path in deleted if path in indexed]
        self._commit([], {card for file in gone for card in self._remove(file.id)})
        return [file.path for file in gone if not file.skipped]

    def mark_stale(self, paths: Iterable[str]) -> None:
        """Queue indexed files to be parsed again, even if their stamps are unchanged."""
        for path in paths:
            if file := self.catalog.files.get(path):
                self.catalog.set_stamp(path, RACY_STAMP, "")
                self.pending.add(path, file.size)

    def stale_paths(self) -> list[str]:
        """Return the pending files of which the index has an older version."""
        return [path for path in self.pending.sizes if path in self.catalog.files]

    def index_batch(self, priority_paths: Iterable[str] = ()) -> list[str]:
        """Index one batch of pending files, and return the paths whose content changed."""
        indexed = self.catalog.files
        batch = self.pending.next_batch(priority_paths)
        calls = batches_by_size(batch, self.pending.sizes.__getitem__, _BYTES_PER_CALL)
        known_digests = [
            {path: indexed[path].digest if path in indexed else "" for path in paths} for paths in calls
        ]
        with self.workers.start_parsing(self.parse_options, known_digests) as parsed:
            if self.keywords.needs_commit:  # Earlier batches go to disk while the workers parse this one.
                self.catalog.checkpoint()
                if self.keywords.has_grown:
                    self.flush()
            changed = self._store(parsed)
        if not self.pending:
            self._finish_build()
        return changed

    def flush(self) -> None:
        """Commit the keyword index, if it is behind the catalog."""
        if self.catalog.unflushed_files():
            self.keywords.commit()
            self.catalog.mark_flushed()

    def snapshot(self) -> IndexSnapshot:
        """Take a snapshot of the index. Pass it to `release_snapshot` after use."""
        self.facts.save()
        if self.keywords.needs_commit:
            self.flush()
        if self._idle_snapshots and self._idle_snapshots[-1].catalog.revision == self.catalog.revision:
            snapshot = self._idle_snapshots.pop()
        else:
            snapshot = self._new_snapshot()  # Freeing old ones is slow, so `release_snapshot` does that.
        snapshot.parse_options = self.parse_options
        snapshot.folders = frozenset(self._tree.folders)
        snapshot.pending_files = len(self.pending)
        snapshot.catalog.begin_read()
        return snapshot

    def release_snapshot(self, snapshot: IndexSnapshot) -> None:
        """Keep a snapshot and its cached values for the next request."""
        snapshot.catalog.end_read()
        self._idle_snapshots.append(snapshot)
        for idle in list(self._idle_snapshots):
            is_outdated = idle.catalog.revision != self.catalog.revision
            if is_outdated or len(self._idle_snapshots) > _MAX_IDLE_SNAPSHOTS:
                self._idle_snapshots.remove(idle)
                idle.catalog.close()

    def close(self) -> None:
        for snapshot in self._idle_snapshots:
            snapshot.catalog.close()
        self.facts.close()
        self.keywords.close()
        self.catalog.close()

    def _new_snapshot(self) -> IndexSnapshot:
        catalog = self.catalog.reader()
        facts = FactReader(catalog, self.facts)
        keywords = self.keywords.snapshot()
        return IndexSnapshot(
            self.parse_options, catalog, keywords, facts, self._history, self._vectors, self.workers
        )

    def _check_build(self, folder: Path) -> None:
        """Reject an index that another build of mc wrote. It may have chunked or masked files differently."""
        build = self.catalog.meta("build")
        if build is None and (folder / KEYWORDS_FOLDER).exists():
            raise CorruptStoreError("the catalog is missing")
        if build is None:
            self.catalog.set_meta("build", BUILD_FINGERPRINT)
        elif build != BUILD_FINGERPRINT:
            raise CorruptStoreError("it was made by another version of mc")

    def _apply_max_size(self) -> None:
        """Have every file checked again if the size limit has changed."""
        max_size = str(self.parse_options.max_size)
        if self.catalog.meta("max_size") != max_size:
            for path, file in self.catalog.files.items():
                self.catalog.set_stamp(path, RACY_STAMP, file.digest)
            self.catalog.set_meta("max_size", max_size)

    def _refresh_masker(self) -> None:
        """Learn the current secrets. Changing a credential file changes what is masked in every other file."""
        secrets = self._work_tree_secrets.read()
        if secrets is self._secrets:
            return
        self._secrets = secrets
        known = self.parse_options.masker.secrets
        masker = Masker.from_secrets(secrets)
        self.parse_options = self.parse_options._replace(masker=masker)
        if masker.fingerprint != self.catalog.meta("secrets"):
            if any(map(self._is_stored, set(masker.secrets).difference(known))):
                raise CorruptStoreError("it holds a value that a `.env` file now marks as secret")
            self.catalog.set_meta("secrets", masker.fingerprint)
            self.mark_stale(self.catalog.paths[file] for file in self.catalog.files_containing(MASK))

    def _is_stored(self, secret: Secret) -> bool:
        files = self.catalog.files_containing(secret.prefix + secret.value)
        sections = (section for file in files for section in self.catalog.sections(file).values())
        return any(any(secret.find_in(section.text)) for section in sections)

    def _drop_unflushed_files(self) -> None:
        for file in self.catalog.unflushed_files():
            self.keywords.remove(file, ())
            if file in self.catalog.paths:
                self.catalog.delete(file)
        self.catalog.commit()
        self.flush()

    def _finish_build(self) -> None:
        if not self._counts_verified:
            verify_counts(self.catalog, self.keywords.snapshot())
            self._counts_verified = True
        if self.is_first_build:
            self.catalog.set_meta("built", "yes")
            self.catalog.commit()
            self.is_first_build = False

    def _needs_indexing(self, path: str, current: Stamp) -> bool:
        file = self.catalog.files.get(path)
        if file and file.stamp == current and current != RACY_STAMP:
            return False
        return replace_surrogates(path) == path  # SQLite can store only valid UTF-8.

    def _store(self, files: Iterable[ParsedFile]) -> list[str]:
        """Write parsed files to the stores, and return the paths whose content changed."""
        changed = []
        old_cards: set[str] = set()
        new_cards: list[str] = []
        for parsed in files:
            self.pending.remove(parsed.path)
            stamp = self._stamps[parsed.path]
            if parsed.unchanged:
                self.catalog.set_stamp(parsed.path, stamp, parsed.digest)
                continue
            before = self.catalog.files.get(parsed.path)
            if before:
                old_cards.update(self._remove(before.id))
            file, chunks = self.catalog.write(parsed, stamp, before.id if before else None)
            if chunks:
                self.keywords.add(parsed, file, [chunk.id for chunk in chunks])
                new_cards += [chunk.card_id for chunk in chunks]
            if not parsed.skipped or (before and not before.skipped):
                changed.append(parsed.path)
        self._commit(new_cards, old_cards)
        return changed

    def _remove(self, file: int) -> list[str]:
        """Remove a file from the catalog and the keyword index, and return the ids of its cards."""
        chunks = self.catalog.chunks_in([file])
        self.catalog.delete(file)
        self.keywords.remove(file, [chunk.id for chunk in chunks])
        return [chunk.card_id for chunk in chunks]

    def _commit(self, new_cards: list[str], old_cards: set[str]) -> None:
        self.catalog.commit()
        if new_cards or old_cards:
            still_used = {chunk.card_id for chunk in self.catalog.chunks_with_cards(old_cards)}
            self._vectors.update(new_cards, old_cards - still_used)


class PendingFiles:
    """The queue of files to index, with an estimate of the time left. Any thread may read it."""

    def __init__(self, max_size: int) -> None:
        self.sizes: dict[str, int] = {}  # By path, oldest first. They include the overhead.
        self._max_size = max_size
        self._total_size = 0
        self._done = 0
        self._rate = RateEstimator()

    def __len__(self) -> int:
        return len(self.sizes)

    def add(self, path: str, size: int) -> None:
        if not self.sizes:
            self._done = 0
            self._rate = RateEstimator()
        if path not in self.sizes:
            self.sizes[path] = _FILE_OVERHEAD_BYTES + (max(size, 0) if size <= self._max_size else 0)
            self._total_size += self.sizes[path]

    def remove(self, path: str) -> None:
        if size := self.sizes.pop(path, 0):
            self._total_size -= size
            self._done += 1
            self._rate.advance(size)

    def next_batch(self, priority_paths: Iterable[str]) -> list[str]:
        """Return a batch of the priority paths if any is pending, or else of the oldest paths."""
        priority = [path for path in priority_paths if path in self.sizes]
        return next(batches_by_size(priority or self.sizes, self.sizes.__getitem__, BATCH_BYTES), [])

    def progress(self) -> BuildProgress:
        done = self._done if self.sizes else 0
        return BuildProgress("files", done, done + len(self.sizes), self._rate.seconds_for(self._total_size))
