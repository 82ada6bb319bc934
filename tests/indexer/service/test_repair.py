"""Whatever breaks, the next command ends in a correct index or one clear message."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest

from indexer import transport
from indexer.protocol import BuildIndex
from tests.support.repo import functions
from tests.support.service import assert_index_works, has_notice


def truncate(file):
    os.truncate(file, file.stat().st_size // 3)


def overwrite_middle(file):
    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 4)
        opened.write(b"\xff" * min(file.stat().st_size // 4, 8192))


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("chroma", shutil.rmtree),
        ("chroma/chroma.sqlite3", truncate),
        ("chroma/chroma.sqlite3", lambda file: file.write_bytes(b"")),
        ("chroma.json", truncate),
        ("catalog.sqlite*", os.unlink),
        ("catalog.sqlite*", overwrite_middle),
        ("keywords", shutil.rmtree),
        ("keywords/*/*.idx", overwrite_middle),
        ("keywords/*/*.term", os.unlink),
        ("keywords/*/meta.json", truncate),
        ("../../../vectors-*.sqlite*", overwrite_middle),
    ],
)
def test_a_damaged_store_is_noticed_and_rebuilt(indexed, pattern, damage):
    indexed.client.stop()
    for database in (
        indexed.client.folder / "catalog.sqlite",
        *indexed.client.folder.parents[2].glob("*.sqlite"),
    ):
        with closing(sqlite3.connect(database)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    files = list(indexed.client.folder.glob(pattern))
    assert files
    for file in files:
        damage(file)
    if "vectors-" in pattern:
        indexed.client.ask(BuildIndex(rebuild=True))  # Nothing else would read the cache.
    assert_index_works(indexed)
    assert has_notice(indexed, "Rebuilding")


@pytest.mark.slow
def test_each_of_chromas_graph_files_can_be_lost(indexed):
    for name in ("many", "more"):  # Chroma writes its graph after 1,000 additions.
        indexed.write(f"{name}.py", functions(600, name))
    indexed.client.ask(BuildIndex())
    for name, damage in (
        ("header.bin", truncate),
        ("index_metadata.pickle", os.unlink),
        ("data_level0.bin", truncate),
    ):
        indexed.client.stop()
        indexed.notices.clear()
        damage(next(indexed.client.folder.glob(f"chroma/*/{name}")))
        assert indexed.client.ask(BuildIndex())["embedded"] == 0
        assert has_notice(indexed, "Rebuilding the vectors"), name
        assert_index_works(indexed, 1100)


@pytest.mark.real_processes
def test_killed_workers_are_replaced(indexed):
    for worker in psutil.Process(transport.lock_owner(indexed.client.folder)).children():
        worker.kill()
    indexed.write("new.py", "def fresh(): ...\n")
    assert indexed.search("fresh", mode="hybrid")[0]["symbol"] == "fresh"
    assert_index_works(indexed)


def test_an_index_of_another_build_is_rebuilt_with_the_reason(indexed):
    indexed.client.stop()
    with closing(sqlite3.connect(indexed.client.folder / "catalog.sqlite")) as db, db:
        db.execute("UPDATE meta SET value = 'older' WHERE key = 'build'")
        db.execute("UPDATE chunks SET symbol = 'outdated'")
    assert indexed.search("send_welcome_email")[0]["symbol"] == "send_welcome_email"
    assert has_notice(indexed, "another version of mc")


@pytest.fixture
def small_disk(home):
    home.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", home], capture_output=True
    ).returncode:
        pytest.skip("mounting a small file system needs root")
    yield home
    for folder in home.glob("cache/indexes/*/*"):
        transport.stop_service(folder)
    subprocess.run(["umount", "-l", home], check=True)


@pytest.mark.parametrize("service_runs", [True, False])
def test_a_full_disk_gives_one_message_and_no_lasting_harm(small_disk, indexed, service_runs):
    if not service_runs:
        indexed.client.stop()
    subprocess.run(["dd", "if=/dev/zero", f"of={small_disk}/filler", "bs=4k"], capture_output=True)
    indexed.write("more.py", functions(200, "more"))
    message = indexed.mc("search", "more_7", status=1).stderr
    assert "is full" in message
    assert message.count("\n") == 1
    (small_disk / "filler").unlink()
    assert indexed.search("more_7")[0]["symbol"] == "more_7"
    assert_index_works(indexed, 200)
