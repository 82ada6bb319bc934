"""What a client can ask of a current index."""

import os
from pathlib import Path

from indexer.api import (
    CompleteName,
    FileStatus,
    FindDefinitions,
    FindImpact,
    FindImpactByFile,
    FindLikelyCalls,
    FindReferences,
    FindSymbol,
    FindUnfinished,
    GetContext,
    GetFileStatus,
    GetSignals,
    Grep,
    ReadMentions,
    Search,
)
from indexer.common.text import replace_surrogates
from indexer.completion.likely_calls import find_likely_calls
from indexer.context.builder import build_context
from indexer.context.mentions import read_mentions
from indexer.files.listing import explain_unlisted
from indexer.graph.edit_checks import find_unfinished
from indexer.graph.impact import find_impact, find_impact_by_file
from indexer.graph.references import find_references
from indexer.index import Index
from indexer.search.definitions import find_definitions
from indexer.search.grep import grep
from indexer.search.raw_signals import raw_signals
from indexer.search.search import search
from indexer.search.symbols import find_symbol
from indexer.storage.spelling import complete_name


def file_status(index: Index, request: GetFileStatus) -> FileStatus:
    file = index.catalog.files.get(request.path)
    if file is None:
        reason = _why_absent(index.root, request.path)
        return FileStatus(path=request.path, indexed=False, reason=reason, language=None, chunks=0)
    chunks = len(index.catalog.chunks_in([file.id]))
    if file.skipped or not chunks:
        reason = file.skipped or "it has no text"
        return FileStatus(path=request.path, indexed=False, reason=reason, language=None, chunks=0)
    return FileStatus(path=request.path, indexed=True, reason=None, language=file.language, chunks=chunks)


def _why_absent(root: Path, path: str) -> str:
    """The reason that the catalog does not know a path."""
    file = root / path
    if not os.path.lexists(file):
        return "it does not exist"
    if not file.exists():
        return "it is a broken link"
    if file.is_dir():
        return "it is a folder"
    if not file.is_file():
        return "it is not a regular file"
    if replace_surrogates(path) != path:
        return "its name is not valid UTF-8"
    return explain_unlisted(root, path)


def paths_in(result: object) -> list[str]:
    """The files whose text a result quotes."""
    if not isinstance(result, dict):
        return []
    lists = [value for value in result.values() if isinstance(value, list)]
    return [item["path"] for items in lists for item in items if isinstance(item, dict) and "text" in item]


OPERATIONS = dict(
    [
        Search.answered_by(search),
        GetContext.answered_by(build_context),
        FindSymbol.answered_by(find_symbol),
        FindDefinitions.answered_by(find_definitions),
        CompleteName.answered_by(complete_name),
        ReadMentions.answered_by(read_mentions),
        Grep.answered_by(grep),
        FindReferences.answered_by(find_references),
        FindImpact.answered_by(find_impact),
        FindImpactByFile.answered_by(find_impact_by_file),
        FindUnfinished.answered_by(find_unfinished),
        FindLikelyCalls.answered_by(find_likely_calls),
        GetFileStatus.answered_by(file_status),
        GetSignals.answered_by(raw_signals),
    ]
)
