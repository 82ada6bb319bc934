"""Describes the state of the index to clients: progress, size and warnings."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from indexer import transport
from indexer.common.filesystem import write_atomically
from indexer.common.text import format_time_left
from indexer.embeddings.vector_index import VectorIndex
from indexer.protocol import BuildProgress, IndexSummary, ServiceNotice
from indexer.service.writer import IndexWriter


class StatusReporter:
    def __init__(
        self,
        root: Path,
        folder: Path,
        writer: IndexWriter,
        vectors: VectorIndex,
        owns_folder: Callable[[], bool],
    ) -> None:
        self._root = root
        self._folder = folder
        self._writer = writer
        self._vectors = vectors
        self._owns_folder = owns_folder
        self._saved_summary: IndexSummary | None = None

    def is_pending_count_known(self) -> bool:
        """Return whether the count of pending vectors is final. Saved ones look pending until they load."""
        vectors = self._vectors
        is_store_known = vectors.is_ready or bool(vectors.download) or not vectors.has_saved_vectors
        is_counted = vectors.is_backlog_loaded and is_store_known
        return is_counted or bool(vectors.problem) or self._writer.is_building()

    def progress(self) -> BuildProgress:
        vectors = self._vectors
        files = self._writer.progress()
        if files.total:
            return files
        if download := vectors.download:
            return BuildProgress("download", download.done, download.total)
        if vectors.is_ready and vectors.is_backlog_loaded:
            done = vectors.total - vectors.pending
            return BuildProgress("vectors", done, vectors.total, vectors.seconds_left)
        return BuildProgress("loading", 0, 0)

    def save_summary(self) -> IndexSummary:
        """Save the index's figures, for `mc status` to show when no service runs, and return them."""
        vectors = self._vectors
        files, chunks = self._writer.counts
        summary = IndexSummary(
            root=str(self._root),
            files=files,
            chunks=chunks,
            pending_vectors=vectors.pending if vectors.is_backlog_loaded else chunks,
            embedding_model=vectors.model,
        )
        is_accurate = self.is_pending_count_known() or not vectors.has_saved_vectors
        with suppress(OSError):
            if (
                self._writer.is_open
                and is_accurate
                and summary != self._saved_summary
                and self._owns_folder()
            ):
                write_atomically(self._folder / transport.SUMMARY_FILE, json.dumps(summary).encode())
                self._saved_summary = summary
        return {**summary, "watcher": self._writer.watcher.mode, "vector_problem": vectors.problem or None}

    def save_first_summary(self) -> None:
        """Save a summary early, because `mc clean` reads the index's root from it."""
        if not self._saved_summary:
            self.save_summary()

    def warning(self, about_vectors: bool) -> ServiceNotice | None:
        """Explain why results may be worse than usual."""
        vectors = self._vectors
        files, _ = self._writer.counts
        if not files:
            return ServiceNotice(
                f"No file in {self._root} is indexed. `mc status FILE` says why a file is left out."
            )
        if about_vectors and vectors.problem:
            return ServiceNotice(f"Searching by keyword only: {vectors.problem}.", topic="vector problem")
        if about_vectors and not (vectors.is_nearly_done or self._writer.is_building()):
            message = f"Vectors are filling in ({self._vector_progress()}), so ranking rests more on keywords for now."
            return ServiceNotice(message, topic="vector progress")
        return None

    def _vector_progress(self) -> str:
        vectors = self._vectors
        if not vectors.is_ready:
            return "the model is downloading" if vectors.download else "0% done"
        percent = 100 * (vectors.total - vectors.pending) // max(vectors.total, 1)
        seconds = vectors.seconds_left
        return f"{percent}% done, {format_time_left(seconds)}" if seconds else f"{percent}% done"
