"""The client sends typed requests, and receives updates and then an answer."""

import os
import subprocess
import sys

import psutil
import pytest

from indexer.common.errors import UsageError
from indexer.protocol import (
    Answer,
    BuildProgress,
    GetContext,
    GetFileStatus,
    LineRange,
    Pin,
    Search,
    ServiceNotice,
    WatchIndex,
)


def test_replies_end_with_the_answer_and_bypass_the_listener(repo):
    *updates, answer = repo.client.replies(Search("anything", mode="keyword"))
    assert answer == Answer({"results": [], "complete": True})
    assert any("No file" in getattr(update, "message", "") for update in updates)
    assert not repo.notices


def test_dropping_the_replies_closes_the_connection(repo):
    before = psutil.Process().num_fds()
    replies = repo.client.replies(WatchIndex())
    next(update for update in replies if isinstance(update, BuildProgress))
    assert psutil.Process().num_fds() == before + 1
    del replies
    assert psutil.Process().num_fds() == before


def test_nested_arguments_and_odd_names_cross_the_socket(repo):
    repo.write("a.py", "one = 1\ntwo = 2\n")
    request = GetContext("two", 500, pins=(Pin("a.py", 2, 2),), already_shown=(LineRange("a.py", 0, 1, 2),))
    assert [passage["text"] for passage in repo.client.ask(request)["passages"]] == ["two = 2"]
    odd = os.fsdecode(b"caf\xe9.py")
    assert repo.client.ask(GetFileStatus(odd))["path"] == odd


@pytest.mark.parametrize("arguments", [{"limit": "ten"}, {"mode": "psychic"}, {"scope": None}])
def test_a_request_of_the_wrong_types_is_refused(repo, arguments):
    with pytest.raises(UsageError, match=next(iter(arguments))):
        repo.client.ask(Search("x", **arguments))


def slow_imports_of(module):
    slow = "{'logging', 'msgspec', 'psutil', 'sqlite3', 'subprocess', 'indexer.files', 'indexer.service'}"
    check = f"import sys, {module}; print(*{slow} & sys.modules.keys())"
    return subprocess.check_output([sys.executable, "-c", check], text=True).split()


def test_the_client_imports_nothing_slow():
    assert slow_imports_of("indexer.client") == []


def test_filelock_is_too_slow_to_import_for_the_client():
    """This is why the service's lock, which clients inspect, uses `fcntl` directly."""
    assert slow_imports_of("filelock")


def test_a_prefixed_notice_keeps_a_topic_of_its_own():
    assert ServiceNotice("5% done", "vectors").with_prefix("a: ") == ServiceNotice("a: 5% done", "a: vectors")
    assert ServiceNotice("Rebuilding").with_prefix("a: ").topic == ""
