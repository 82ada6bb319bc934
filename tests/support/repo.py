"""A repository on disk, and mc run against it as a user or a client would."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from indexer import transport
from indexer.client import IndexClient
from indexer.common.roots import DEFAULT_EMBEDDING_MODEL
from indexer.common.settings import Settings
from indexer.embeddings.vector_index import VectorIndex
from indexer.files.tree import WorkingTree
from indexer.files.watcher import LARGE_TREE
from indexer.protocol import Search, ServiceNotice
from indexer.storage.updater import IndexUpdater
from indexer.storage.worker_pools import WorkerPools

MC = [sys.executable, "-P", "-m", "cli"]
WORKERS = WorkerPools()  # Shared by the in-process indexes, since each new worker compiles its queries.
FIXTURES = Path(__file__).parents[1] / "fixtures"


class Repo:
    def __init__(self, root):
        root.mkdir(parents=True, exist_ok=True)
        self.root = root.resolve()
        self.notices = []
        self.program = MC

    @property
    def client(self):
        return IndexClient(self.root, self._record_notice)

    def _record_notice(self, update):
        if isinstance(update, ServiceNotice):
            self.notices.append(update.message)

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def make_large(self):
        """Enough files that the service relies on file events instead of a sweep."""
        for number in range(LARGE_TREE + 1):
            self.write(f"filler/{number}", "")

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def git(self, *arguments):
        return subprocess.run(
            ["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True
        ).stdout

    def commit(self, message="change"):
        self.git("add", "-A")
        self.git("commit", "-qm", message, "--allow-empty")

    def mc(self, *arguments, status=0, input="", env=None, cwd="."):
        """Runs with no terminal, and checks the exit status and that no traceback shows."""
        done = subprocess.run(
            [*self.program, *map(str, arguments)],
            cwd=self.root / cwd,
            env=os.environ | (env or {}),
            input=input,
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=240,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.mc(*arguments, "--json", **options).stdout)

    def search(self, query, mode="keyword", **options):
        return self.client.ask(Search(query=query, mode=mode, **options))["results"]

    def found(self, query, **options):
        return [hit["path"] for hit in self.search(query, **options)]

    def kill_service(self):
        folder = self.client.folder
        pid = transport.lock_owner(folder)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: transport.lock_owner(folder) != pid)


class LocalIndex:
    """An index in this process, with no vectors. Its attributes are those of the last `refresh`'s snapshot."""

    def __init__(self, live):
        self.live = live
        self.snapshot = None

    def refresh(self):
        if self.snapshot:
            self.live.release_snapshot(self.snapshot)
        changed = self.live.sweep(None) + self.live.index_batch()
        while self.live.pending:
            changed += self.live.index_batch()
        self.snapshot = self.live.snapshot()
        return changed

    def __getattr__(self, name):
        return getattr(self.snapshot, name)


@contextmanager
def open_index(root, folder, settings=Settings()):  # noqa: B008
    folder.mkdir(exist_ok=True)
    vectors = VectorIndex(folder, settings, DEFAULT_EMBEDDING_MODEL, print)
    live = IndexUpdater(WorkingTree(root), folder, settings.max_file_size, WORKERS, vectors, verify=True)
    try:
        yield LocalIndex(live)
    finally:
        live.close()


def change(repo, path, message):
    """Commit a change to a file that leaves its words as they are."""
    repo.write(path, repo.read(path) + "\n")
    repo.commit(message)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    """The limit only turns a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


def functions(count, prefix="step", lines=30):
    """Python source whose functions are each large enough to be a chunk."""
    body = "".join(f"    total_{line} = amount * {line} + offset\n" for line in range(lines))
    return "\n\n".join(f"def {prefix}_{number}(amount, offset):\n{body}" for number in range(count))
