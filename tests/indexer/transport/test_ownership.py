"""A home that two machines share. The other one shows here as a lock whose pid is some stranger's."""

import fcntl
import shutil
import subprocess

import pytest

from indexer import transport
from indexer.common.filesystem import make_private_folder
from indexer.common.folders import index_folder
from tests.support.repo import Repo
from tests.support.service import said, service_of


@pytest.fixture
def stranger():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


def hold_lock(repo, pid):
    lock = (make_private_folder(index_folder(repo.root)) / transport.LOCK).open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    print(pid, file=lock, flush=True)
    return lock


def test_each_machine_gets_an_index_and_no_stranger_a_signal(repo, stranger):
    repo.write("a.py", "def here(): ...\n")
    theirs = index_folder(repo.root)
    with hold_lock(repo, stranger.pid):
        assert repo.json("stop") == {"stopped": False}
        assert repo.json("status")["pid"] is None
        assert repo.found("here") == ["a.py"]
        assert not said(repo, "Rebuilding")
        assert [file.name for file in theirs.iterdir()] == [transport.LOCK]
        ours = repo.client.folder
    assert repo.client.folder == ours != theirs
    with hold_lock(repo, stranger.pid):
        assert [index["deleted"] for index in repo.json("clean", "--all")["indexes"]] == [False, True]
        assert list(theirs.parent.iterdir()) == [theirs]
    assert stranger.poll() is None


def test_the_pid_may_be_that_of_another_repositorys_service(repo, tmp_path):
    other = Repo(tmp_path / "other")
    other.search("anything")
    service = service_of(other)
    with hold_lock(repo, service.pid):
        assert not repo.client.stop()
    assert service_of(other) == service


def test_a_pid_that_stands_for_a_group_of_processes_gets_no_signal(repo):
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as leader, hold_lock(repo, -leader.pid):
        assert not repo.client.stop()
        assert leader.poll() is None
        leader.kill()


def test_an_index_that_another_machine_left_is_taken_over_but_never_cleaned_as_an_orphan(repo, tmp_path):
    project = Repo(tmp_path / "theirs")
    project.write("a.py", "def here(): ...\n")
    folder = project.client.folder
    for _ in range(2):
        assert project.found("here") == ["a.py"]
        assert project.client.folder == folder
        project.client.stop()
        (folder / transport.MACHINE).write_text("another")
    shutil.rmtree(project.root)
    assert [index["deleted"] for index in repo.json("clean")["indexes"]] == [False]
    (folder / transport.MACHINE).unlink()
    assert [index["deleted"] for index in repo.json("clean")["indexes"]] == [True]
