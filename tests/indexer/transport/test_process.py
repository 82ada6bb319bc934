"""The service's process: one for each root, started on demand, and replaced when it is gone or frozen."""

import os
import shutil
import signal
import subprocess

import pytest

from indexer import transport
from indexer.common.errors import McError
from indexer.protocol import BuildIndex
from tests.support.repo import Repo, wait_until
from tests.support.service import assert_whole, has_ended, said, service_of


def test_a_killed_service_leaves_no_worker_and_its_stale_socket_does_no_harm(indexed):
    workers = service_of(indexed).children()
    assert workers
    indexed.kill_service()
    wait_until(lambda: all(map(has_ended, workers)))
    assert (indexed.client.folder / transport.SOCKET).exists()
    assert_whole(indexed)


@pytest.mark.parametrize("target", [transport.SOCKET, "."])
def test_its_socket_or_whole_folder_deleted_under_a_running_service(indexed, target):
    old = service_of(indexed)
    subprocess.run(["rm", "-rf", (indexed.client.folder / target).resolve()], check=True)
    indexed.write("new.py", "x = 1\n")
    assert_whole(indexed)
    wait_until(lambda: has_ended(old))


def test_a_frozen_service_is_replaced(indexed, monkeypatch):
    monkeypatch.setattr(transport, "_SILENCE_LIMIT", 5)
    os.kill(transport.lock_owner(indexed.client.folder), signal.SIGSTOP)
    assert_whole(indexed)
    assert said(indexed, "stopped answering")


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
    assert (repo.client.folder / transport.SOCKET).stat().st_mode & 0o077 == 0
    assert repo.client.stop()


def test_an_idle_service_exits(repo, monkeypatch):
    monkeypatch.setenv("MC_IDLE_TIMEOUT", "1")
    repo.write("a.py", "x = 1\n")
    repo.client.ask(BuildIndex())
    wait_until(lambda: transport.lock_owner(repo.client.folder) is None)
    assert repo.json("status").items() >= {"files": 1, "pending_vectors": 0, "pid": None}.items()
