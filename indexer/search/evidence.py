"""Decide whether a request points at code by itself, so that it needs no search terms."""

from indexer.protocol import HasFirmEvidence
from indexer.search.error_messages import find_message_origin
from indexer.search.retriever import Retriever, parse_masked_query
from indexer.storage.snapshot import IndexSnapshot


def has_firm_evidence(index: IndexSnapshot, request: HasFirmEvidence) -> bool:
    retriever = Retriever(index, parse_masked_query(index, request.question), mode="keyword")
    defined = {row.definition.name for row in retriever.definitions}
    return bool(
        defined & retriever.query.identifiers or retriever.file_mentions or find_message_origin(retriever)
    )
