"""Lists and deletes stored indexes and vectors, for `mc clean` and `mc prune`."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from indexer import transport
from indexer.common.environment import machine_id
from indexer.common.errors import McError
from indexer.common.folders import app_folder, indexes_folder
from indexer.common.settings import load_settings


class StoredIndex(NamedTuple):
    folder: Path
    key: str  # The `root_key` of its root.
    root: str | None  # None if the index never recorded it.
    size: int  # In bytes.
    is_orphan: bool  # Its root is gone from this machine, or its first build never finished.


def list_indexes() -> list[StoredIndex]:
    return [_describe(path) for path in sorted(indexes_folder().glob("*/*")) if path.is_dir()]


def is_any_service_running() -> bool:
    sockets = indexes_folder().glob(f"*/*/{transport.SOCKET_FILE}")
    return any(transport.lock_owner(socket.parent) for socket in sockets)


def delete_index(index: StoredIndex) -> bool:
    """Stop the index's service and delete the index. Return False if another machine is using it."""
    if transport.is_held_elsewhere(index.folder):
        return False
    transport.stop_service(index.folder)
    shutil.rmtree(index.folder)
    with suppress(OSError):  # The root may have other index folders.
        index.folder.parent.rmdir()
    return True


def delete_vector_cache() -> None:
    for file in app_folder("cache").glob("vectors-v*"):
        file.unlink()


def prune_vectors(older_than_days: int) -> int:
    """Delete old vectors from the Chroma server, and return how many were deleted."""
    from indexer.common.workers import ConcurrentWorker  # Slow to import, and seldom needed.

    settings = load_settings()
    if not settings.chroma_url:
        raise McError("No Chroma server is set (`chroma_url`). A local index prunes itself.")
    worker = ConcurrentWorker("indexer.embeddings.worker:EmbeddingWorker", lambda _: None, credentials=True)
    try:
        return int(worker.call("prune", settings, older_than_days))
    finally:
        worker.stop()


def _describe(index_folder: Path) -> StoredIndex:
    root = transport.read_summary(index_folder).get("root")
    size = sum(file.stat().st_size for file in index_folder.rglob("*") if file.is_file())
    is_unused = not Path(root).is_dir() if root else not transport.lock_owner(index_folder)
    is_orphan = is_unused and not _was_used_elsewhere(index_folder)
    return StoredIndex(index_folder, index_folder.parent.name, root, size, is_orphan)


def _was_used_elsewhere(index_folder: Path) -> bool:
    """Return whether another machine served the index last. Its root may exist only there."""
    try:
        return (index_folder / transport.MACHINE_FILE).read_text() not in ("", machine_id())
    except FileNotFoundError:
        return False
