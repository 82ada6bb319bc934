"""The table of operations, and what the server needs to know about each kind of request."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from indexer import protocol
from indexer.common.errors import McError, UsageError
from indexer.common.file_types import detect_language
from indexer.common.paths import is_within
from indexer.common.text import replace_surrogates
from indexer.completion.likely_calls import find_likely_calls
from indexer.context.builder import build_context, search_for_model
from indexer.context.mentions import read_mentions
from indexer.files.listing import explain_unlisted
from indexer.graph.edit_checks import find_unfinished_edits
from indexer.graph.impact import find_impact, find_impact_by_file
from indexer.graph.references import find_references
from indexer.graph.rename import plan_rename
from indexer.protocol import FileStatus, Request, Scope
from indexer.search.evidence import has_firm_evidence
from indexer.search.grep import grep
from indexer.search.query import Query
from indexer.search.raw_signals import raw_signals
from indexer.search.search import search
from indexer.search.shortlist import shortlist
from indexer.search.symbols import find_definitions, find_symbol
from indexer.service.writer import FileSelector
from indexer.storage.scope import filter_paths, resolve_languages
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.spelling import complete_name
from indexer.storage.updater import BATCH_BYTES, IndexUpdater
from indexer.transport import ClientInfo


def file_status(index: IndexSnapshot, request: protocol.GetFileStatus) -> FileStatus:
    file = index.catalog.files.get(request.path)
    chunks = len(index.catalog.chunks_in([file.id])) if file else 0
    if not file or file.skipped or not chunks:
        reason = (file.skipped or "it has no text") if file else _why_not_in_catalog(index.root, request.path)
        return FileStatus(path=request.path, indexed=False, reason=reason, language=None, chunks=0)
    return FileStatus(path=request.path, indexed=True, reason=None, language=file.language, chunks=chunks)


def _why_not_in_catalog(root: Path, path: str) -> str:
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


def _search(index: IndexSnapshot, request: protocol.Search) -> protocol.SearchResult:
    return search_for_model(index, request) if request.for_model else search(index, request)


OPERATIONS = dict(
    [
        protocol.Search.answered_by(_search),
        protocol.GetContext.answered_by(build_context),
        protocol.HasFirmEvidence.answered_by(has_firm_evidence),
        protocol.FindSymbol.answered_by(find_symbol),
        protocol.FindDefinitions.answered_by(find_definitions),
        protocol.CompleteName.answered_by(complete_name),
        protocol.ReadMentions.answered_by(read_mentions),
        protocol.Grep.answered_by(grep),
        protocol.FindReferences.answered_by(find_references),
        protocol.PlanRename.answered_by(plan_rename),
        protocol.FindImpact.answered_by(find_impact),
        protocol.FindImpactByFile.answered_by(find_impact_by_file),
        protocol.FindUnfinishedEdits.answered_by(find_unfinished_edits),
        protocol.FindLikelyCalls.answered_by(find_likely_calls),
        protocol.GetFileStatus.answered_by(file_status),
        protocol.GetSignals.answered_by(raw_signals),
    ]
)
_SERVER_REQUESTS = (protocol.BuildIndex, protocol.GetStatus, protocol.WatchIndex)  # These need no operation.
_REQUEST_TYPES: dict[str, type[Request[Any]]] = {
    cls.__name__: cls for cls in [*OPERATIONS, *_SERVER_REQUESTS]
}


class RequestMessage(msgspec.Struct):
    """A request as it arrives. Its arguments are validated later, once the client's build is accepted."""

    client: ClientInfo
    operation: str
    arguments: dict[str, Any]

    @classmethod
    def parse(cls, line: bytes) -> "RequestMessage":
        try:
            return msgspec.convert(json.loads(line), cls)
        except (ValueError, msgspec.ValidationError) as error:
            raise McError(
                f"The index service cannot read this request ({error}). If mc was upgraded, restart this program."
            ) from None

    def request(self) -> Request[Any]:
        if self.operation not in _REQUEST_TYPES:
            raise UsageError(f"The index service has no operation {self.operation!r}.")
        try:
            request: Request[Any] = msgspec.convert(self.arguments, _REQUEST_TYPES[self.operation])
        except msgspec.ValidationError as error:
            message = f"The index service cannot read this {self.operation} request: {error}."
            raise UsageError(message) from None
        return request


def uses_vectors(request: Request[Any]) -> bool:
    if isinstance(request, protocol.Search):
        return request.mode != "keyword"
    return isinstance(request, protocol.GetContext)


def files_to_index_first(request: Request[Any]) -> FileSelector | None:
    """Return how to select the files for an early answer during a long first build, or None to wait for all."""
    match request:
        case protocol.Search(query=text, scope=scope) if request.mode != "vector":
            return partial(_select_likely_files, text, scope, set())
        case protocol.GetContext(question=text, terms=terms, pins=pins):
            return partial(_select_likely_files, f"{terms} {text}", Scope(), {pin.path for pin in pins})
        case protocol.HasFirmEvidence(question=text):
            return partial(_select_likely_files, text, Scope(), set())
    return None


def _select_likely_files(text: str, scope: Scope, pinned: set[str], updater: IndexUpdater) -> list[str]:
    options = updater.parse_options
    pending = dict(updater.pending.sizes)
    in_scope = filter_paths({*pending, *updater.catalog.files}, options.root, scope)
    if scope.language:
        languages = resolve_languages(scope.language)
        in_scope = {path for path in in_scope if detect_language(path) in languages}
    sizes = {path: size for path, size in pending.items() if path in in_scope}
    likely = shortlist(Query.parse(text), sizes, options, updater.workers, BATCH_BYTES)
    return [path for path in pending if pinned and is_within(path, pinned)] + likely
