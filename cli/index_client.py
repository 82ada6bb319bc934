"""The index as commands use it: with its progress on standard error."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from cli.render.progress import ProgressView
from indexer.client import IndexClient
from indexer.protocol import Request

if TYPE_CHECKING:
    from indexer.sources.registry import SourceRegistry

T = TypeVar("T")


def ask_index(root: Path, request: Request[T], source: str = "") -> T:
    with client_with_progress(root, source) as client:
        return client.ask(request)


@contextmanager
def client_with_progress(root: Path, source: str = "") -> Iterator[IndexClient]:
    """Provide a client of the repository's index, or of a `source`."""
    with closing(ProgressView()) as view:
        yield open_sources(root).client(source, view) if source else IndexClient(root, view)


def open_sources(root: Path, with_conversations: bool = True) -> "SourceRegistry":
    # Slow to import, and most calls use no source.
    from agent.conversation.storage import list_transcripts
    from indexer.sources.registry import SourceRegistry

    return SourceRegistry(root, list_transcripts if with_conversations else None)
