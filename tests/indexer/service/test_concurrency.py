"""Requests run side by side. Each sees one moment of the index, with every save that came before it."""

import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from indexer.common.compat import cached_property
from indexer.common.errors import McError
from indexer.common.folders import vector_cache_file
from indexer.protocol import BuildIndex, FindReferences, GetContext, Grep, Search
from indexer.search.grep import grep
from indexer.search.search import search
from indexer.service.server import ConcurrencyLimit
from tests.support.repo import functions, wait_until
from tests.support.service import service_process


def worker_of(repo, kind):
    for child in service_process(repo).children():
        with suppress(psutil.Error):
            if any(kind in word for word in child.cmdline()):
                return child
    return None


@pytest.mark.real_processes
def test_a_search_does_not_wait_for_a_pattern_that_runs_away(indexed):
    indexed.write("bait.txt", "a" * 60 + "!\n")
    with ThreadPoolExecutor(1) as threads:
        slow = threads.submit(indexed.client.ask, Grep("(a+)+$"))
        scanner = wait_until(lambda: worker_of(indexed, "scanning"))
        scanner.send_signal(signal.SIGSTOP)  # So that it cannot run out of time first.
        indexed.write("new.py", "def fresh(): ...\n")
        assert indexed.found("fresh") == ["new.py"]
        assert indexed.client.ask(Grep("fresh"))["total"] == 1
        assert not slow.done()
        scanner.kill()
        with pytest.raises(McError, match="Simplify it"):
            slow.result()


def test_a_search_does_not_wait_for_a_batch_of_vectors(indexed):
    """The batch is held up by a lock on the cache of vectors."""
    cache = sqlite3.connect(vector_cache_file())
    cache.execute("BEGIN IMMEDIATE")
    try:
        indexed.write("new.py", "def fresh(): ...\n")
        assert indexed.found("fresh", mode="hybrid")[0] == "new.py"
        (best,) = indexed.search("greet a new customer by mail", mode="hybrid", limit=1, explain=True)
        assert best["path"] == "mail.py"
        assert best["signals"].keys() & {"vector", "paraphrase"}, best
        assert indexed.client.status()["pending_vectors"] == 1
    finally:
        cache.close()
    assert indexed.client.ask(BuildIndex())["pending_vectors"] == 0


def test_a_snapshot_does_not_change_under_its_reader(repo, index):
    repo.write("a.py", "def first(): ...\n")
    repo.write("b.py", "def gone(): ...\n")
    index.refresh()
    earlier = index.live.snapshot()
    repo.write("a.py", "\n\ndef second(): ...\n")
    (repo.root / "b.py").unlink()
    index.refresh()

    def seen(snapshot):
        hits = search(snapshot, Search("first second gone", mode="keyword"))["results"]
        return sorted(hit["symbol"] for hit in hits), [
            row["symbol"] for row in grep(snapshot, Grep("def"))["matches"]
        ]

    assert seen(earlier) == (["first", "gone"], ["first", "gone"])
    assert seen(index) == (["second"], ["second"])


def test_facts_that_a_slow_reader_extracted_from_an_old_text_are_not_stored(repo, index):
    repo.write("a.py", "def first(): ...\n")
    index.refresh()
    earlier = index.live.snapshot()
    repo.write("a.py", "def second(): ...\n")
    index.refresh()
    (file,) = earlier.catalog.paths
    assert b"first" in earlier.facts.load([file])[file]
    index.refresh()
    assert b"second" in index.facts.load([file])[file]


def test_every_kind_of_reader_sees_its_own_saves_beside_the_others(indexed):
    indexed.write("base.py", functions(3, "base"))

    def work(number):
        for turn in range(6):
            name = f"job_{'abcd'[number]}{'uvwxyz'[turn]}"
            indexed.write(f"{number}.py", f"from base import base_1\n\ndef {name}():\n    base_1(1, 2)\n")
            request = [Search(name), Grep(name), FindReferences("base_1"), GetContext(name, 2000)][
                (number + turn) % 4
            ]
            assert f"'symbol': '{name}'" in str(indexed.client.ask(request)), request

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert not [notice for notice in indexed.notices if "Rebuilding" in notice]


def test_a_slow_property_holds_up_no_other_instance():
    meeting = threading.Barrier(2, timeout=60)

    class Evidence:
        @cached_property
        def hits(self):
            return meeting.wait()

    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(lambda evidence: evidence.hits, [Evidence(), Evidence()])) == {0, 1}


@pytest.mark.parametrize(
    ("quick_seconds", "max_tasks"), [(600, 64), (0, 2)], ids=["quick tasks", "all tasks"]
)
def test_a_task_over_the_limit_waits_until_another_finishes(monkeypatch, quick_seconds, max_tasks):
    monkeypatch.setattr(ConcurrencyLimit, "_QUICK_SECONDS", quick_seconds)
    monkeypatch.setattr(ConcurrencyLimit, "_MAX_TASKS", max_tasks)
    limit = ConcurrencyLimit()
    admitted = threading.Event()

    def third_task():
        with limit.slot():
            admitted.set()

    with limit.slot():
        with limit.slot():
            threading.Thread(target=third_task).start()
            assert not admitted.wait(0.05)
        assert admitted.wait(60)
