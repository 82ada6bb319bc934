"""What a client can ask of a current index."""

import os

from indexer.api import FileStatus, FindSymbol, GetContext, GetFileStatus, GetSignals, Grep, Search
from indexer.base.text import encodable
from indexer.files.listing import why_unlisted
from indexer.index import Index
from indexer.retrieval.context import build_context
from indexer.retrieval.exact import find_symbol, grep
from indexer.retrieval.inspection import raw_signals
from indexer.retrieval.search import search


def file_status(index: Index, request: GetFileStatus) -> FileStatus:
    path = request.path
    file, on_disk = index.catalog.files.get(path), index.tree.root / path
    chunks = len(index.catalog.chunks_in([file.id])) if file else 0
    if file:
        reason = file.skipped or ("" if chunks else "it has no text")
    elif not os.path.lexists(on_disk):
        reason = "it does not exist"
    elif not on_disk.exists():
        reason = "it is a broken link"
    elif on_disk.is_dir():
        reason = "it is a folder"
    elif not on_disk.is_file():
        reason = "it is not a regular file"
    elif encodable(path) != path:
        reason = "its name is not valid UTF-8"
    else:
        reason = why_unlisted(index.tree.root, path)
    language = file.language if file and chunks else None
    return {
        "path": path,
        "indexed": not reason,
        "reason": reason or None,
        "language": language,
        "chunks": chunks,
    }


def paths_in(result: object) -> list[str]:
    """The files whose text a result quotes."""
    lists = result.values() if isinstance(result, dict) else ()
    return [item["path"] for items in lists if isinstance(items, list) for item in items if "text" in item]


OPERATIONS = dict(
    [
        Search.answered_by(search),
        GetContext.answered_by(build_context),
        FindSymbol.answered_by(find_symbol),
        Grep.answered_by(grep),
        GetFileStatus.answered_by(file_status),
        GetSignals.answered_by(raw_signals),
    ]
)
