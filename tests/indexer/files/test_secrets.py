import os
import time

import pytest

from agent.worktrees import open_worktree
from indexer.common.filesystem import CLOCK_TICK_NS
from indexer.common.secrets.masking import Secret
from indexer.files.secrets import WorkTreeSecrets
from indexer.files.tree import WorkingTree
from tests.support.secrets import PASSWORD

ENV = f"DB_PASSWORD={PASSWORD}\n"


def knows_password(work_tree):
    work_tree.tree.refresh()
    return Secret(PASSWORD) in work_tree.read()


@pytest.mark.parametrize("root", [".", "web", "deploy/staging"])
@pytest.mark.parametrize(
    "path",
    [".env", "api/v1/.env", "deploy/prod.env", "deploy/eu/west/.ENV", "web/private/a/.env", "build/prod.env"],
)
def test_secrets_are_learnt_whatever_the_root_and_the_ignore_rules(repo, root, path):
    repo.write(".gitignore", "deploy/\nbuild/\n")
    repo.write("web/.mcignore", "private/\n")
    repo.write("deploy/staging/a.py", "")
    work_tree = WorkTreeSecrets(WorkingTree(repo.root / root))
    assert not knows_password(work_tree)
    file = repo.write(path, ENV)
    assert knows_password(work_tree)
    assert knows_password(WorkTreeSecrets(WorkingTree(repo.root / root)))
    file.unlink()
    assert not knows_password(work_tree)


def test_dependencies_are_never_walked_and_unchanged_folders_are_read_once(repo, monkeypatch):
    repo.write(".gitignore", "node_modules/\ndata/\npy/\n")
    for path in ("node_modules/left-pad/.env", "py/pyvenv.cfg", "py/lib/.env"):
        repo.write(path, ENV)
    for number in range(300):
        (repo.root / f"data/{number}").mkdir(parents=True)
    time.sleep(2 * CLOCK_TICK_NS / 1e9)
    work_tree = WorkTreeSecrets(WorkingTree(repo.root))
    assert not knows_password(work_tree)
    scanned = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: scanned.append(path) or scandir(path))
    assert not knows_password(work_tree) and not scanned
    repo.write("data/99/.env", ENV)
    assert any(knows_password(work_tree) for _ in range(3))  # Deeper folders are checked in turn.


def test_a_home_folder_under_git_is_not_walked(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.root))
    repo.write("other/.env", ENV)
    repo.write("project/a.py", "")
    assert not knows_password(WorkTreeSecrets(WorkingTree(repo.root / "project")))


@pytest.mark.parametrize("place", ["inner/linked", "../linked"])
def test_a_linked_worktree_learns_the_secrets_of_the_main_one(repo, place):
    repo.write("web/a.py", "")
    repo.commit()
    repo.git("worktree", "add", "--detach", place)
    work_tree = WorkTreeSecrets(WorkingTree((repo.root / place / "web").resolve()))
    assert not knows_password(work_tree)
    repo.write("api/.env", ENV)
    assert knows_password(work_tree)


def test_a_worktree_that_mc_made_from_a_linked_one_learns_its_secrets(repo):
    repo.commit()
    repo.git("worktree", "add", "--detach", "../first")
    first = (repo.root / "../first").resolve()
    (first / ".env").write_text(ENV)
    assert knows_password(WorkTreeSecrets(WorkingTree(open_worktree(first, "second").root)))
