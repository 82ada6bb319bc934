"""Writes of user data that run at the same time, or run out of room."""

import errno
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent.context.instructions import add_note, notes_file
from indexer.common.errors import describe_error
from indexer.common.filesystem import write_atomically
from indexer.common.settings import DEFAULTS
from indexer.common.source_names import add_source, added_sources

NAMES = [name for name, default in DEFAULTS.items() if isinstance(default, int)][:8]


def for_all_names_at_once(update):
    with ThreadPoolExecutor(len(NAMES)) as pool:
        list(pool.map(update, NAMES))


def test_eight_config_commands_at_once_give_eight_settings(repo, home):
    for_all_names_at_once(lambda name: repo.mc("config", name, "77"))
    assert (home / "config/config.toml").read_text().count("= 77") == 8
    assert [file.name for file in (home / "config").iterdir()] == ["config.toml"]


def test_sources_and_notes_that_are_added_at_once_are_all_kept(repo, tmp_path):
    for_all_names_at_once(lambda name: add_source(repo.root, tmp_path / name))
    for_all_names_at_once(lambda name: add_note(repo.root, "user", name))
    assert set(added_sources(repo.root)) == set(NAMES)
    assert set(notes_file(repo.root, "user").read_text().split()) == {"-", *NAMES}


def test_a_write_that_runs_out_of_room_names_the_file_and_keeps_its_content(tmp_path):
    file = tmp_path / "kept"
    file.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            write_atomically(file, b"x" * 100)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert describe_error(raised.value).startswith(f"{file}: ")
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "old"


def test_a_full_disk_comes_with_advice():
    assert (
        describe_error(OSError(errno.ENOSPC, "Full", "/a")) == "/a: Full. Free some space, or run `mc clean`."
    )
