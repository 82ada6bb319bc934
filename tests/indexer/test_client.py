"""The door to the index: typed requests in, updates and an answer out."""

import os
import subprocess
import sys

import psutil
import pytest

from indexer.common.errors import UsageError
from indexer.common.syntax import SyntaxChecker
from indexer.files.tree import WorkingTree
from indexer.protocol import (
    Answer,
    BuildProgress,
    GetContext,
    GetFileStatus,
    LineRange,
    Pin,
    Search,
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


def test_the_door_is_light_to_import():
    heavy = "{'logging', 'msgspec', 'psutil', 'sqlite3', 'subprocess', 'indexer.files', 'indexer.service'}"
    check = f"import sys, indexer.api; print(*{heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).split() == []


def test_a_working_tree_knows_ignored_entries_but_not_what_is_in_them(repo):
    repo.write(".gitignore", "build/\n*.log\n")
    for path in ("src/a.py", "src/a.log", "build/out"):
        repo.write(path, "")
    tree = WorkingTree(repo.root)
    tree.refresh()
    assert tree.files == {".gitignore", "src/a.py"}
    assert tree.entries() - tree.files == {".git", "build", "src", "src/a.log"}


def test_the_syntax_checker_reports_only_new_errors():
    checker = SyntaxChecker()
    try:
        assert checker.new_errors("a.py", "x = 1\n", "x = (\n")[0].startswith("a.py:1:")
        assert checker.new_errors("a.py", "x = (\n", "x = (\n") == []
    finally:
        checker.close()
