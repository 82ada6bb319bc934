"""A client for `--source`, whose progress shows as the repository's own does."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cli.views.progress import watched_client
from indexer.api import IndexClient, open_sources


@contextmanager
def watched_source(root: Path, source: str) -> Iterator[IndexClient]:
    """With no source, this is the repository's own client, and nothing more is imported."""
    with watched_client(root) as client:
        if not source:
            yield client
            return
        from agent.conversation.transcripts import list_transcripts

        yield open_sources(root, list_transcripts).client(source, client.listener)
