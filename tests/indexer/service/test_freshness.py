"""A search that starts after a save has returned sees that save."""

import json
import mmap
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil
import pytest

from indexer.api import BuildIndex
from indexer.service.watcher import WholeTreeObserver
from indexer.transport import wire
from tests.support.repo import MC, Repo, functions, wait_until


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


def test_an_edit_while_the_service_is_down_is_seen_even_with_size_and_mtime_unchanged(repo):
    file = repo.write("limits.py", "LIMIT = 1\n")
    repo.mc("index")
    repo.mc("stop")
    before = file.stat()
    file.write_text("LIMIT = 2\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    sent = repo.mc("ask", "what is LIMIT?").stdout
    assert "LIMIT = 2" in sent
    assert "LIMIT = 1" not in sent


@pytest.mark.parametrize("large", [False, True])
def test_three_ways_of_saving(repo, large):
    if large:
        repo.make_large()
    file = repo.write("a.py", "def target(): ...\n")

    def by_rename(text):
        repo.write("a.py.new", text).replace(file)

    def by_delete(text):
        file.unlink()
        file.write_text(text)

    for line, save in enumerate([file.write_text, by_rename, by_delete] * 5, 1):
        save("\n" * (line - 1) + "def target(): ...\n")
        assert [(hit["path"], hit["start_line"]) for hit in repo.search("target")] == [("a.py", line)]


def test_a_write_that_changes_no_timestamp_is_caught_in_the_hit(repo):
    file = repo.write("a.py", "LIMIT = 1\n")
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as memory:
        memory[8:9] = b"2"  # Only the first write to a mapped page touches the file's times.
        wait_until(lambda: repo.search("LIMIT") and repo.client.ask(BuildIndex()))
        memory[8:9] = b"3"
        assert repo.search("LIMIT")[0]["text"] == "LIMIT = 3"


def test_folders_moved_and_deleted_while_down_or_up(repo):
    repo.write("old/a.py", "def moved(): ...\n")
    repo.write("gone/b.py", "def removed(): ...\n")
    assert len(repo.found("moved removed")) == 2
    repo.client.stop()
    (repo.root / "old").rename(repo.root / "new")
    shutil.rmtree(repo.root / "gone")
    assert repo.found("moved removed") == ["new/a.py"]
    (repo.root / "new").rename(repo.root / "newer")
    assert repo.found("moved removed") == ["newer/a.py"]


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
    service = psutil.Process(wire.owner(repo.client.folder))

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


def test_only_what_changed_is_embedded(repo, tmp_path):
    def embedded(repository=repo):
        result = repository.client.ask(BuildIndex())
        repository.client.stop()  # Or the watcher would do the next change's work uncounted.
        return result["embedded"]

    repo.write("a.py", functions(12))
    repo.commit()
    assert embedded() == 12
    repo.git("checkout", "-qb", "other")
    repo.write("a.py", "\n\n" + functions(12).replace("step_5(amount", "step_5(quantity"))
    repo.commit()
    assert embedded() == 1
    repo.git("checkout", "-q", "main")
    assert embedded() == 0
    repo.git("worktree", "add", "-q", str(tmp_path / "second"), "other")
    second = Repo(tmp_path / "second")
    assert embedded(second) == 0
    assert len(second.search("step", mode="vector", limit=100)) == 12


def test_disk_use_levels_off_under_churn(repo):
    repo.write("a.py", functions(3))
    repo.commit()
    repo.git("checkout", "-qb", "other")
    repo.write("b.py", functions(40, "other"))
    repo.commit()

    def churn(first):
        for number in range(first, first + 1000):
            repo.write("churn.py", f"def version_{number}(): ...\n")
            if number % 20 == 0:
                repo.git("checkout", "-q", "main" if number % 40 else "other")
                repo.client.ask(BuildIndex())
                usage = subprocess.run(["du", "-sk", repo.client.folder], capture_output=True, text=True)
                yield int(usage.stdout.split()[0])

    peaks = [max(churn(first)) for first in (0, 1000, 2000, 3000)]
    assert max(peaks[2:]) < 1.3 * max(peaks[:2])


def test_a_watch_lasts_through_a_change_of_settings_and_ends_with_stop(repo, watch):
    process = watch()
    repo.mc("config", "max_steps", "20")
    repo.mc("search", "x")
    with ThreadPoolExecutor(1) as thread:
        change = thread.submit(next_change, process)
        wait_until(lambda: repo.write("a.py", f"x = {os.urandom(4).hex()!r}\n") and wait([change], 0.5).done)
    repo.mc("stop")
    assert "was stopped" in process.communicate()[1]
    assert wire.owner(repo.client.folder) is None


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
    service = psutil.Process(wire.owner(repo.client.folder))
    service.suspend()  # So that the kernel's queue of 16,384 events overflows.
    for number in range(20_000):
        os.utime(repo.root / f"filler/{number % 2}")
    repo.write("one/a.py", "fourth = 1\n")
    service.resume()
    assert repo.found("fourth") == ["one/a.py"]


def test_the_portable_observer_wakes_on_a_save(folder):
    woken = threading.Event()
    observer = WholeTreeObserver(folder.root, woken.set)
    folder.write("deep/a.py", "x = 1\n")
    assert woken.wait(60)
    observer.close()
