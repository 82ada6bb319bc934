"""Find the code behind what a user saw: a URL, a label on the screen, or a message."""

from typing import NamedTuple

from indexer.routes.finder import find_routes
from indexer.search.error_messages import find_message_origin
from indexer.search.retriever import Retriever
from indexer.search.translations import find_key_uses
from indexer.storage.catalog import ChunkRow

_MAX_KEY_USES = 3


class Origin(NamedTuple):
    """Code that answers a query, whatever its rank."""

    chunk: ChunkRow
    line: int
    signal: str
    symbol: str = ""
    end: int = 0  # Of a handler or a route.


def find_origins(retriever: Retriever) -> list[Origin]:
    """Return a URL's handler and route, then the uses of a translated text, then the line that prints a message."""
    if retriever.mode == "vector":
        return []
    query = retriever.query
    origins = []
    for path, definition in find_routes(retriever.index, query.text, is_report=not query.is_short):
        if (chunk := retriever.chunk_at(path, 0, definition.start)) and retriever.in_scope(chunk.file):
            origins.append(Origin(chunk, definition.start, "route", definition.qualified, definition.end))
    for file, cell, line in find_key_uses(retriever)[:_MAX_KEY_USES]:
        if chunk := retriever.chunk_at(retriever.path(file), cell, line):
            origins.append(Origin(chunk, line, "translation"))
    if message := find_message_origin(retriever):
        origins.append(Origin(message.chunk, message.line, "message"))
    return origins
