"""A linked worktree's index starts from the main worktree's."""

import sqlite3
from contextlib import closing

import pytest

from agent.worktrees import open_worktree
from indexer.files.tree import WorkingTree
from indexer.protocol import BuildIndex, Grep
from indexer.storage.worktrees import copy_from_main_worktree
from tests.support.repo import Repo, open_index
from tests.support.secrets import PASSWORD


@pytest.fixture
def linked(repo, tmp_path_factory):
    for number in range(110):
        repo.write(f"parts/{number}.py", f"def part_{number}(): ...\n")
    repo.write("edited.py", "def committed(): ...\n")
    repo.commit()
    root = tmp_path_factory.mktemp("linked")
    repo.git("worktree", "add", "-q", str(root))
    worktree = Repo(root)
    yield worktree
    worktree.client.stop()


def change_catalog(repo, statement):
    with closing(sqlite3.connect(repo.client.folder / "catalog.sqlite")) as db, db:
        db.execute(statement)


def test_only_the_files_that_differ_are_parsed_and_none_of_the_main_worktrees_shows(
    repo, linked, tmp_path_factory
):
    repo.write("untracked.py", "def private(): ...\n")
    repo.search("part")
    repo.write("edited.py", "def private(): ...\n")
    assert len(repo.found("private")) == 2  # The service has not flushed this save yet.
    folder = tmp_path_factory.mktemp("index")
    copy_from_main_worktree(linked.root, folder)
    with open_index(linked.root, folder) as index:
        assert sorted(index.refresh()) == ["edited.py", "untracked.py"]
        index.verify()
        assert not index.keywords.chunks.search("text", {"privat": 1}, 10)
    assert linked.found("private") == []
    assert linked.client.ask(Grep("private"))["matches"] == []
    assert linked.found("committed") == ["edited.py"]
    assert not [notice for notice in linked.notices if "Rebuilding" in notice]


def test_a_rebuild_does_not_start_from_the_copy(repo, linked):
    repo.search("part")
    repo.client.stop()
    change_catalog(repo, "UPDATE definitions SET qualified = 'copied'")
    assert linked.search("committed")[0]["symbol"] == "copied"
    linked.client.ask(BuildIndex(rebuild=True, wait_for_vectors=False))
    assert linked.search("committed")[0]["symbol"] == "committed"


@pytest.mark.parametrize("state", ["absent", "of another build", "damaged"])
def test_an_index_that_cannot_be_used_is_passed_over(repo, linked, state):
    if state != "absent":
        repo.search("part")
        repo.client.stop()
        change_catalog(repo, "UPDATE meta SET value = 'older' WHERE key = 'build'")
    if state == "damaged":
        (repo.client.folder / "catalog.sqlite").write_text("not a database" * 100)
    assert linked.found("committed") == ["edited.py"]
    assert not [notice for notice in linked.notices if "Rebuilding" in notice]


def test_the_main_worktrees_secrets_are_masked_in_the_index_and_for_the_agent(repo):
    repo.write(".gitignore", ".env\n")
    repo.write("db.py", f"def connect():\n    return login('harbour', '{PASSWORD}')\n")
    repo.commit()
    repo.write("deploy/.env", f"DB_PASSWORD={PASSWORD}\n")
    worktree = Repo(open_worktree(repo.root, "fix").root)
    try:
        assert "'[mc:masked]'" in worktree.search("connect")[0]["text"]
        assert PASSWORD not in worktree.mc("ask", f"does connect use {PASSWORD}?").stdout
    finally:
        worktree.client.stop()


@pytest.mark.parametrize(("place", "rule"), [(".", "/parts/7.py"), ("parts", "7.py")])
@pytest.mark.parametrize("root", [".", "parts"])
def test_an_untracked_mcignore_in_the_main_worktree_applies_at_once(repo, linked, root, place, rule):
    tree = WorkingTree(linked.root / root)

    def is_listed():
        tree.refresh()
        return linked.root / "parts/7.py" in {tree.root / path for path in tree.files}

    linked.write("parts/.mcignore", "!7.py\n")
    assert is_listed()
    rules = repo.write(f"{place}/.mcignore", rule)
    assert not is_listed()
    rules.unlink()
    assert is_listed()
