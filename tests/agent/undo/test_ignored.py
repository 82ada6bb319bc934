"""Files of which git knows nothing: ignored ones, credentials and large ones."""

import os
from pathlib import Path

import pytest

from agent.undo import snapshots
from agent.undo.commands import list_turns, undo_last_turn
from tests.support.model import call


@pytest.fixture(autouse=True)
def rules(repo):
    repo.write(".gitignore", "*.db\n.env\n.npmrc\n*.pem\nbuild/\ncache/\n__pycache__/\n")


@pytest.mark.parametrize("name", [".env", "web/.env", ".npmrc", "server.pem"])
@pytest.mark.parametrize("command", ["cp .env.example {}", "rm {}", "echo MORE=2 >> {}"])
def test_a_credential_file_comes_back(repo, agent, name, command):
    repo.write(".env.example", "TOKEN=\n")
    file = repo.write(name, "TOKEN=made-up-7f3a9c21\n")
    file.chmod(0o600)
    agent.turn("set up", command.format(name))
    assert undo_last_turn(repo.root).restored == [name]
    assert file.read_text() == "TOKEN=made-up-7f3a9c21\n" and file.stat().st_mode & 0o777 == 0o600


def test_a_credential_is_in_no_diff_and_its_copies_are_private(repo, agent, home):
    repo.write(".env", "TOKEN=made-up-7f3a9c21\n")
    agent.turn("set up", "echo TOKEN=made-up-55d0e8b4 > .env")
    assert repo.mc("diff").stdout == ".env: modified, with no text to compare\n"
    repo.mc("undo")
    assert {path.stat().st_mode & 0o077 for path in home.glob("data/undo/*/turn-*/**/*")} == {0}


@pytest.mark.parametrize(
    ("command", "path"), [("rm dev.db", "dev.db"), ("rm -r build", "build"), ("mv dev.db ..", "dev.db")]
)
def test_the_turn_that_deleted_an_ignored_path_is_the_one_reported(repo, agent, command, path):
    repo.write("dev.db", "rows")
    repo.write("build/out.js", "built")
    agent.turn("first", "echo b > b.py")
    agent.turn("second", command)
    said = repo.mc("undo", status=1).stdout
    assert "Could not undo: second" in said and f"{path}: it was deleted and cannot come back" in said
    assert repo.read("b.py") == "b\n"
    assert undo_last_turn(repo.root).removed == ["b.py"]


@pytest.mark.parametrize(
    ("command", "path"),
    [("echo more >> dev.db", "dev.db"), ("echo new > new.db", "new.db"), ("rm build/out.js", "build")],
)
def test_an_ignored_path_that_was_written_is_named_and_stays(repo, agent, command, path):
    repo.write("dev.db", "rows")
    repo.write("build/out.js", "built")
    agent.turn("first", "echo b > b.py")
    agent.turn("second", command)
    undone = undo_last_turn(repo.root)
    assert (undone.request, undone.ignored, undone.removed) == ("second", [path], [])
    assert (repo.root / path).exists()


@pytest.mark.parametrize("target", ["old.db", "data.txt", "moved/data.txt"])
def test_an_ignored_file_that_was_renamed_goes_back(repo, agent, target):
    repo.write("dev.db", "the only copy")
    agent.turn("rename", f"mkdir moved; mv dev.db {target}")
    assert undo_last_turn(repo.root).conflicts == {}
    assert repo.read("dev.db") == "the only copy" and not (repo.root / target).exists()


def test_a_file_from_outside_the_root_is_kept_among_the_copies(repo, agent):
    (repo.root.parent / "thesis.txt").write_text("the only copy")
    agent.turn("fetch", "mv ../thesis.txt .")
    undone = undo_last_turn(repo.root)
    assert Path(undone.copies, "thesis.txt").read_text() == "the only copy"


def test_an_edit_of_an_ignored_file_is_undone(repo, agent):
    repo.write("build/out.js", "old\n")
    agent.use("edit_file", path="build/out.js", old_text="old", new_text="new")
    agent.end_turn()
    assert undo_last_turn(repo.root).restored == ["build/out.js"] and repo.read("build/out.js") == "old\n"


def test_caches_put_no_turn_on_the_list(repo, agent):
    agent.turn("test", "mkdir cache __pycache__; touch cache/CACHEDIR.TAG __pycache__/a.pyc")
    assert list_turns(repo.root) == []


def test_large_files_are_not_copied_in_silence_and_clean_frees_the_rest(repo, model, home):
    for number in range(40):
        with repo.write(f"data/{number}.bin", os.urandom(100)).open("ab") as file:
            file.truncate(15_000_000)
    model.says(call("execute_command", command="ls"), call("execute_command", command="ls"), "Done.")
    done = repo.mc("ask", "list", "--yes")
    assert (done.stdout + done.stderr).count("Undo keeps no copy of 34 large files (510 MB)") == 1
    assert "(undo data)" in repo.mc("clean").stdout
    assert [row["deleted"] for row in repo.json("clean", "--all")["undo"]] == [False]
    cleaned = repo.json("clean", "--undo")
    assert [(row["root"], row["deleted"]) for row in cleaned["undo"]] == [(str(repo.root), True)]
    assert [file.name for file in home.glob("data/undo/*/*")] == ["lock"]


def test_the_smallest_files_get_the_room_and_the_others_are_never_removed(repo, agent, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_COPIED_BYTES", 1000)
    repo.write("small.txt", "old\n")
    repo.write("large.txt", "x" * 2000)
    repo.write("moved.txt", "y" * 2000)
    agent.turn("change", "echo new > small.txt; cp large.txt made.txt; rm large.txt; mv moved.txt there.txt")
    undone = undo_last_turn(repo.root)
    assert sorted(undone.restored) == ["moved.txt", "small.txt"]
    assert sorted(undone.conflicts) == ["large.txt", "made.txt"]
    assert repo.read("made.txt") == "x" * 2000


def test_a_file_that_was_written_and_moved_twice_is_moved_back(repo, agent):
    repo.write("dev.db", "rows\n")
    agent.turn("move", "echo more >> dev.db", "mv dev.db old.db", "mv old.db dump.sql")
    undo_last_turn(repo.root)
    assert repo.read("dev.db") == "rows\nmore\n" and not (repo.root / "dump.sql").exists()


def test_a_move_waits_while_its_old_name_is_taken(repo, agent):
    repo.write("dev.db", "rows\n")
    agent.turn("start afresh", "mv dev.db dump.sql", "echo new > dev.db")
    assert "moved to dump.sql" in undo_last_turn(repo.root).conflicts["dev.db"]
    (repo.root / "dev.db").unlink()
    assert undo_last_turn(repo.root).restored == ["dev.db"] and repo.read("dev.db") == "rows\n"
