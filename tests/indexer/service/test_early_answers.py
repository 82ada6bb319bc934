"""A long first build answers from the likely files, and says so. Nothing else does."""

import json
import os
import sys

import pytest

from indexer.protocol import FindSymbol, GetContext, Pin, Scope, Search
from tests.support.repo import functions

# In the service, batches are small and a build always seems long, and continues only during requests.
SCALED_DOWN = """
import sys
if "indexer.service" in sys.orig_argv:
    from indexer.common.batching import RateEstimator
    from indexer.storage import updater
    from indexer.files.watcher import Watcher
    updater.BATCH_BYTES = 12_000
    RateEstimator.seconds_for = lambda self, amount: SECONDS
    Watcher._run = lambda self: None
"""


@pytest.fixture
def large(repo, tmp_path, monkeypatch):
    def make(seconds_left=60):
        (tmp_path / "sitecustomize.py").write_text(f"SECONDS = {seconds_left}\n{SCALED_DOWN}")
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
        for number in range(60):
            repo.write(f"core/part_{number}.py", functions(1, f"part{number}"))
        repo.write("shop/billing.py", "def late_fee(days):\n    return days * 2\n")
        repo.write("shop/mail.py", "def send_reminder(user):\n    return user\n")
        repo.write("web/fees.js", "function lateFee() {}\n")
        return repo

    return make


def test_search_and_context_come_early_and_a_symbol_waits(large):
    repo = large()
    done = repo.mc("search", "late fee for days", "--json")
    found = json.loads(done.stdout)
    assert not found["complete"]
    assert {hit["path"] for hit in found["results"][:2]} == {"shop/billing.py", "web/fees.js"}
    assert "first index is not finished" in done.stderr

    repo.write("shop/billing.py", "def late_fee(weeks):\n    return weeks * 14\n")
    context = repo.client.ask(GetContext("how is a reminder sent", 2000, (Pin("core/part_9.py"),)))
    assert not context["complete"]
    assert "first index is not finished" in context["notice"]
    assert {"shop/mail.py", "core/part_9.py"} <= {passage["path"] for passage in context["passages"]}
    assert "weeks" in repo.search("late_fee", scope=Scope(language="python"))[0]["text"]
    lines = repo.mc("ask", "--json", "where is the late fee", status=None).stdout.splitlines()
    assert [event["complete"] for event in map(json.loads, lines) if event["type"] == "context"] == [False]
    assert "first index is not finished" in repo.mc("search", "--source", "all", "late fee").stderr

    assert repo.client.ask(FindSymbol("amount", limit=1))["total"] == 60 * 31
    assert repo.client.ask(Search("late fee"))["complete"]


def test_a_build_that_is_nearly_done_is_waited_for(large):
    assert large(seconds_left=10).client.ask(Search("late fee"))["complete"]


def test_only_the_first_build_answers_early_even_if_it_was_interrupted(large):
    repo = large()
    assert not repo.client.ask(Search("late fee"))["complete"]
    repo.kill_service()
    assert not repo.client.ask(Search("reminder"))["complete"]
    repo.client.ask(FindSymbol("amount"))
    repo.client.stop()
    for number in range(60):
        repo.write(f"more/part_{number}.py", functions(1))
    assert repo.client.ask(Search("late fee"))["complete"]
