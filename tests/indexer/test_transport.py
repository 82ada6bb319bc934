"""The service's process: one for each root, started on demand, and replaced when it is gone or frozen."""

import fcntl
import os
import shutil
import signal
import subprocess

import pytest

from indexer import transport
from indexer.common.errors import McError
from indexer.common.filesystem import make_private_folder
from indexer.common.folders import index_folder
from indexer.protocol import BuildIndex, Search
from tests.support.repo import Repo, wait_until
from tests.support.service import assert_index_works, has_exited, has_notice, service_process


@pytest.mark.real_processes
def test_a_killed_service_leaves_no_worker_and_its_stale_socket_does_no_harm(indexed):
    workers = service_process(indexed).children()
    assert workers
    indexed.kill_service()
    wait_until(lambda: all(map(has_exited, workers)))
    assert (indexed.client.folder / transport.SOCKET_FILE).exists()
    assert_index_works(indexed)


@pytest.mark.parametrize("target", [transport.SOCKET_FILE, "."])
def test_its_socket_or_whole_folder_deleted_under_a_running_service(indexed, target, monkeypatch):
    monkeypatch.setattr(transport, "_UNREACHABLE_TIMEOUT", 0.5)
    old = service_process(indexed)
    subprocess.run(["rm", "-rf", (indexed.client.folder / target).resolve()], check=True)
    indexed.write("new.py", "x = 1\n")
    assert_index_works(indexed)
    wait_until(lambda: has_exited(old))


def test_a_frozen_service_is_replaced(indexed, monkeypatch):
    monkeypatch.setattr(transport, "_STOP_TIMEOUT", 0.3)
    os.kill(transport.lock_owner(indexed.client.folder), signal.SIGSTOP)
    replies = indexed.client.replies(Search("welcome", mode="keyword"))
    with monkeypatch.context() as first_attempt:
        first_attempt.setattr(transport, "_REPLY_TIMEOUT", 0.1)
        assert "stopped answering" in next(replies).message
    *_, answer = replies
    assert answer.result["results"][0]["path"] == "mail.py"
    assert_index_works(indexed)


def test_a_deleted_root_ends_the_service_and_a_new_one_is_indexed_afresh(indexed):
    shutil.rmtree(indexed.root)
    wait_until(lambda: transport.lock_owner(indexed.client.folder) is None)
    with pytest.raises(McError, match="no longer exists"):
        indexed.search("mail")
    Repo(indexed.root).write("b.py", "def reborn(): ...\n")
    assert indexed.found("reborn send_welcome_email") == ["b.py"]


def test_a_long_home_and_a_private_socket(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("MC_HOME", str(tmp_path / ("long " * 30) / ("é" * 40)))
    repo.write("a.py", "def here(): ...\n")
    assert repo.found("here") == ["a.py"]
    assert (repo.client.folder / transport.SOCKET_FILE).stat().st_mode & 0o077 == 0
    assert repo.client.stop()


def test_an_idle_service_exits(repo, monkeypatch):
    monkeypatch.setenv("MC_IDLE_TIMEOUT", "1")
    repo.write("a.py", "x = 1\n")
    repo.client.ask(BuildIndex())
    wait_until(lambda: transport.lock_owner(repo.client.folder) is None)
    assert repo.json("status").items() >= {"files": 1, "pending_vectors": 0, "pid": None}.items()


@pytest.fixture
def unrelated_process():
    """Another machine appears here as a lock whose pid belongs to an unrelated process."""
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


def hold_lock(repo, pid):
    lock = (make_private_folder(index_folder(repo.root)) / transport.LOCK_FILE).open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    print(pid, file=lock, flush=True)
    return lock


def test_each_machine_gets_an_index_and_no_unrelated_process_is_signalled(repo, unrelated_process):
    repo.write("a.py", "def here(): ...\n")
    theirs = index_folder(repo.root)
    with hold_lock(repo, unrelated_process.pid):
        assert repo.json("stop") == {"stopped": False}
        assert repo.json("status")["pid"] is None
        assert repo.found("here") == ["a.py"]
        assert not has_notice(repo, "Rebuilding")
        assert [file.name for file in theirs.iterdir()] == [transport.LOCK_FILE]
        ours = repo.client.folder
    assert repo.client.folder == ours != theirs
    with hold_lock(repo, unrelated_process.pid):
        assert [index["deleted"] for index in repo.json("clean", "--all")["indexes"]] == [False, True]
        assert list(theirs.parent.iterdir()) == [theirs]
    assert unrelated_process.poll() is None


def test_the_pid_may_be_that_of_another_repositorys_service(repo, tmp_path):
    other = Repo(tmp_path / "other")
    other.search("anything")
    service = service_process(other)
    with hold_lock(repo, service.pid):
        assert not repo.client.stop()
    assert service_process(other) == service


def test_a_negative_pid_does_not_signal_a_process_group(repo):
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
        (folder / transport.MACHINE_FILE).write_text("another")
    shutil.rmtree(project.root)
    assert [index["deleted"] for index in repo.json("clean")["indexes"]] == [False]
    (folder / transport.MACHINE_FILE).unlink()
    assert [index["deleted"] for index in repo.json("clean")["indexes"]] == [True]
