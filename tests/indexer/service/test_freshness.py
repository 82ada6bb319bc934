"""A search that starts after a save has returned sees that save, also across a restart."""

import mmap
import os
import shutil

import pytest

from indexer.protocol import BuildIndex, Grep
from indexer.service.writer import SAVED_TREE, consume_shutdown_marker, write_shutdown_marker
from tests.support.repo import wait_until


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


def test_only_a_clean_shutdown_lets_the_next_start_skip_verification(indexed):
    folder = indexed.client.folder
    indexed.client.stop()
    assert consume_shutdown_marker(folder)
    assert not consume_shutdown_marker(folder)
    write_shutdown_marker(folder)
    assert indexed.found("send_welcome_email") == ["mail.py"]
    indexed.kill_service()
    assert not consume_shutdown_marker(folder)
    write_shutdown_marker(folder)
    (folder / "catalog.sqlite").write_bytes((folder / "catalog.sqlite").read_bytes())
    assert not consume_shutdown_marker(folder)


def test_a_saved_list_of_files_follows_what_happened_while_no_service_ran(repo):
    repo.make_large()
    for path in ("kept/a.py", "edited.py", "deleted/b.py", "ignored/c.py", "moved/d.py", "build/e.py"):
        repo.write(path, "needle = 1\n")
    repo.write(".gitignore", "build/\n")
    repo.client.ask(BuildIndex(wait_for_vectors=False))
    wait_until((repo.client.folder / SAVED_TREE).exists)
    repo.client.stop()

    def matching():
        found = {match["path"] for match in repo.client.ask(Grep("needle"))["matches"]}
        repo.client.stop()
        return found

    repo.write("edited.py", "thread = 1\n")
    repo.write("kept/deep/new.py", "needle = 2\n")
    shutil.rmtree(repo.root / "deleted")
    (repo.root / "moved").rename(repo.root / "there")
    repo.git("add", "-f", "build/e.py")
    assert matching() == {"kept/a.py", "kept/deep/new.py", "ignored/c.py", "there/d.py", "build/e.py"}
    repo.write(".git/info/exclude", "ignored/\n")
    repo.write("kept/.mcignore", "deep/\n")
    assert matching() == {"kept/a.py", "there/d.py", "build/e.py"}
    (repo.client.folder / SAVED_TREE).write_bytes(b"damaged")
    assert matching() == matching() == {"kept/a.py", "there/d.py", "build/e.py"}


def test_damage_done_while_a_service_ran_is_found_after_a_clean_shutdown(indexed):
    shutil.rmtree(indexed.client.folder / "keywords")
    indexed.client.stop()
    assert indexed.client.ask(Grep("welcome"))["total"] == 1
