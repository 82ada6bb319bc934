"""Checks on a running index service, and a patch that makes it cheaper to start."""

import threading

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
    """Check keyword and vector search on the `indexed` repository."""
    assert repo.client.ask(BuildIndex())["pending_vectors"] == 0
    assert repo.found("send_welcome_email")[0] == "mail.py"
    everything = repo.search("greet a new customer by mail", mode="vector", limit=5000)
    assert everything[0]["path"] == "mail.py"
    assert len({(hit["path"], hit["start_line"]) for hit in everything}) == len(everything)
    assert len(everything) >= chunks


def defer_vectors():
    """Patch the service so that its embedding worker starts only when a request needs vectors."""
    from indexer.embeddings.vector_index import VectorIndex
    from indexer.service.server import Server

    needed = threading.Event()
    load_worker, search, build = VectorIndex._load_worker, VectorIndex.search, Server._build

    def load_worker_if_needed(vectors):
        if vectors.has_saved_vectors or needed.wait(0.05):  # Otherwise the background thread calls again.
            load_worker(vectors)

    def signal_and_search(vectors, text, limit, among, also, wait, exact):
        if wait:
            needed.set()
        return search(vectors, text, limit, among, also, wait, exact)

    def signal_and_build(*arguments):
        needed.set()
        return build(*arguments)

    VectorIndex._load_worker = load_worker_if_needed
    VectorIndex.search = signal_and_search
    Server._build = signal_and_build
