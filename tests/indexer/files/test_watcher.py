"""The watcher indexes a change with no search asking, and costs nothing in between."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil
import pytest

from indexer import transport
from indexer.files.watcher import ObserverSource
from indexer.protocol import BuildIndex
from tests.support.repo import MC, functions, wait_until


@pytest.fixture
def watch(repo):
    """Starts `mc index --watch`, and returns it once it is watching."""
    started = []

    def start(command=MC):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([*command, "index", "--watch", "--json"], cwd=repo.root, **pipes))
        assert "files" in json.loads(started[-1].stdout.readline())
        assert any("Watching" in line for line in started[-1].stderr)
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def next_change(process):
    return json.loads(process.stdout.readline())["changed"]


def test_watch_prints_changes_with_no_search_asking(repo, watch):
    repo.write("web/.gitignore", "gen/\n")
    process = watch()
    repo.write("web/gen/a.js", "ignored()")
    repo.write("new/deep/a.py", "x = 1\n")
    assert next_change(process) == "new/deep/a.py"
    repo.write("new/deep/b.py", "x = 2\n")
    assert next_change(process) == "new/deep/b.py"
    assert not repo.search("ignored")


def test_reading_a_file_does_not_wake_an_idle_service(repo, watch):
    file = repo.write("a.py", "x = 1\n")
    watch().kill()
    service = psutil.Process(transport.lock_owner(repo.client.folder))

    def work():
        return sum(sum(process.cpu_times()[:2]) for process in [service, *service.children()])

    def idle_while_reading():
        before = work()
        subprocess.run(
            ["sh", "-c", 'for n in $(seq 100); do cat "$0"; sleep 0.01; done', file], capture_output=True
        )
        return work() - before <= 0.011  # One tick of the clock.

    wait_until(idle_while_reading)


@pytest.mark.parametrize("code", ["EMFILE", "ENOSPC"])
def test_exhausted_watches_give_one_warning_and_polling(repo, watch, tmp_path, monkeypatch, code):
    # The kernel's limits are shared with the whole machine, so the system call's failure is injected.
    Path(tmp_path, "sitecustomize.py").write_text(
        "import errno, watchdog.observers as o\n"
        f"def refuse(*a, **k): raise OSError(errno.{code}, 'limit reached')\n"
        "o.Observer.schedule = refuse\n"
        "if hasattr(o, 'inotify_c'): o.inotify_c.InotifyFD.add_callback = refuse\n"
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    repo.write("a.py", "x = 1\n")
    repo.client.ask(BuildIndex())
    process = watch()
    repo.write("b.py", "def later(): ...\n")
    assert next_change(process) == "b.py"
    assert repo.found("later") == ["b.py"]
    assert [notice for notice in repo.notices if "polled" in notice] == [
        "Files cannot be watched (limit reached), so they are polled instead."
    ]


def test_many_commands_at_once_share_one_owner(repo, watch):
    repo.write("a.py", functions(20))
    commands = [("index",), ("index",), ("ask", "step 3"), ("ask", "step 4")]
    with ThreadPoolExecutor(5) as threads:
        watching = threads.submit(watch)
        list(threads.map(lambda command: repo.mc(*command), commands))
        watching.result()
    services = [
        process
        for process in psutil.process_iter(["cmdline"])
        if (process.info["cmdline"] or [])[-2:] == ["indexer.service", str(repo.root)]
    ]
    assert len(services) == 1
    repo.write("mail.py", "def send_welcome_email(user): ...\n")
    assert repo.found("greet a new customer by mail", mode="vector")[0] == "mail.py"
    assert not [notice for notice in repo.notices if "Rebuilding" in notice]


def test_a_watch_lasts_through_a_change_of_settings_and_ends_with_stop(repo, watch):
    process = watch()
    repo.mc("config", "max_file_size", "5000")
    repo.mc("search", "x")
    with ThreadPoolExecutor(1) as thread:
        change = thread.submit(next_change, process)
        wait_until(lambda: repo.write("a.py", f"x = {os.urandom(4).hex()!r}\n") and wait([change], 0.5).done)
    repo.mc("stop")
    assert "was stopped" in process.communicate()[1]
    assert transport.lock_owner(repo.client.folder) is None


def test_a_large_tree_survives_folders_that_swap_and_a_flood_of_events(repo):
    repo.make_large()
    repo.write("one/a.py", "first = 1\n")
    repo.write("two/a.py", "second = 1\n")
    repo.client.ask(BuildIndex())
    for old, new in (("one", "spare"), ("two", "one"), ("spare", "two")):
        (repo.root / old).rename(repo.root / new)
    assert repo.found("first") == ["two/a.py"]
    repo.write("two/a.py", "third = 1\n")
    assert repo.found("third") == ["two/a.py"]
    service = psutil.Process(transport.lock_owner(repo.client.folder))
    service.suspend()  # So that the kernel's queue of 16,384 events overflows.
    for number in range(20_000):
        os.utime(repo.root / f"filler/{number % 2}")
    repo.write("one/a.py", "fourth = 1\n")
    service.resume()
    assert repo.found("fourth") == ["one/a.py"]


def test_the_portable_observer_wakes_on_a_save(folder):
    woken = threading.Event()
    observer = ObserverSource(folder.root, woken.set)
    folder.write("deep/a.py", "x = 1\n")
    assert woken.wait(60)
    observer.close()
