import pytest


@pytest.fixture(autouse=True)
def no_retrieval(home, monkeypatch):
    """These turns need no index."""
    monkeypatch.setenv("MC_BUDGET", "0")
