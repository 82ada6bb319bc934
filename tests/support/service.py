"""Checks on a running index service."""

import psutil

from indexer import transport
from indexer.protocol import BuildIndex


def service_process(repo):
    return psutil.Process(transport.lock_owner(repo.client.folder))


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def has_notice(repo, text):
    return any(text in notice for notice in repo.notices)


def assert_index_works(repo, chunks=6):
    """Both kinds of search work on the `indexed` repository."""
    assert repo.client.ask(BuildIndex())["pending_vectors"] == 0
    assert repo.found("send_welcome_email")[0] == "mail.py"
    everything = repo.search("greet a new customer by mail", mode="vector", limit=5000)
    assert everything[0]["path"] == "mail.py"
    assert len({(hit["path"], hit["start_line"]) for hit in everything}) == len(everything)
    assert len(everything) >= chunks
