"""A system that is short of something fails one request. Nothing is erased, and nothing recorded wrongly."""

import os
import resource
import sqlite3
import sys
from contextlib import closing, contextmanager

import pytest

from indexer.common.errors import McError
from indexer.protocol import BuildIndex, GetFileStatus
from tests.support.service import assert_index_works, has_notice, service_process

# Simulates a failing system: each process of the service fails the call that the file FAULT names.
INJECTOR = """
import errno, os, pathlib, sqlite3, subprocess, sys

def fail(name, subject):
    try:
        with open(FAULT) as file:
            call, ending, cause = file.read().split(",")
    except (FileNotFoundError, ValueError):
        return
    if call == name and str(subject).endswith(ending):
        if hasattr(errno, cause):
            raise OSError(getattr(errno, cause), os.strerror(getattr(errno, cause)))
        raise MemoryError() if cause == "memory" else sqlite3.OperationalError(cause)

def wrap(owner, name):
    real = getattr(owner, name)
    def call(subject, *arguments, **options):
        fail(name, subject[0] if isinstance(subject, list) else subject)
        return real(subject, *arguments, **options)
    setattr(owner, name, call)

wrap(os, "stat")
wrap(os, "scandir")
wrap(subprocess, "run")
wrap(sqlite3, "connect")
wrap(pathlib.Path, "read_bytes")
wrap(pathlib.Path, "open")
if "indexer.common.workers" in sys.orig_argv:
    try:
        fail("start", sys.orig_argv[-1])
    except OSError:
        os._exit(1)
"""


@pytest.fixture
def failing(tmp_path, monkeypatch):
    """Request this before `indexed`. In its block, `call` fails if its argument ends with `ending`."""
    fault = tmp_path / "fault"
    (tmp_path / "sitecustomize.py").write_text(f"FAULT = {str(fault)!r}\n{INJECTOR}")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))

    @contextmanager
    def block(call, ending, cause):
        fault.write_text(f"{call},{ending},{cause}")
        yield
        fault.unlink()

    return block


def assert_unharmed(repo):
    assert repo.client.ask(GetFileStatus("new/fresh.py"))["indexed"]
    assert repo.found("fresh") == ["new/fresh.py"]
    assert_index_works(repo)
    assert not has_notice(repo, "Rebuilding")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_running_out_of_descriptors_at_any_point_of_a_request(indexed):
    service = service_process(indexed)
    limits = service.rlimit(resource.RLIMIT_NOFILE)
    failures = []
    for spare in range(14):
        in_use = {int(name) for name in os.listdir(f"/proc/{service.pid}/fd")}
        free = [number for number in range(500) if number not in in_use]
        service.rlimit(resource.RLIMIT_NOFILE, (free[spare], limits[1]))
        indexed.write("new/fresh.py", f"def fresh_{spare}(): ...\n")
        try:
            indexed.search("fresh")
        except McError as error:
            failures.append(str(error))
        service.rlimit(resource.RLIMIT_NOFILE, limits)
        assert indexed.search("fresh")[0]["symbol"] == f"fresh_{spare}"
    assert failures
    assert [failure for failure in failures if "Too many open files" not in failure] == []
    assert service_process(indexed) == service
    assert_unharmed(indexed)


@pytest.mark.slow  # It waits for SQLite's timeout.
def test_a_locked_catalog(indexed):
    with closing(sqlite3.connect(indexed.client.folder / "catalog.sqlite")) as db:
        db.execute("BEGIN IMMEDIATE")
        indexed.write("new/fresh.py", "def fresh(): ...\n")
        with pytest.raises(McError, match="database is locked"):
            indexed.search("fresh")
    assert_unharmed(indexed)


def test_failures_while_reading_the_tree(failing, indexed):
    faults = [
        ("open", "fresh.py", "EIO"),
        ("open", "fresh.py", "EMFILE"),
        ("open", "fresh.py", "memory"),
        ("stat", "mail.py", "ESTALE"),
        ("scandir", "", "ENOMEM"),
        ("run", "git", "EAGAIN"),
    ]
    for number, fault in enumerate(faults):
        with failing(*fault):
            indexed.write("new/fresh.py", f"def fresh(version_{number}): ...\n")
            indexed.write(f"new/empty_{number}", "")
            with pytest.raises(McError, match="Try again"):
                indexed.search("fresh")
        assert f"version_{number}" in indexed.search("fresh")[0]["text"], fault
    assert_unharmed(indexed)


@pytest.mark.parametrize("count", [1, pytest.param(5, marks=pytest.mark.slow)])
def test_failures_while_starting(failing, indexed, count):
    faults = [
        ("connect", "catalog.sqlite", "unable to open database file"),
        ("connect", "catalog.sqlite", "disk I/O error"),
        ("read_bytes", "clean-shutdown.json", "ENFILE"),
        ("stat", "lock", "EIO"),
        ("start", "chunks", "ENOMEM"),
    ]
    for number, fault in enumerate(faults[:count]):
        indexed.client.stop()
        indexed.write("new/fresh.py", f"def fresh(version_{number}): ...\n")
        with failing(*fault), pytest.raises(McError, match="Try again"):
            indexed.search("fresh")
        assert f"version_{number}" in indexed.search("fresh")[0]["text"], fault
    assert_unharmed(indexed)


def test_an_env_file_that_cannot_be_read_lets_no_secret_in(failing, indexed):
    with failing("read_bytes", ".env", "EIO"):
        indexed.write(".env", "API_TOKEN=made-up-9f8e7d6c\n")
        indexed.write("new/fresh.py", "def fresh(token='made-up-9f8e7d6c'): ...\n")
        with pytest.raises(McError, match="Try again"):
            indexed.search("fresh")
    assert "9f8e7d6c" not in indexed.search("fresh")[0]["text"]
    assert_unharmed(indexed)


@pytest.mark.parametrize(
    "fault", [("connect", "vectors-v1.sqlite", "database is locked"), ("read_bytes", "chroma.json", "EMFILE")]
)
def test_a_failure_among_the_vectors_leaves_keywords_and_ends_with_its_cause(failing, indexed, fault):
    indexed.client.stop()
    indexed.write("new/fresh.py", "def fresh(): ...\n")
    with failing(*fault):
        assert "Try again" in indexed.client.ask(BuildIndex())["vector_problem"]
        assert indexed.found("fresh") == ["new/fresh.py"]
    assert indexed.found("greet a new customer by mail", mode="vector")[0] == "mail.py"
    assert_unharmed(indexed)
