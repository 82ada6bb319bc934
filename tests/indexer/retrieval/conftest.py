import pytest

from indexer.retrieval.context import build_context
from indexer.retrieval.search import search


@pytest.fixture
def find(index):
    """Searches the repository as it is now, before any vectors."""

    def run(query, **options):
        index.refresh()
        return search(index, query, **options)["results"]

    return run


@pytest.fixture
def pack(index):
    def run(question, budget=3000, **options):
        index.refresh()
        return build_context(index, question, budget, **options)

    return run
